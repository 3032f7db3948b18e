"""Whether an app, and each child app that it defines, can be fetched and rendered."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from reconciler.doctor.findings import Finding
from reconciler.doctor.host import check_programs
from reconciler.engine.cluster_view import View
from reconciler.engine.fleet import Fleet
from reconciler.engine.naming import named
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.tasks import each
from reconciler.render.interface import Rendered
from reconciler.report.secrets import Concealer
from reconciler.settings.placement import Slot
from reconciler.settings.schema import App
from reconciler.source.sources import is_live_folder

if TYPE_CHECKING:
    from reconciler.expand.growth import Child


@dataclass(frozen=True)
class Read:
    app: App
    findings: list[Finding]
    # None where no pass would get as far as the cluster.
    rendered: Rendered | None = None


async def read_family(fleet: Fleet, slot: Slot, *, connected: bool) -> list[Read]:
    """The configured app comes first."""
    reader = _Reader(fleet, slot, connected)
    root = await reader.configured()
    if not (root.rendered and root.app.expand):
        return [root]
    try:
        children = await reader.children(root.app, root.rendered)
    except ReconcilerError as error:
        failure = Finding(f"{root.app.name}: child apps", errors=error.problems)
        return [replace(root, findings=[*root.findings, failure])]
    return [root, *await each(children, reader.child)]


@dataclass(frozen=True)
class _Reader:
    fleet: Fleet
    slot: Slot
    connected: bool

    async def configured(self) -> Read:
        fleet, app, view = self.fleet, self.fleet.config.apps[self.slot.app], None
        if self.connected:
            instance = await fleet.instance(self.slot)
            app, view = instance.app, View(instance.plain_connection, _nothing_generated)
        else:
            app = named(replace(app, namespace=app.namespace or "default"))
        source = await self._source(app)
        if source and source[0].errors:
            return Read(app, source)
        try:
            cluster = fleet.config.clusters[self.slot.cluster]
            rendered = await fleet.repos.render(app, await fleet.repos.head(app), cluster, view)
        except ReconcilerError as error:
            return self._read(app, source, None, error.problems)
        return self._read(app, source, rendered)

    async def children(self, root: App, rendered: Rendered) -> list["Child"]:
        from reconciler.engine.family.offline import OfflineWorld
        from reconciler.engine.family.world import ClusterWorld
        from reconciler.expand.growth import World, grow

        cluster = self.fleet.config.clusters[self.slot.cluster]
        world: World = OfflineWorld(cluster, self.fleet.repos.sources, None)
        if self.connected:
            world = ClusterWorld(await self.fleet.instance(self.slot), {})
        return await asyncio.to_thread(grow, root, rendered, world)

    async def child(self, child: "Child") -> Read:
        app = child.app
        assert app.lineage
        if app.lineage.suspended:
            return Read(app, [Finding(app.name, f"{app.lineage.title} is suspended")])
        if missing := check_programs([app]).errors:
            return Read(app, [Finding(f"{app.name}: programs", errors=missing)])
        source = await self._source(app)
        if source and source[0].errors:
            return Read(app, source)
        return self._read(app, source, child.rendered, child.problems)

    async def _source(self, app: App) -> list[Finding]:
        """None for a remote chart, which its render fetches."""
        subject = f"{app.name}: source"
        try:
            revision = await self.fleet.repos.head(app)
        except ReconcilerError as error:
            return [Finding(subject, errors=error.problems)]
        at = "is read as a folder" if is_live_folder(app) else f"is at {revision.id[:8]}"
        return [Finding(subject, f"{app.repo} {at}")] if app.repo else []

    def _read(
        self,
        app: App,
        source: list[Finding],
        rendered: Rendered | None,
        errors: tuple[Problem, ...] = (),
    ) -> Read:
        where = f" in {self.slot.cluster}" if self.slot.cluster else ""
        subject = f"{app.name}{where}: render"
        if rendered is None:
            return Read(app, [*source, Finding(subject, errors=errors)])
        warnings = tuple(map(Concealer(rendered.secrets).problem, rendered.warnings))
        count = len(rendered.manifests)
        summary = f"{count} object{'s' * (count != 1)}"
        return Read(app, [*source, Finding(subject, summary, (), warnings)], rendered)


async def _nothing_generated() -> Mapping[str, str]:
    """New values serve as well as the stored ones, and need no right to the record."""
    return {}

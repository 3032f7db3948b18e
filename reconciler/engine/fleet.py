"""Every app in every cluster of a config. Clusters are opened on first use, each on its own."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from reconciler.engine import siblings
from reconciler.engine.instance import Instance, Wish
from reconciler.engine.one_pass import run_pass
from reconciler.engine.planning import Mode, Surroundings
from reconciler.engine.repos import Repos
from reconciler.health.judge import Judge
from reconciler.kube.connection import Connection
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key
from reconciler.model.results import Result
from reconciler.model.tasks import cancel
from reconciler.plan.context import Siblings
from reconciler.plan.targets import Desired
from reconciler.settings.placement import (
    Slot,
    chosen_slots,
    clusters_of,
    record_namespace,
    slots_of,
)
from reconciler.settings.schema import AD_HOC, Config

if TYPE_CHECKING:
    from reconciler.engine.family.families import Families


class Fleet:
    def __init__(self, config: Config, repos: Repos) -> None:
        self.config = config
        self.slots = chosen_slots(config)
        self.repos = repos
        self.judge = Judge(config.health)
        self.instances: dict[Slot, Instance] = {}
        self._connections: dict[str, asyncio.Task[Connection]] = {}
        self._lookouts = {cluster: siblings.Lookout() for cluster in config.clusters}
        # The instances of each cluster, chosen or not, once an app has asked for its siblings.
        self._everyone: dict[str, list[Instance]] = {}
        self._announced: dict[str, dict[Key, Slot]] = {}
        self._contested: dict[Slot, tuple[Desired, set[Key]]] = {}
        # None as long as no app expands.
        self.families: Families | None = None
        # Called when child apps have come, gone or changed, with the slots that changed or went.
        self.regrown: Callable[[set[Slot]], None] = lambda _: None
        self.set_apps(config)

    def set_apps(self, config: Config) -> set[Slot]:
        """Takes a config with the same clusters. Returns the slots that changed or went."""
        config = replace(config, apps={k: a for k, a in config.apps.items() if not a.lineage})
        slots, before = chosen_slots(config), slots_of(self.config)
        if self.families or any(app.expand for app in config.apps.values()):
            config, slots = self._with_children(config, slots)
        stale = set(self.slots) - set(slots)
        stale |= {s for s in before if config.apps.get(s.app) != self.config.apps[s.app]}
        self.config, self.slots = config, slots
        self._everyone.clear()
        for slot in stale:
            self.instances.pop(slot, None)
            self._contested.pop(slot, None)
        return stale

    def _with_children(self, config: Config, chosen: list[Slot]) -> tuple[Config, list[Slot]]:
        from reconciler.engine.family.families import Families

        if self.families is None:
            self.families = Families(self, lambda: self.regrown(self.set_apps(self.config)))
        children = self.families.children(config)
        slots = [slot for slot, root in self.families.roots.items() if root in chosen]
        return replace(config, apps=config.apps | children), chosen + slots

    def root_of(self, slot: Slot) -> Slot:
        """The configured app that a child comes from. Any other app is its own."""
        return self.families.roots.get(slot, slot) if self.families else slot

    def children_of(self, root: Slot) -> list[Slot]:
        roots = self.families.roots if self.families else {}
        return [slot for slot in roots if roots[slot] == root]

    async def connection(self, cluster: str) -> Connection:
        task = self._connections.get(cluster)
        if task is None or (task.done() and task.exception()):
            opening = Connection.open(self.config.clusters[cluster])
            task = self._connections[cluster] = asyncio.create_task(opening)
        return await asyncio.shield(task)

    async def instance(self, slot: Slot) -> Instance:
        if slot not in self.instances:
            connection = await self.connection(slot.cluster)
            if slot not in self.instances:
                app, namespace = self.config.apps[slot.app], record_namespace(self.config, slot)
                self.instances[slot] = Instance(app, connection, namespace, self.repos)
        return self.instances[slot]

    def dependencies(self, slot: Slot) -> list[Slot]:
        """A dependency counts in the same cluster if it is there, else in all of its own.

        Outside its own family, an app stands for its children too.
        """
        found = []
        app = self.config.apps.get(slot.app)
        for name in app.depends_on if app else ():
            clusters = clusters_of(self.config, self.config.apps[name])
            nearest = [slot.cluster] if slot.cluster in clusters else clusters
            found += [Slot(name, cluster) for cluster in nearest]
        if app and not app.lineage:
            found += [child for other in found for child in self.children_of(other)]
        return found

    async def run(self, slot: Slot, mode: Mode) -> Result:
        app = self.config.apps[slot.app]
        families = self.families if app.expand else None
        try:
            instance = await self.instance(slot)
            if families and (instead := await families.before_pass(slot, mode)):
                return instead
            around = Surroundings(
                families.judge(slot) if families else self.judge,
                lambda: self._siblings(slot),
                lambda wish: self._announce(slot, wish),
                lambda: families.former(slot) if families else None,
            )
            result = await run_pass(instance, mode, around)
            if families:
                await families.after_pass(slot, result)
        except ReconcilerError as error:
            return Result(app.name, slot.cluster, dry_run=mode.dry_run, errors=error.problems)
        return result

    async def _siblings(self, slot: Slot) -> Siblings:
        me = self.instances[slot]
        if self.families:
            await self.families.catch_up(slot.cluster)
        elif AD_HOC in self.config.apps:
            return await siblings.by_records(me)
        if (everyone := self._everyone.get(slot.cluster)) is None:
            config = self.config
            slots = [other for other in slots_of(config) if other.cluster == slot.cluster]
            if slots == [slot]:
                return Siblings()
            everyone = [await self.instance(other) for other in slots]
            if config is self.config:
                self._everyone[slot.cluster] = everyone
        return await self._lookouts[slot.cluster].siblings(me, everyone)

    def _announce(self, slot: Slot, wish: Wish) -> set[Key]:
        known, contested = self._contested.get(slot, (None, set()))
        if len(self.slots) > 1 and known is not wish.desired:
            first = self._announced.setdefault(slot.cluster, {})
            for key in known.targets.keys() - wish.desired.targets if known else ():
                if first.get(key) == slot:
                    del first[key]
            contested = {key for key in wish.desired.targets if first.setdefault(key, slot) != slot}
            self._contested[slot] = wish.desired, contested
        return contested

    async def close(self) -> None:
        self.repos.close()
        await cancel(*self._connections.values())
        for task in self._connections.values():
            if not task.cancelled() and not task.exception():
                await task.result().client.close()

"""A configured app in one cluster, with the child apps that its objects define, to any depth.

The children are found as a whole, before any of them runs, so that each knows its siblings.
"""

import asyncio
import functools
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from reconciler.engine.cluster_view import View
from reconciler.engine.instance import Instance, acting_for
from reconciler.expand.growth import grow
from reconciler.expand.inheritance import ancestors_of, emptied
from reconciler.kube.discovery import SECRETS
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import Scope, list_objects
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key, Obj
from reconciler.model.tasks import each
from reconciler.record.store import RecordForbiddenError, Store
from reconciler.render.interface import Rendered
from reconciler.settings.schema import App
from reconciler.source.sources import Revision, is_live_folder

_Answer = TypeVar("_Answer")
_Renders = dict[str, tuple[App, Revision, Rendered]]


class RootBrokenError(Exception):
    """The configured app does not render, which its own pass reports."""


class Family:
    def __init__(self) -> None:
        # By name. They stay as they are while the configured app does not render.
        self.children: dict[str, App] = {}
        # For the record: each child that may have objects, with its parent.
        self.parents: dict[str, str] | None = None
        # Whether a commit may have changed the definitions since they were read.
        self.stale = True
        self.lock = asyncio.Lock()
        self._renders: _Renders = {}

    async def regrow(self, root: Instance, *, or_last_good: bool) -> None:
        """Raises RootBrokenError, or ReconcilerError for a family beyond the limits."""
        world = _World(root, self._renders)
        app, rendered = await self._root(world, root, or_last_good and self.parents is None)
        found = await asyncio.to_thread(grow, app, rendered, world)
        recorded = root.memory.record.children if root.memory.record else {}
        parents = {child.app.name: ancestors_of(child.app)[-1] for child in found}
        children = {child.app.name: child.app for child in found}
        absent = [name for name in recorded if name not in children]
        exists = await each(absent, functools.partial(_has_record, root))
        failing = {child.app.name for child in found if child.rendered is None}
        for name in (name for name, there in zip(absent, exists, strict=True) if there):
            parents[name] = recorded[name]
            if not _is_below(name, failing, recorded):
                children[name] = emptied(app, name)
            elif name in self.children:
                children[name] = self.children[name]
        self.children, self.parents, self._renders = children, parents, world.used

    async def _root(self, world: "_World", root: Instance, lenient: bool) -> tuple[App, Rendered]:
        """After a rollback, the children in the app's repo follow it to that commit."""
        app = root.app
        try:
            root.repos.prefetch(app)
            await _read_record(root)
            app = replace(app, pin=root.memory.orders.pin)
            return app, await world.rendered(app)
        except ReconcilerError:
            record = root.memory.record
            if not (lenient and record and record.revision) or is_live_folder(app):
                raise RootBrokenError from None
        try:  # So that a daemon which starts on a broken commit still repairs the children's drift.
            app = replace(app, pin=record.revision)
            return app, await world.rendered(app)
        except ReconcilerError:
            raise RootBrokenError from None

    def align_heads(self, root: Instance) -> None:
        """One commit may reach a repo under two names, such as HEAD and main, a moment apart.

        An object that moves in it would look deleted to the app that hears of it first.
        """
        apps = [root.app, *(app for app in self.children.values() if app.repo == root.app.repo)]
        if len(by_ref := {app.ref: app for app in apps}) > 1:
            for app in by_ref.values():
                root.repos.forget(app)

    def forget_renders(self) -> None:
        self._renders = {}


async def _read_record(root: Instance) -> None:
    """Only a dry run gets further without it; any other pass reports the refusal."""
    try:
        await root.loaded()
    except RecordForbiddenError:
        return


async def _has_record(root: Instance, name: str) -> bool:
    store = Store(root.store.client, root.store.namespace, name)
    await store.load()
    return bool(store.versions)


def _is_below(name: str, failing: set[str], parents: Mapping[str, str]) -> bool:
    """Nobody knows what an app that fails would define, so what it did define has not gone."""
    line = [name]
    while line[-1] in parents and len(line) <= len(parents):
        line.append(parents[line[-1]])
    return not failing.isdisjoint(line)


class _World:
    """Serves `grow`, which runs in threads, from the event loop."""

    def __init__(self, root: Instance, known: _Renders) -> None:
        self.used: _Renders = {}
        self._root, self._known = root, known
        self._loop = asyncio.get_running_loop()

    def _answer(self, question: Callable[[], Coroutine[Any, Any, _Answer]]) -> _Answer:
        return asyncio.run_coroutine_threadsafe(question(), self._loop).result()

    async def _view(self, app: App) -> View:
        async def generated() -> Mapping[str, str]:
            return {} if app.lineage else self._root.memory.generated

        return View(acting_for(app, self._root.plain_connection), generated)

    async def rendered(self, app: App) -> Rendered:
        repos = self._root.repos
        revision = await (repos.pinned(app, app.pin) if app.pin else repos.head(app))
        known = self._known.get(app.name)
        if known is None or known[:2] != (app, revision) or not _still_tells(app, known[2]):
            cluster, view = self._root.connection.cluster, await self._view(app)
            known = app, revision, await repos.render(app, revision, cluster, view)
        self.used[app.name] = known
        return known[2]

    def render(self, app: App) -> Rendered:
        return self._answer(lambda: self.rendered(app))

    def get(self, reader: App, api_version: str, key: Key) -> Obj | None:
        view = self._answer(lambda: self._view(reader))
        return view.get(api_version, key.kind, key.namespace, key.name)

    def secrets(self, reader: App, namespace: str, label: str) -> list[Obj]:
        client = acting_for(reader, self._root.plain_connection).client
        try:
            return self._answer(lambda: list_objects(client, Scope(SECRETS, namespace, label)))
        except ApiError as error:
            if error.lacks_permission:  # Most repos need no login.
                return []
            raise


def _still_tells(app: App, rendered: Rendered) -> bool:
    """A chart with random values, or a range of versions, is not fetched just to learn nothing."""
    charted = bool(rendered.manifests) and all(manifest.release for manifest in rendered.manifests)
    lasting = rendered.repeatable or (charted and not rendered.definitions)
    return lasting and not is_live_folder(app)

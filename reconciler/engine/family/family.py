"""A configured app in one cluster, with the child apps that its objects define, to any depth.

The children are found as a whole, before any of them runs, so that each knows its siblings.
"""

import asyncio
import contextlib
import functools
import itertools
from collections.abc import Mapping
from dataclasses import replace

from reconciler.engine.family.stored_terms import load_terms, save_terms
from reconciler.engine.family.world import ClusterWorld, Renders
from reconciler.engine.instance import Instance
from reconciler.expand.growth import Child, grow
from reconciler.expand.inheritance import ancestors_of
from reconciler.expand.terms import Terms, emptied, install_digest, line_of, terms_of
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import get
from reconciler.model.errors import ReconcilerError
from reconciler.model.tasks import each
from reconciler.record.state import Record
from reconciler.record.store import RecordForbiddenError, Store
from reconciler.render.interface import Rendered
from reconciler.settings.schema import App
from reconciler.source.sources import is_live_folder


class RootBrokenError(Exception):
    """The configured app does not render, which its own pass reports."""


class Family:
    def __init__(self) -> None:
        # By name. They stay as they are while the configured app does not render.
        self.children: dict[str, App] = {}
        # For the record: each child that may have objects, with its parent.
        self.parents: dict[str, str] | None = None
        # Each child under the last of its definitions that landed.
        self.landed: dict[str, Instance] = {}
        # Whether a commit may have changed the definitions since they were read.
        self.stale = True
        self.lock = asyncio.Lock()
        self._renders: Renders = {}
        self._unsaved: dict[str, Terms] | None = None
        # The children at earlier commits, for as long as each regrowth asks for them.
        self._past: dict[str, dict[str, Child]] = {}

    async def regrow(self, root: Instance, *, or_last_good: bool) -> None:
        """Raises RootBrokenError, or ReconcilerError for a family beyond the limits."""
        world = ClusterWorld(root, self._renders)
        app, rendered = await _root(world, root, or_last_good and self.parents is None)
        found = await asyncio.to_thread(grow, app, rendered, world)
        record = root.memory.record or Record(app.name)
        stored = await load_terms(root.memory) if record.children else {}
        past = _Past(root, self._past)

        children, terms = {}, {}
        for child in found:
            name = child.app.name
            children[name], terms[name] = await _defined(root, child, stored.get(name))
        parents = {name: ancestors_of(child)[-1] for name, child in children.items()}
        absent = [name for name in record.children if name not in children]
        known = dict(stored)
        for name in (name for name in absent if name not in known):
            # Last synced by a release that kept no terms.
            if was := (await past.at(record.revision)).get(name):
                known[name] = terms_of(was, None, "")
        failing = {child.app.name: terms[child.app.name] for child in found if not child.rendered}
        if or_last_good:
            await self._recall_landed(root, failing, past)

        defined = {app.name: app, **children}
        exists = await each(absent, functools.partial(_has_record, root))
        for name in (name for name, there in zip(absent, exists, strict=True) if there):
            parents[name], terms[name] = record.children[name], known.get(name, Terms())
            line = list(line_of(name, record.children))
            # Nobody knows what an app that fails would define, so what it did define has not gone.
            if not (broken := next((failing[n] for n in line if n in failing), None)):
                children[name], terms[name] = await _gone(root, line, defined, known)
            elif name in self.children:
                children[name] = self.children[name]
            elif or_last_good and (was := (await past.at(broken.good_commit)).get(name)):
                children[name] = was.app

        self.children, self.parents, self._renders = children, parents, world.used
        self.landed = {name: each for name, each in self.landed.items() if name in children}
        self._past = past.used
        self._unsaved = terms if terms != stored or root.inherited else None

    async def _recall_landed(
        self, root: Instance, failing: Mapping[str, Terms], past: "_Past"
    ) -> None:
        """So that a daemon which starts on a broken definition still repairs that child's drift."""
        for name in failing.keys() - self.landed.keys():
            was = (await past.at(failing[name].good_commit)).get(name)
            if was and was.rendered:
                namespace = root.store.namespace
                self.landed[name] = Instance(was.app, root.plain_connection, namespace, root.repos)

    async def save(self, root: Instance) -> None:
        """After the configured app's pass, and so before any child's."""
        async with self.lock:
            if self._unsaved is not None and root.store.record:
                await save_terms(root.store, self._unsaved)
                self._unsaved = None

    def forget_renders(self) -> None:
        self._renders = {}


async def _root(world: ClusterWorld, root: Instance, lenient: bool) -> tuple[App, Rendered]:
    """After a rollback, the children in the app's repo follow it to that commit."""
    app = root.app
    try:
        root.repos.prefetch(app)
        # Only a dry run gets further without the record; any other pass reports the refusal.
        with contextlib.suppress(RecordForbiddenError):
            await root.loaded()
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


async def _defined(root: Instance, child: Child, before: Terms | None) -> tuple[App, Terms]:
    app, record = child.app, root.memory.record
    last_commit = record.revision if record and app.name in record.children else ""
    terms = terms_of(child, before, last_commit)
    if child.install_waits is None or child.rendered is None:
        return app, terms
    install = install_digest(child.rendered)
    if not (before and before.install == install):
        own = (await _store_of(root, app.name)).record if record else None
        if own and any(member.uid for member in own.members.values()):
            return app, terms
    return replace(app, wait=child.install_waits and root.app.wait), replace(terms, install=install)


async def _gone(
    root: Instance, line: list[str], defined: Mapping[str, App], known: Mapping[str, Terms]
) -> tuple[App, Terms]:
    """The other tool deletes the objects only if each app on the way down passes that on."""
    name, terms = line[0], known.get(line[0], Terms())
    gone = list(itertools.takewhile(lambda each: each not in defined, line))
    above = next((defined[each] for each in line if each in defined), root.app)
    if not above.prune or any(known[each].keep for each in gone if each in known):
        terms = replace(terms, keep=True)
    if terms.service_account and await _is_deleted(root, terms.service_account):
        terms = Terms(keep=True)  # As in Flux: nobody is left who may delete them.
    return emptied(name, root.app, above, terms), terms


async def _is_deleted(root: Instance, account: str) -> bool:
    namespace, _, name = account.partition("/")
    accounts = (await root.connection.discovery.catalog()).named("serviceaccounts")
    try:
        return await get(root.plain_connection.client, accounts, namespace, name) is None
    except ApiError as error:
        if error.lacks_permission:
            return False
        raise


async def _store_of(root: Instance, name: str) -> Store:
    store = Store(root.store.client, root.store.namespace, name)
    await store.load()
    return store


async def _has_record(root: Instance, name: str) -> bool:
    return bool((await _store_of(root, name)).versions)


class _Past:
    """The children that the configured app had at earlier commits."""

    def __init__(self, root: Instance, known: dict[str, dict[str, Child]]) -> None:
        self.used: dict[str, dict[str, Child]] = {}
        self._root, self._known = root, known

    async def at(self, commit: str) -> dict[str, Child]:
        """None at all where that commit cannot be read, as in a folder."""
        if commit and commit not in self.used:
            self.used[commit] = self._known.get(commit) or await self._grown(commit)
        return self.used.get(commit, {})

    async def _grown(self, commit: str) -> dict[str, Child]:
        world, app = ClusterWorld(self._root, {}), replace(self._root.app, pin=commit)
        try:
            found = await asyncio.to_thread(grow, app, await world.rendered(app), world)
        except ReconcilerError:
            return {}
        return {child.app.name: child for child in found}

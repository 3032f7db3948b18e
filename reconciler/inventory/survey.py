"""Reads one cluster's pods, Services and Routes, and the objects that own them.

Lists are cluster-wide where that is allowed, and per namespace where it is not. With watches, an
update sends requests only for what is new or broken.
"""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from reconciler.inventory import items
from reconciler.inventory.items import ROUTES, SERVICES, Item
from reconciler.kube.connection import Connection
from reconciler.kube.discovery import NAMESPACES, PODS, Catalog, Resource
from reconciler.kube.errors import ApiError
from reconciler.kube.mirror import Mirror
from reconciler.kube.reads import Scope, list_objects
from reconciler.model.errors import Problem
from reconciler.model.objects import Key
from reconciler.model.tasks import each, grouped

# How long a watching survey trusts a refusal, a list of namespaces or the set of kinds.
_RECHECK_SECONDS = 300
_KEEP = {PODS: items.pod, SERVICES: items.service, ROUTES: items.route}


@dataclass(frozen=True)
class Findings:
    hosts: dict[Key, Item]
    owners: dict[Key, Item]
    openshift: bool


class Survey:
    """`version` goes up whenever `findings()` may have changed."""

    def __init__(self, connection: Connection, watch: bool, changed: Callable[[], None]) -> None:
        self.connection = connection
        self.version = 0
        self._watch = watch
        self._changed = changed
        self._mirrors: dict[Scope, Mirror[Item]] = {}
        self._refused: dict[Scope, ApiError] = {}
        self._wanted: set[Scope] = set()
        self._namespaces: list[str] | None = None
        self._checked_at = float("-inf")
        self._openshift = False
        self._settled: tuple[int, Collection[Key]] | None = None
        self._problems: list[Problem] = []

    async def update(self, members: Collection[Key]) -> list[Problem]:
        """Owners are followed up to the apps' `members`. Raises when the findings are not whole."""
        if not self._watch or time.monotonic() - self._checked_at > _RECHECK_SECONDS:
            self._checked_at, self._namespaces, self._settled = time.monotonic(), None, None
            self._refused.clear()
        healthy = all(mirror.fresh for mirror in self._mirrors.values())
        if healthy and self._settled == (self.version, members):
            return self._problems
        self._settled, self._wanted = None, set()
        catalog = await self.connection.discovery.catalog(_RECHECK_SECONDS if self._watch else 30)
        self._openshift = bool(catalog.preferred(*ROUTES.group_kind)) or (
            ROUTES.group in catalog.unavailable_groups
        )
        kinds = [PODS, SERVICES, *([ROUTES] if self._openshift else [])]
        await each(kinds, lambda kind: self._cover(kind, members))
        while members and (more := self._owner_kinds(catalog, members, kinds)):
            kinds += more
            await each(more, lambda kind: self._cover(kind, members))
        for scope in self._mirrors.keys() - self._wanted:
            await self._drop(scope)
        self._settled, self._problems = (self.version, members), self._refusals()
        return self._problems

    def findings(self) -> Findings:
        """A copy, which another thread may read."""
        found = Findings({}, {}, self._openshift)
        for scope, mirror in self._mirrors.items():
            (found.owners if scope.metadata_only else found.hosts).update(mirror.items)
        return found

    async def close(self) -> None:
        for scope in list(self._mirrors):
            await self._drop(scope)

    async def _cover(self, kind: Resource, members: Collection[Key]) -> None:
        namespaces: Iterable[str] = self.connection.cluster.namespaces
        if not kind.namespaced:
            await self._read(kind, "")
            return
        if not namespaces:
            refusal = await self._read(kind, "")
            if not (refusal and refusal.forbidden):
                return
            namespaces = await self._visible_namespaces(members)
        await each(dict.fromkeys(namespaces), lambda namespace: self._read(kind, namespace))

    async def _read(self, kind: Resource, namespace: str) -> ApiError | None:
        scope = Scope(kind, namespace, metadata_only=kind not in _KEEP)
        self._wanted.add(scope)
        if scope in self._refused or (scope in self._mirrors and self._mirrors[scope].fresh):
            return self._refused.get(scope)

        def heard(*_: object) -> None:
            if self._mirrors.get(scope) is mirror:
                self.version += 1
                self._changed()

        mirror = Mirror(self.connection.client, scope, _KEEP.get(kind, items.owners_only), heard)
        try:
            await mirror.load()
        except ApiError as error:
            gone = error.code == 404 and kind == ROUTES
            if not (error.forbidden or gone or scope.metadata_only):
                raise
            self._refused[scope] = error
            await self._drop(scope)
            return error
        old, self._mirrors[scope] = self._mirrors.get(scope), mirror
        if old is None or old.items != mirror.items:
            self.version += 1
        if self._watch:
            mirror.follow()
        if old:
            await old.stop()
        return None

    async def _drop(self, scope: Scope) -> None:
        if mirror := self._mirrors.pop(scope, None):
            self.version += 1
            await mirror.stop()

    async def _visible_namespaces(self, members: Collection[Key]) -> list[str]:
        if self._namespaces is None:
            self._namespaces = await self._list_namespaces()
        known = {self.connection.default_namespace, *(key.namespace for key in members)}
        return self._namespaces or sorted(known - {""})

    async def _list_namespaces(self) -> list[str]:
        """OpenShift shows each user their own projects, where namespaces are forbidden."""
        catalog = await self.connection.discovery.catalog(_RECHECK_SECONDS)
        for kind in filter(
            None, (NAMESPACES, catalog.preferred("project.openshift.io", "Project"))
        ):
            try:
                found = await list_objects(self.connection.client, Scope(kind, metadata_only=True))
            except ApiError as error:
                if not error.forbidden:
                    raise
            else:
                return [item["metadata"]["name"] for item in found]
        return []

    def _owner_kinds(
        self, catalog: Catalog, members: Collection[Key], known: list[Resource]
    ) -> list[Resource]:
        """The kinds of the owners that are no app's members, and whose own owners are unread."""
        kinds = {
            owner.group_kind
            for scope in self._wanted & self._mirrors.keys()
            for item in self._mirrors[scope].items.values()
            for owner in item.owners
            if owner not in members
        }
        kinds -= {kind.group_kind for kind in known}
        return [kind for name in kinds & catalog.listable if (kind := catalog.preferred(*name))]

    def _refusals(self) -> list[Problem]:
        problems = []
        refused = sorted(self._wanted & self._refused.keys(), key=lambda scope: scope.path)
        for kind, scopes in grouped(refused, lambda scope: scope.resource).items():
            error = self._refused[scopes[-1]]
            names = [scope.namespace for scope in scopes if scope.namespace]
            if error.code == 404 or (error.forbidden and not names and self._namespaces):
                continue
            where = f"namespace {', '.join(names)}" if names else "all namespaces"
            loss = "their hosts are left out" if kind in _KEEP else "app groups may lack pods"
            cause = "forbidden" if error.forbidden else error.message
            problems.append(
                Problem(
                    f"cannot list {kind.plural} in {where} ({cause}), so {loss}",
                    remedy="Grant `list` and `watch` on them, or set the cluster's `namespaces`.",
                )
            )
        return problems

"""Watches what apps own in one cluster: one watch for each kind, shared by all of them."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from typing import NamedTuple

from reconciler.engine.standing import verdict_of
from reconciler.health.judge import Judge
from reconciler.kube.client import Client
from reconciler.kube.discovery import Resource
from reconciler.kube.errors import ApiError
from reconciler.kube.mirror import Mirror
from reconciler.kube.reads import Scope
from reconciler.model.health import Verdict
from reconciler.model.objects import Key, Obj
from reconciler.model.options import APP_LABEL
from reconciler.model.tasks import each
from reconciler.plan.fingerprint import Seen, see

_Kind = tuple[str, str]


class Sighting(NamedTuple):
    seen: Seen
    # None for a kind that has no health. Its message may quote a secret.
    verdict: Verdict | None


Changed = Callable[[Key, Sighting | None, Sighting | None], None]


class _Indexed(Mirror[Sighting]):
    """Also knows its objects by app, so that one app's pass never walks through all the others'."""

    def __init__(
        self, client: Client, scope: Scope, keep: Callable[[Obj], Sighting], changed: Changed
    ) -> None:
        super().__init__(client, scope, keep, self._index)
        self.by_app: dict[str, dict[Key, Seen]] = {}
        self._tell = changed

    def _index(self, key: Key, old: Sighting | None, new: Sighting | None) -> None:
        if old:
            app = old.seen.labels.get(APP_LABEL, "")
            del self.by_app[app][key]
            if not self.by_app[app]:
                del self.by_app[app]
        if new:
            self.by_app.setdefault(new.seen.labels.get(APP_LABEL, ""), {})[key] = new.seen
        self._tell(key, old, new)


class Watches(Mapping[Key, Seen]):
    def __init__(self, client: Client, judge: Judge, changed: Changed) -> None:
        self._client = client
        self._judge = judge
        self._changed = changed
        # By kind and namespace, the empty one standing for all. None where we may not list.
        self._mirrors: dict[tuple[_Kind, str], _Indexed | None] = {}
        self._starting: dict[_Kind, asyncio.Lock] = {}

    def _mirror(self, key: Key) -> _Indexed | None:
        kind = key[:2]
        return self._mirrors.get((kind, "")) or self._mirrors.get((kind, key.namespace))

    def sighting(self, key: Key) -> Sighting | None:
        mirror = self._mirror(key)
        return mirror.items.get(key) if mirror else None

    def covers(self, key: Key) -> bool:
        mirror = self._mirror(key)
        return mirror is not None and mirror.fresh

    def __getitem__(self, key: Key) -> Seen:
        if (sighting := self.sighting(key)) is None:
            raise KeyError(key)
        return sighting.seen

    def __iter__(self) -> Iterator[Key]:
        return (key for mirror in self._mirrors.values() if mirror for key in mirror.items)

    def __len__(self) -> int:
        return sum(len(mirror.items) for mirror in self._mirrors.values() if mirror)

    async def fresh(
        self, resource: Resource, namespaces: frozenset[str], apps: Iterable[str] = ()
    ) -> Mapping[Key, Seen] | None:
        """Those apps' objects of a kind, watched from now on. None when a pass has to list them."""
        async with self._starting.setdefault(resource.group_kind, asyncio.Lock()):
            if await self._start(resource, "") is None:
                await each(namespaces, lambda namespace: self._start(resource, namespace))
        keys = [Key(*resource.group_kind, namespace, "") for namespace in namespaces]
        if not all(map(self.covers, keys)):
            return None
        found: dict[Key, Seen] = {}
        for mirror, app in product(filter(None, set(map(self._mirror, keys))), apps):
            found.update(mirror.by_app.get(app, ()))
        return found

    async def _start(self, resource: Resource, namespace: str) -> _Indexed | None:
        place = resource.group_kind, namespace
        if place not in self._mirrors:
            judged = self._judge.covers(*resource.group_kind)
            scope = Scope(resource, namespace, APP_LABEL, metadata_only=not judged)

            def keep(obj: Obj) -> Sighting:
                return Sighting(see(obj), verdict_of(self._judge, obj) if judged else None)

            mirror = _Indexed(self._client, scope, keep, self._changed)
            try:
                await mirror.start()
                self._mirrors[place] = mirror
            except ApiError:
                self._mirrors[place] = None
        return self._mirrors[place]

    async def keep_only(self, kinds: set[_Kind]) -> None:
        """A kind with no working watch also starts anew, since rights and versions change."""
        working = {kind for (kind, _), mirror in self._mirrors.items() if mirror and mirror.fresh}
        ended = [self._mirrors.pop(p) for p in list(self._mirrors) if p[0] not in kinds & working]
        for kind, namespace in [place for place, mirror in self._mirrors.items() if not mirror]:
            if namespace:
                del self._mirrors[kind, namespace]
        await each(filter(None, ended), lambda mirror: mirror.stop())

"""Reads live objects with few requests. What cannot be read is unknown, never missing."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from reconciler.kube.client import Client
from reconciler.kube.discovery import Resource
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import Scope, get, list_with_version
from reconciler.model.objects import Key, Obj
from reconciler.model.tasks import cancel, each, grouped
from reconciler.plan.fingerprint import Seen, see

_Value = TypeVar("_Value")
Wanted = Mapping[Key, Resource]
# The daemon's watches: marked objects of a kind in those namespaces, or None when not fresh.
Watched = Callable[[Resource, frozenset[str]], Awaitable[Mapping[Key, Seen] | None]]

_FEW_NAMESPACES = 3
_FEW_OBJECTS = 8
# A list of whole objects also brings those not asked for, so it takes more to pay off.
_FEW_WHOLE_OBJECTS = 40


@dataclass(frozen=True)
class Reading(Generic[_Value]):
    """A key that is in neither mapping does not exist."""

    found: dict[Key, _Value] = field(default_factory=dict)
    unknown: dict[Key, ApiError] = field(default_factory=dict)


def scopes_for(resource: Resource, namespaces: frozenset[str]) -> list[list[str]]:
    """Ways to cover some namespaces, the cheapest first. The last needs the fewest rights."""
    separately = sorted(namespaces)
    return [[""], separately] if len(namespaces) > _FEW_NAMESPACES else [separately]


class Live:
    """The reads of one pass."""

    def __init__(self, client: Client, selector: str, watched: Watched | None = None) -> None:
        self._client = client
        self._selector = selector
        self._watched = watched
        # For each kind that could not be listed, the last reason.
        self.failed: dict[Resource, ApiError] = {}
        self._lists: dict[tuple[tuple[str, str], str], asyncio.Task[dict[Key, Seen] | None]] = {}

    async def close(self) -> None:
        await cancel(*self._lists.values())

    async def marked(self, resource: Resource, namespaces: frozenset[str]) -> Mapping[Key, Seen]:
        """At least the objects with the app's label, as far as they can be listed."""
        if self._watched and (fresh := await self._watched(resource, namespaces)) is not None:
            return fresh
        lists: list[dict[Key, Seen] | None] = []
        for scope in scopes_for(resource, namespaces):
            lists = await each(scope, lambda namespace: self._list_once(resource, namespace))
            if None not in lists:
                break
        return {key: seen for listed in lists for key, seen in (listed or {}).items()}

    def _list_once(self, resource: Resource, namespace: str) -> Awaitable[dict[Key, Seen] | None]:
        name = (resource.group_kind, namespace)
        if name not in self._lists:
            scope = Scope(resource, namespace, self._selector, metadata_only=True)
            self._lists[name] = asyncio.create_task(self._list(scope, see))
        return asyncio.shield(self._lists[name])

    async def _list(self, scope: Scope, keep: Callable[[Obj], _Value]) -> dict[Key, _Value] | None:
        try:
            pairs, _ = await list_with_version(
                self._client, scope, lambda item: (Key.of(item), keep(item))
            )
        except ApiError as error:
            self.failed[scope.resource] = error
            return None  # Each object is then asked for by name, which gives it its own error.
        return dict(pairs)

    async def labelled(self, wanted: Wanted, *, and_beside: bool = False) -> dict[Key, Seen]:
        """Those that carry the app's label: one list for each kind, whole with `and_beside`."""

        async def of_kind(keys: list[Key]) -> Mapping[Key, Seen]:
            listed = await self.marked(wanted[keys[0]], frozenset(key.namespace for key in keys))
            return (
                listed if and_beside else {key: seen for key in keys if (seen := listed.get(key))}
            )

        kinds = await each(grouped(wanted, lambda key: key[:2]).values(), of_kind)
        return {key: seen for kind in kinds for key, seen in kind.items()}

    async def seen(self, wanted: Wanted) -> Reading[Seen]:
        """An object that lacks the label may still exist, as someone else's."""
        found = await self.labelled(wanted)
        rest = {key: resource for key, resource in wanted.items() if key not in found}
        unlabelled = await self._read(rest, see, metadata_only=True)
        return Reading(found | unlabelled.found, unlabelled.unknown)

    async def whole(self, wanted: Wanted) -> Reading[Obj]:
        return await self._read(wanted, lambda obj: obj, metadata_only=False)

    async def _read(
        self, wanted: Wanted, keep: Callable[[Obj], _Value], *, metadata_only: bool
    ) -> Reading[_Value]:
        reading = Reading[_Value]()
        few = _FEW_OBJECTS if metadata_only else _FEW_WHOLE_OBJECTS

        async def by_list(keys: list[Key]) -> list[Key]:
            """Returns the keys that are left to be read one by one."""
            scope = Scope(wanted[keys[0]], keys[0].namespace, metadata_only=metadata_only)
            if len(keys) <= few or (listed := await self._list(scope, keep_wanted)) is None:
                return keys
            reading.found.update((k, value) for k in keys if (value := listed.get(k)) is not None)
            return []

        def keep_wanted(obj: Obj) -> _Value | None:
            return keep(obj) if Key.of(obj) in wanted else None

        async def by_name(key: Key) -> None:
            try:
                if obj := await get(self._client, wanted[key], key.namespace, key.name):
                    reading.found[key] = keep(obj)
            except ApiError as error:
                reading.unknown[key] = error

        groups = grouped(wanted, lambda key: (wanted[key].api_version, key.kind, key.namespace))
        await each((key for left in await each(groups.values(), by_list) for key in left), by_name)
        return reading

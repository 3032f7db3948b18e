"""A local copy of a set of objects, kept fresh by a watch, or by polling where none is allowed."""

import asyncio
import contextlib
import random
from collections.abc import Callable
from typing import Generic, TypeVar

import orjson

from reconciler.kube.client import Client
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import Scope, list_with_version
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key, Obj
from reconciler.model.tasks import cancel

_Kept = TypeVar("_Kept")

# A connection that dies in silence is noticed this much later, plus the request time-out.
_WATCH_SECONDS = (60, 120)
_FIRST_PAUSE = 0.1
_LONGEST_PAUSE = 3


class Mirror(Generic[_Kept]):
    """`items` holds what `keep` makes of each object; `changed(key, old, new)` hears of changes.

    While `failure` is set the copy may be stale, and the mirror keeps trying to catch up.
    """

    def __init__(
        self,
        client: Client,
        scope: Scope,
        keep: Callable[[Obj], _Kept],
        changed: Callable[[Key, _Kept | None, _Kept | None], None],
        poll_seconds: float = 5,
    ) -> None:
        self.scope = scope
        self.items: dict[Key, _Kept] = {}
        self.failure: ReconcilerError | None = None
        self._client = client
        self._keep = keep
        self._changed = changed
        self._poll_seconds = poll_seconds
        self._version = ""
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        """Returns once `items` is filled. If the first list fails, raises and is not running."""
        await self.load()
        self.follow()

    def follow(self) -> None:
        """Keeps `items` fresh from the last `load` on."""
        self._task = asyncio.create_task(self._follow())

    async def stop(self) -> None:
        if self._task:
            await cancel(self._task)

    @property
    def fresh(self) -> bool:
        return self._task is not None and not self._task.done() and self.failure is None

    async def load(self) -> None:
        """Fills `items` by one list."""
        pairs, self._version = await list_with_version(
            self._client, self.scope, lambda item: (Key.of(item), self._keep(item))
        )
        before, self.items = self.items, dict(pairs)
        self.failure = None
        for key in before.keys() | self.items.keys():
            if before.get(key) != self.items.get(key):
                self._changed(key, before.get(key), self.items.get(key))

    async def _follow(self) -> None:
        pause = _FIRST_PAUSE
        while True:
            try:
                if self.failure or not self._version:
                    await self.load()
                await self._watch()
                pause = _FIRST_PAUSE
            except ReconcilerError as error:
                self.failure = error
                refused = isinstance(error, ApiError) and error.code in (403, 405)
                pause = self._poll_seconds if refused else min(2 * pause, _LONGEST_PAUSE)
            await asyncio.sleep(pause)

    async def _watch(self) -> None:
        seconds = random.randint(*_WATCH_SECONDS)
        query = {
            **self.scope.query,
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        accept = self.scope.accept("PartialObjectMetadata")
        stream = self._client.stream(self.scope.path, query, accept, seconds)
        async with contextlib.aclosing(stream) as events:
            async for event in events:
                self._take(event.get("type", "ERROR"), event.get("object", event))

    def _take(self, kind: str, obj: Obj) -> None:
        if kind == "ERROR":
            raise ApiError(obj.get("code", 500), orjson.dumps(obj))
        self._version = obj["metadata"]["resourceVersion"]
        if kind == "BOOKMARK":
            return
        key = Key.of(self.scope.typed(obj))
        old = self.items.pop(key, None)
        if kind != "DELETED":
            self.items[key] = self._keep(obj)
        if old != self.items.get(key):
            self._changed(key, old, self.items.get(key))

"""A bounded queue with its own sender, so that a slow receiver delays no pass and no other."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from reconciler.daemon.logs import log
from reconciler.model.tasks import cancel
from reconciler.report.crash import crash_report

_Item = TypeVar("_Item")
_ROOM = 2000
_LAST_CALL = 1


class Outbox(Generic[_Item]):
    """`send` gets all that has gathered since its last call. When full, the oldest items go."""

    def __init__(self, send: Callable[[list[_Item]], Awaitable[None]]) -> None:
        self._send = send
        self._items: deque[_Item] = deque(maxlen=_ROOM)
        self._task: asyncio.Task[None] | None = None

    def put(self, item: _Item) -> None:
        self._items.append(item)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())

    async def _drain(self) -> None:
        while items := list(self._items):
            self._items.clear()
            try:
                await self._send(items)
            except Exception as error:
                log.error(crash_report(error))

    async def flush(self) -> None:
        """Gives what is under way a last moment."""
        if self._task:
            await asyncio.wait([self._task], timeout=_LAST_CALL)

    async def close(self) -> None:
        self._items.clear()
        if self._task:
            await cancel(self._task)

"""Limits how many passes work on one cluster at a time, so that each of them gets done soon.

A pass gives up its place when it waits or is slow, so one app never holds up another.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable

from reconciler.apply.ledger import Progress
from reconciler.model.health import Verdict
from reconciler.model.objects import Key
from reconciler.model.results import Action

_PLACES = 12
_LONGEST_STAY = 2


class Relay(Progress):
    """Passes progress on, for subclasses to listen in."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def planned(self, writes: int) -> None:
        self._progress.planned(writes)

    def did(self, action: Action, key: Key) -> None:
        self._progress.did(action, key)

    def waiting(self, left: int, key: Key, verdict: Verdict) -> None:
        self._progress.waiting(left, key, verdict)


class OnWaiting(Relay):
    def __init__(self, progress: Progress, call: Callable[[], object]) -> None:
        super().__init__(progress)
        self._call = call

    def waiting(self, left: int, key: Key, verdict: Verdict) -> None:
        self._call()
        super().waiting(left, key, verdict)


class Gate:
    def __init__(self) -> None:
        self._places = asyncio.Semaphore(_PLACES)

    @contextlib.asynccontextmanager
    async def admit(self, progress: Progress) -> AsyncIterator[Progress]:
        await self._places.acquire()
        with contextlib.ExitStack() as place:
            place.callback(self._places.release)
            place.callback(asyncio.get_running_loop().call_later(_LONGEST_STAY, place.close).cancel)
            yield OnWaiting(progress, place.close)

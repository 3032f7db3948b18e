"""Limits how many passes work on one cluster at a time, so that each of them gets done soon.

A pass gives up its place when it waits or is slow, so one app never holds up another. When we
or the server are what is slow, it keeps it: more passes would only starve the Leases' renewals.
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
# A timer that fires this late shows that the event loop has more work than time.
_LATE = 0.1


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
    def __init__(self, saturated: Callable[[], bool] = lambda: False) -> None:
        self._places = asyncio.Semaphore(_PLACES)
        self._saturated = saturated

    @contextlib.asynccontextmanager
    async def admit(self, progress: Progress) -> AsyncIterator[Progress]:
        await self._places.acquire()
        with contextlib.ExitStack() as place:
            place.callback(self._places.release)
            self._end_long_stay(place)
            yield OnWaiting(progress, place.close)

    def _end_long_stay(self, place: contextlib.ExitStack) -> None:
        def look() -> None:
            if loop.time() - timer.when() > _LATE or self._saturated():
                self._end_long_stay(place)
            else:
                place.close()

        loop = asyncio.get_running_loop()
        timer = loop.call_later(_LONGEST_STAY, look)
        place.callback(timer.cancel)

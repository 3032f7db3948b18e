"""When one app needs a pass by the clock: to retry, as a pause or window ends, or to check all."""

import random
import time
from collections.abc import Iterable
from datetime import UTC, datetime

from reconciler.engine.instance import Instance
from reconciler.engine.windows import next_change
from reconciler.model.objects import Key
from reconciler.model.results import Outcome, Result

_FULL_CHECK_EVERY = 3600
# Objects in one pass of it. They are all in memory at once, and a repair waits for that pass.
_FULL_CHECK_PART = 1000
_BETWEEN_PARTS = 0.5
_FIRST_RETRY = 4
_LONGEST_RETRY = 300


class Timetable:
    def __init__(self) -> None:
        self.due_at: float | None = None
        self._failures = 0
        self._full_at = _next_full_check()
        self._unchecked: list[Key] = []

    def plan(self, result: Result, instance: Instance) -> None:
        """Takes the result of the pass that has just ended."""
        delays: list[float] = []
        if result.errors:
            delays.append(min(_FIRST_RETRY * 2 ** min(self._failures, 10), _LONGEST_RETRY))
        elif self._unchecked:
            delays.append(_BETWEEN_PARTS)
        self._failures = self._failures + 1 if result.errors else 0
        if result.outcome is Outcome.HELD:
            # The change may have come while the pass ran, after it had looked at the clock.
            began = time.time() - result.seconds.get("total", 0) - 1
            change = next_change(
                instance.store.orders, instance.app.windows, datetime.fromtimestamp(began, UTC)
            )
            delays += [max(change.timestamp() - time.time(), 0.5)] if change else []
        self.due_at = time.monotonic() + min(delays) if delays else None

    def take_due(self) -> bool:
        due = self.due_at is not None and self.due_at <= time.monotonic()
        if due:
            self.due_at = None
        return due

    @property
    def full_check_due(self) -> bool:
        return self._full_at < time.monotonic()

    def take_full_check(self, members: Iterable[Key]) -> frozenset[Key]:
        """The objects whose turn for a dry run it is."""
        if self.full_check_due and not self._unchecked:
            self._full_at, self._unchecked = _next_full_check(), sorted(members)
        part = frozenset(self._unchecked[:_FULL_CHECK_PART])
        del self._unchecked[:_FULL_CHECK_PART]
        return part


def _next_full_check() -> float:
    """Spread out, so that a thousand apps do not all have theirs at once."""
    return time.monotonic() + _FULL_CHECK_EVERY * random.uniform(0.75, 1)

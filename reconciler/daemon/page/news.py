"""Listens to the workers: counts their changes for the event stream, and remembers recent drift."""

import time
from collections import deque
from typing import Any, NamedTuple

from reconciler.daemon.observer import Observer
from reconciler.daemon.page.changes import Differ
from reconciler.daemon.worker import Worker
from reconciler.model.results import Action, Change, Result
from reconciler.report.standing import timestamp
from reconciler.settings.placement import Slot

_DRIFT_KEPT = 200


class Drift(NamedTuple):
    slot: Slot
    json: dict[str, Any]


class News(Observer):
    def __init__(self) -> None:
        self.version = 0
        # The newest first.
        self.drift: deque[Drift] = deque(maxlen=_DRIFT_KEPT)
        self._noted = 0

    def changed(self, worker: Worker) -> None:
        self.version += 1

    def finished(self, worker: Worker, result: Result, before: Result | None) -> None:
        # Drift that is left in place is found again by every pass, and is news only once.
        known = {change.key: change for change, fixed in _drift_in(before) if not fixed}
        fresh = [(c, fixed) for c, fixed in _drift_in(result) if fixed or known.get(c.key) != c]
        differ = Differ()
        for change, repaired in fresh[:_DRIFT_KEPT]:
            self._noted += 1
            when = {"number": self._noted, "time": timestamp(time.time()), "repaired": repaired}
            self.drift.appendleft(Drift(worker.slot, {**when, **differ.json(change)}))


def _drift_in(result: Result | None) -> list[tuple[Change, bool]]:
    """Each with whether it was repaired."""
    if result is None:
        return []
    done = [(c, not result.dry_run and c.action is not Action.HELD) for c in result.changes]
    return [pair for pair in done if pair[0].drift] + [(c, False) for c in result.unrepaired]

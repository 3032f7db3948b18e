"""Tells a stuck pass from a slow one: it has shown no progress for longer than any deadline."""

import time

from reconciler.apply.ledger import Progress
from reconciler.engine.gate import Relay
from reconciler.engine.instance import Instance
from reconciler.model.health import Verdict
from reconciler.model.objects import Key
from reconciler.model.results import Action

# For renders, and for requests with their retries.
_SLACK = 600


class Heartbeat(Relay):
    def __init__(self, progress: Progress) -> None:
        super().__init__(progress)
        self._beat = time.monotonic()

    def did(self, action: Action, key: Key) -> None:
        self._beat = time.monotonic()
        super().did(action, key)

    def waiting(self, left: int, key: Key, verdict: Verdict) -> None:
        self._beat = time.monotonic()
        super().waiting(left, key, verdict)

    def has_stopped(self, instance: Instance) -> bool:
        app, wish = instance.app, instance.last_good
        overdue = time.monotonic() - self._beat - _SLACK - app.git.timeout
        if overdue < app.wait_timeout:
            return False
        targets = wish.desired.targets.values() if wish else ()
        return all(overdue > target.options.wait_timeout for target in targets)

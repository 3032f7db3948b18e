"""Sorts the changes that watches saw to one app's objects: most are our own, or a controller's."""

import time

from reconciler.daemon.fights import Fights
from reconciler.daemon.watches import Watches
from reconciler.engine.instance import Instance
from reconciler.model.objects import Key
from reconciler.plan.fingerprint import same_marks


class Suspects:
    def __init__(self) -> None:
        self.fights = Fights()
        self._keys: set[Key] = set()

    def add(self, key: Key) -> None:
        self._keys.add(key)

    def next_look(self) -> float | None:
        return min(map(self.fights.not_before, self._keys), default=None)

    def call_for_repair(self, instance: Instance, watches: Watches) -> bool:
        """Forgets all but those whose repair a fight has put off."""
        now = time.monotonic()
        drifted = {key for key in self._keys if has_drifted(key, instance, watches)}
        self._keys = {key for key in drifted if self.fights.not_before(key) > now}
        return bool(drifted - self._keys)


def has_drifted(key: Key, instance: Instance, watches: Watches) -> bool:
    """Any edit that a pass would undo moves a field away from our manager or to kubectl's."""
    member, wish = instance.members.get(key), instance.last_good
    # With no digest, its write is yet to come or has failed, and a pass is due for that.
    if member is None or wish is None or not member.digest:
        return False
    target = wish.desired.targets.get(key)
    if target is None or target.manifest.hook:
        return False
    seen = watches.get(key)
    return seen is None or not same_marks(member, seen, target.body)

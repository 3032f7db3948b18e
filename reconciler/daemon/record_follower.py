"""Keeps one app's record current. Another replica, a one-shot sync or an operator may write it."""

import time

from reconciler.engine.instance import Instance
from reconciler.model.errors import ReconcilerError


class RecordFollower:
    def __init__(self) -> None:
        self.moved = False
        # Another writer may have had a newer commit than any fetch of ours from before this
        # moment. Going by such a fetch would undo that commit, and prune what it brought.
        self.doubt_before = time.monotonic()

    def lost_track(self) -> None:
        self.doubt_before = time.monotonic()

    async def catch_up(self, instance: Instance) -> bool:
        """Whether someone else may have written since the last call."""
        moved, self.moved = self.moved, False
        try:
            await instance.loaded()
            if not moved or await instance.store.is_current():
                return False
            before = instance.store.record
            instance.expire()
            await instance.loaded()
            if instance.store.record != before:
                self.lost_track()
        except ReconcilerError:  # The pass reads it again, and reports that.
            instance.expire()
            self.lost_track()
        return moved

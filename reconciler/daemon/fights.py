"""Notices when something keeps undoing our repairs, and slows our side of the fight."""

from collections.abc import Iterable
from dataclasses import dataclass

from reconciler.model.errors import Problem
from reconciler.model.objects import Key
from reconciler.model.results import Change
from reconciler.plan.managers import is_kubectl

# Rounds in a row before it is called a fight. A person trying things out gets more than a program.
_ROUNDS = 4
_ROUNDS_BY_HAND = 25
# Drift that comes back later than this after a repair starts the count again.
_QUIET = 30
_LONGEST_DELAY = 300


@dataclass(frozen=True, slots=True)
class _Bout:
    rounds: int
    repaired_at: float
    rival: str

    @property
    def delay(self) -> float:
        by_hand = not self.rival or is_kubectl({"manager": self.rival})
        beyond = self.rounds - (_ROUNDS_BY_HAND if by_hand else _ROUNDS)
        return 0 if beyond < 0 else min(2 ** min(beyond + 1, 10), _LONGEST_DELAY)


class Fights:
    def __init__(self) -> None:
        self._bouts: dict[Key, _Bout] = {}

    def note(self, changes: Iterable[Change], now: float) -> None:
        """Takes the changes that a pass has made."""
        self._bouts = {
            key: bout
            for key, bout in self._bouts.items()
            if now < bout.repaired_at + bout.delay + _QUIET
        }
        for change in changes:
            before = self._bouts.pop(change.key, None)
            if change.drift:
                rival = change.drifted_by[0] if change.drifted_by else ""
                self._bouts[change.key] = _Bout(before.rounds + 1 if before else 1, now, rival)

    def not_before(self, key: Key) -> float:
        bout = self._bouts.get(key)
        return bout.repaired_at + bout.delay if bout else 0

    def problems(self) -> list[Problem]:
        return [
            Problem(
                f"is fought over with {bout.rival or 'another writer'}, so repairs slow down",
                key=key,
                remedy="Take the field out of Git, or list it in reconciler.dev/ignore.",
            )
            for key, bout in self._bouts.items()
            if bout.delay
        ]

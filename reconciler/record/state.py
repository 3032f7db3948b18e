"""What the cluster remembers for one app. Passes write the Record; operators write the Orders."""

import time
from dataclasses import dataclass, field

from reconciler.model.digests import digest
from reconciler.model.objects import FieldPath, Key

HISTORY_LENGTH = 50
# Among a member's secret paths: nobody knows which of its live values are secret.
ANYWHERE: FieldPath = ()


@dataclass(frozen=True, slots=True)
class Member:
    api_version: str
    # Empty from just before a create until just after it.
    uid: str = ""
    # Of the desired content when the object was last found in sync. Empty forces a check.
    digest: str = ""
    # The live object at that moment; see plan/fingerprint.py.
    version: str = ""
    marks: str = ""
    content: str = ""
    # Written, and not yet seen healthy.
    pending: bool = False
    # Someone else's object that the app only patches. It carries no mark and is never pruned.
    borrowed: bool = False
    wave: int = 0
    secret_paths: tuple[FieldPath, ...] = ()


@dataclass(frozen=True, slots=True)
class Source:
    """Where an app's objects come from and go to. After a change here, no prune is routine."""

    repo: str = ""
    paths: tuple[str, ...] = ()
    namespace: str = ""


@dataclass(frozen=True, slots=True)
class Hold:
    key: Key
    # What an approval covers: this very object, or for a write, this very content.
    subject: str
    action: str
    reason: str
    # Stays held on later passes, also when the rule that held it no longer fires.
    lasting: bool = True

    @property
    def token(self) -> str:
        return digest([self.action, self.key, self.subject])


@dataclass(frozen=True, slots=True)
class Release:
    """A chart's last render, and those of its hooks that have yet to succeed."""

    digest: str
    due: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Entry:
    """One pass that changed something or ended differently from the one before."""

    time: float
    revision: str
    outcome: str
    author: str = ""
    subject: str = ""
    counts: dict[str, int] = field(default_factory=dict)
    changes: tuple[str, ...] = ()
    errors: tuple[str, ...] = ()
    seconds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Record:
    app: str
    source: Source = Source()
    ref: str = ""
    # The last revision that rendered and passed rehearsal, healthy or not.
    revision: str = ""
    health: str = ""
    members: dict[Key, Member] = field(default_factory=dict)
    # Files that held objects. One that suddenly holds none is broken, and is not to be skipped.
    files: tuple[str, ...] = ()
    held: tuple[Hold, ...] = ()
    releases: dict[str, Release] = field(default_factory=dict)
    history: tuple[Entry, ...] = ()
    # The child apps at every depth, each with the name of its parent.
    children: dict[str, str] = field(default_factory=dict)

    @property
    def outcome(self) -> str:
        return self.history[-1].outcome if self.history else ""


@dataclass(frozen=True, slots=True)
class Pause:
    reason: str = ""
    until: float | None = None

    @property
    def active(self) -> bool:
        return self.until is None or time.time() < self.until


@dataclass(frozen=True, slots=True)
class Orders:
    approved: tuple[str, ...] = ()  # Tokens of holds.
    pause: Pause | None = None
    pin: str = ""  # The commit of a rollback.


def approval_id(holds: tuple[Hold, ...]) -> str:
    return digest(sorted(hold.token for hold in holds), 5) if holds else ""

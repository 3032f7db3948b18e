"""What a pass found and did, as data. Reports, logs, history and exit codes all derive from it."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from reconciler.model.errors import Problem
from reconciler.model.health import Health, Verdict
from reconciler.model.objects import FieldPath, Key, Origin


class Action(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    RECREATE = "recreate"
    DELETE = "delete"
    HELD = "held"


class Outcome(StrEnum):
    OK = "ok"
    FAILED = "failed"
    HELD = "held"


class Edited(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    REMOVED = "removed"


@dataclass(frozen=True, slots=True)
class FieldChange:
    path: FieldPath
    how: Edited
    before: Any = None
    after: Any = None


@dataclass(frozen=True, slots=True)
class Change:
    """One object's change, with every secret value already hidden."""

    action: Action
    key: Key
    api_version: str
    origin: Origin | None = None
    fields: tuple[FieldChange, ...] = ()
    reason: str = ""
    # For a repair of drift: the field managers that touched the object, the latest first.
    drifted_by: tuple[str, ...] = ()
    drift: bool = False
    # For a held change: what an approval would let happen.
    held_action: Action | None = None


@dataclass(frozen=True, slots=True)
class Waited:
    key: Key
    verdict: Verdict
    seconds: float


@dataclass(frozen=True, slots=True)
class Result:
    """One pass over one app in one cluster. Outside a dry run, `changes` are those carried out."""

    app: str
    cluster: str = ""
    revision: str = ""
    dry_run: bool = False
    changes: tuple[Change, ...] = ()
    # Drift that was found and, with self_heal off, left as it is.
    unrepaired: tuple[Change, ...] = ()
    unchanged: int = 0
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    notes: tuple[Problem, ...] = ()
    skipped_files: tuple[str, ...] = ()
    waits: tuple[Waited, ...] = ()
    # None while nobody has looked, as after a pass that does not wait.
    health: Health | None = None
    # Names exactly the held changes, for `approve --id`.
    approval_id: str = ""
    # A wait was cut short for a newer pass, which finishes the job.
    superseded: bool = False
    seconds: dict[str, float] = field(default_factory=dict)

    @property
    def held(self) -> list[Change]:
        return [change for change in self.changes if change.action is Action.HELD]

    @property
    def made(self) -> list[Change]:
        """The changes that reached the cluster."""
        return [] if self.dry_run else [c for c in self.changes if c.action is not Action.HELD]

    @property
    def outcome(self) -> Outcome:
        if self.errors:
            return Outcome.FAILED
        return Outcome.HELD if self.held else Outcome.OK

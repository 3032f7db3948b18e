"""A plan, as data: what to write, wait for and delete, in order. Secrets are not hidden yet."""

from dataclasses import dataclass, field
from enum import Enum, auto

from reconciler.kube.discovery import Resource
from reconciler.kube.reads import Scope
from reconciler.kube.writes import Write
from reconciler.model.errors import Problem
from reconciler.model.objects import Key, Obj, Origin
from reconciler.model.options import Options
from reconciler.model.results import Action, FieldChange
from reconciler.plan.diff import any_item
from reconciler.plan.fingerprint import content_digest, marks_digest, see
from reconciler.plan.order import Rank
from reconciler.plan.targets import Target
from reconciler.record.state import Hold, Member, Release


class Claim(Enum):
    """On what ground we write to an object."""

    OWN = auto()
    ADOPT = auto()
    BORROW = auto()


@dataclass(frozen=True, slots=True)
class Step:
    """A create, update or recreate."""

    action: Action
    target: Target
    rank: Rank
    writes: tuple[Write, ...] = ()
    claim: Claim = Claim.OWN
    live: Obj | None = None
    fields: tuple[FieldChange, ...] = ()
    warnings: tuple[str, ...] = ()
    reason: str = ""
    # Git has not changed: the cluster has. Its failure stops nothing else.
    repair: bool = False
    # Could not be rehearsed yet. It is, once the steps of this rank are done.
    after: Rank | None = None
    # For a hook: its entry in its release's list of due hooks.
    due: str = ""

    @property
    def key(self) -> Key:
        return self.target.key


@dataclass(frozen=True, slots=True)
class Removal:
    key: Key
    resource: Resource
    live: Obj
    rank: Rank
    options: Options
    reason: str = ""
    # Where Git asks for it to be absent. A prune has no origin.
    origin: Origin | None = None
    # Runs at its rank among the writes, not after them.
    early: bool = False

    @property
    def uid(self) -> str:
        return str(self.live["metadata"]["uid"])


@dataclass(frozen=True, slots=True)
class Precondition:
    """At least one object in the scope must exist before later stages start."""

    key: Key
    scope: Scope
    rank: Rank
    options: Options
    origin: Origin
    # It held when the plan was made, so only this pass's own writes give cause to look again.
    met: bool = False
    # In place of that: this object, which is being deleted, must be gone.
    leaving: Obj | None = None


@dataclass(slots=True)
class Plan:
    """Filled in by the planner, part by part; read-only afterwards."""

    targets: dict[Key, Target] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)
    removals: list[Removal] = field(default_factory=list)
    preconditions: list[Precondition] = field(default_factory=list)
    # Objects that leave the app and stay in the cluster.
    kept: list[Removal] = field(default_factory=list)
    # Members that have left Git and cannot be read now.
    unreadable: list[Key] = field(default_factory=list)
    # What waits for approval. `holds` also has the approved ones, until they are carried out.
    held: list[tuple[Step | Removal, Hold]] = field(default_factory=list)
    holds: list[Hold] = field(default_factory=list)
    # Drift that is only reported.
    unrepaired: list[Step] = field(default_factory=list)
    # The app's namespace, when it has to be created.
    new_namespace: str = ""
    # The members and releases as they stand before any write.
    members: dict[Key, Member] = field(default_factory=dict)
    releases: dict[str, Release] = field(default_factory=dict)
    unchanged: int = 0
    # Rejections stop the revision. Failures, of repairs, stop only the prune.
    rejections: list[Problem] = field(default_factory=list)
    failures: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    # Every live object that was read whole, so that the secrets in them can be hidden.
    read: dict[Key, Obj] = field(default_factory=dict)


def member_for(target: Target, live: Obj, claim: Claim, *, pending: bool) -> Member:
    """The record's entry for an object that is in sync as it stands."""
    seen = see(live)
    return Member(
        target.resource.api_version,
        seen.uid,
        target.digest,
        seen.version,
        marks_digest(seen, target.body),
        content_digest(live),
        pending,
        claim is Claim.BORROW,
        target.options.wave,
        secret_patterns(target),
    )


def secret_patterns(target: Target) -> tuple[tuple[str | int, ...], ...]:
    paths = target.manifest.secret_paths
    return tuple(dict.fromkeys(any_item(target.body, path) for path in paths))

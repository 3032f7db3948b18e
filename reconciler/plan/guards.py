"""The rules that hold a deletion until someone approves it. Each gives its reason, or nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from reconciler.kube.discovery import is_built_in
from reconciler.model.objects import Key, Obj
from reconciler.plan.dependants import PRECIOUS, Dependants
from reconciler.plan.other_tools import confirm_mark, keep_mark
from reconciler.record.state import Source

MASS_DELETION = 10


@dataclass(frozen=True, slots=True)
class Deletion:
    key: Key
    live: Obj
    # It has left Git, as opposed to being declared absent or being recreated.
    prune: bool
    recreate: bool = False
    # For a recreate, the keys of a Secret that the new one would lack.
    lost_keys: tuple[str, ...] = ()


@dataclass(frozen=True)
class Facts:
    """What the guards know of the pass as a whole."""

    deletions: int = 0
    members: int = 0
    empty_render: bool = False
    # Why it is empty: the app is a child whose definition has gone.
    undefined: bool = False
    record_lost: bool = False
    source_before: Source | None = None
    source: Source = field(default_factory=Source)
    dependants: Dependants = field(default_factory=Dependants)
    # For a Service that must go before its successor can come, that successor.
    blocking: Mapping[Key, Key] = field(default_factory=dict)
    broken_siblings: tuple[str, ...] = ()


def precious_kind(deletion: Deletion, facts: Facts) -> str:
    loss = PRECIOUS.get(deletion.key.group_kind)
    return f"deleting a {deletion.key.kind} destroys {loss}" if loss else ""


def owns_precious(deletion: Deletion, facts: Facts) -> str:
    below = facts.dependants.below.get(deletion.live["metadata"]["uid"])
    return f"it owns {below}, which would go with it" if below else ""


def marked_to_keep(deletion: Deletion, facts: Facts) -> str:
    mark = "" if deletion.recreate else keep_mark(deletion.live) or confirm_mark(deletion.live)
    return f"it is marked {mark}" if mark else ""


def loses_keys(deletion: Deletion, facts: Facts) -> str:
    keys = ", ".join(deletion.lost_keys)
    return f"it has keys that were added by hand, which would be lost: {keys}" if keys else ""


def empty_render(deletion: Deletion, facts: Facts) -> str:
    if not (deletion.prune and facts.empty_render):
        return ""
    if facts.undefined:
        return "the app's definition has left Git"
    return "the app now has no objects at all"


def mass_deletion(deletion: Deletion, facts: Facts) -> str:
    large = facts.deletions > MASS_DELETION and 2 * facts.deletions > facts.members
    if large and not deletion.recreate:
        return f"{facts.deletions} objects would go at once, and the app has {facts.members}"
    return ""


def source_changed(deletion: Deletion, facts: Facts) -> str:
    before, now = facts.source_before, facts.source
    if not deletion.prune or before is None or before == now:
        return ""
    changed = "repo" if before.repo != now.repo else "path" if before.paths != now.paths else ""
    return f"the app's {changed or 'namespace'} has changed"


def record_lost(deletion: Deletion, facts: Facts) -> str:
    return "the app's record was lost and rebuilt" if deletion.prune and facts.record_lost else ""


def blocks_successor(deletion: Deletion, facts: Facts) -> str:
    successor = facts.blocking.get(deletion.key)
    return f"it must go before {successor} can take its port or address" if successor else ""


def may_own_precious(deletion: Deletion, facts: Facts) -> str:
    """Operators hang data on their custom resources, so those are not deleted unseen."""
    if facts.dependants.unknown and not is_built_in(deletion.key.group):
        return f"it may own data, and {', '.join(sorted(facts.dependants.unknown))} cannot be read"
    return ""


def may_have_moved(deletion: Deletion, facts: Facts) -> str:
    if deletion.prune and facts.broken_siblings:
        return f"it may have moved to app {facts.broken_siblings[0]}, which does not render"
    return ""


Guard = Callable[[Deletion, Facts], str]

# Once one of these has fired, only an approval, or the object's return to Git, lifts the hold.
LASTING: tuple[Guard, ...] = (
    empty_render,
    source_changed,
    record_lost,
    mass_deletion,
)
# These are judged afresh on each pass.
CURRENT: tuple[Guard, ...] = (
    precious_kind,
    owns_precious,
    marked_to_keep,
    loses_keys,
    blocks_successor,
    may_own_precious,
    may_have_moved,
)

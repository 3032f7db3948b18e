"""Moves fields into our `managedFields` entry, so that the next apply can remove them.

Server-side apply removes only what we alone own. Adoption, the repair of a hand-added field and a
change of strategy each need more than that.
"""

from dataclasses import dataclass, field

from reconciler.kube.writes import MANAGER, Verb, Write
from reconciler.model.fields import dig
from reconciler.model.objects import SECRET, Key, Obj
from reconciler.plan.managers import (
    Field,
    as_tree,
    entries_of,
    fields_of,
    is_kubectl,
    is_ours,
    locate,
    owned,
    unnamed,
    with_parents,
)
from reconciler.plan.other_tools import OWNER_FIELDS, TOOL_MANAGERS

REPLICAS_FIELD: Field = ("f:spec", "f:replicas")
_KUBECTL_APPLY = ("kubectl-client-side-apply", "kubectl-last-applied")
_POLICED = ("f:spec", "f:data", "f:binaryData")
_RESTART_STAMPS = ("f:kubectl.kubernetes.io/restartedAt", "f:openshift.openshift.io/restartedAt")
_ROLLING_UPDATE: Field = ("f:spec", "f:strategy", "f:rollingUpdate")


@dataclass(frozen=True, slots=True)
class Handover:
    """`write` comes before the apply, which then also removes the fields in `drop`."""

    write: Write | None = None
    drop: set[Field] = field(default_factory=set)


def hand_over(live: Obj, desired: Obj, *, adopting: bool, removing: bool = True) -> Handover:
    """Without `removing`, only ownership moves, and no field that Git does not name."""
    entries = entries_of(live)
    version = desired["apiVersion"]
    leaving = _Leaving(live, desired, adopting, removing)
    # An entry of another API version may spell its fields differently, and is left whole.
    given = [leaving.of(e) if e.get("apiVersion") == version else set() for e in entries]
    taken = set[Field]().union(*given, stale_defaults(live, desired))
    if not taken and not (adopting and any(map(_is_predecessor, entries))):
        return Handover()
    ours = next((entry for entry in entries if _is_our_apply(entry)), {})
    rest = [
        _remainder(entry, fields, adopting)
        for entry, fields in zip(entries, given, strict=True)
        if entry is not ours
    ]
    tree = as_tree(fields_of(ours) | taken)
    applied = {"manager": MANAGER, "operation": "Apply", "apiVersion": version, **ours}
    rewritten = [*rest, {**applied, "fieldsType": "FieldsV1", "fieldsV1": tree}]
    held_by_others = with_parents(field for entry in rest for field in fields_of(entry))
    operations = [
        {
            "op": "add",
            "path": "/metadata/managedFields",
            "value": [e for e in rewritten if e["fieldsV1"]],
        },
        version_guard(live),
    ]
    return Handover(Write(Verb.JSON_PATCH, operations), unnamed(taken, desired) - held_by_others)


def version_guard(live: Obj) -> Obj:
    """A JSON patch operation that makes the patch conflict if the object has changed."""
    version = live["metadata"]["resourceVersion"]
    return {"op": "replace", "path": "/metadata/resourceVersion", "value": version}


@dataclass(frozen=True)
class _Leaving:
    """Which fields each entry gives up to ours."""

    live: Obj
    desired: Obj
    adopting: bool
    removing: bool

    def of(self, entry: Obj) -> set[Field]:
        if entry.get("subresource") or _is_our_apply(entry):
            return set()
        if is_ours(entry):
            return fields_of(entry)
        if self.adopting:
            return self._on_adoption(entry)
        return self._added_by_hand(entry) if self.removing and is_kubectl(entry) else set()

    def _on_adoption(self, entry: Obj) -> set[Field]:
        fields = fields_of(entry)
        if not _is_predecessor(entry):
            return fields & OWNER_FIELDS
        extra = unnamed(fields, self.desired) - OWNER_FIELDS
        if self.removing and _is_kubectl_apply(entry):
            extra = with_parents(filter(self._must_stay, extra))
        return fields - extra

    def _added_by_hand(self, entry: Obj) -> set[Field]:
        policed = {field for field in fields_of(entry) if field[0] in _POLICED}
        extra = unnamed(policed, self.desired)
        controllers = owned(self.live, lambda other: not is_ours(other) and not is_kubectl(other))
        return extra - with_parents([*filter(self._must_stay, extra), *controllers])

    def _must_stay(self, field: Field) -> bool:
        return must_stay(self.live, field)


def must_stay(live: Obj, field: Field) -> bool:
    """What a person may add without its being drift."""
    secret_key = field[0] == "f:data" and Key.of(live).group_kind == SECRET
    return secret_key or field == REPLICAS_FIELD or field[-1] in _RESTART_STAMPS


def hand_added_keys(live: Obj, desired: Obj, *, also_before_adoption: bool = False) -> list[str]:
    """A Secret's keys that a person added. They may exist nowhere else, so they stay."""
    if Key.of(live).group_kind != SECRET:
        return []
    by_hand = owned(live, is_kubectl)
    if also_before_adoption:
        by_hand |= owned(live, lambda entry: entry.get("manager", "").startswith("before-"))
    added = unnamed(by_hand, desired)
    return sorted(field[1][2:] for field in added if field[0] == "f:data" and len(field) == 2)


def stale_defaults(live: Obj, desired: Obj) -> set[Field]:
    """The server's own `rollingUpdate` default makes it refuse a switch to `Recreate`."""
    switching = dig(desired, "spec", "strategy", "type") == "Recreate"
    if not switching or Key.of(live).group != "apps" or not locate(live, _ROLLING_UPDATE):
        return set()
    parts = ((), ("f:maxSurge",), ("f:maxUnavailable",))
    return unnamed(((*_ROLLING_UPDATE, *part) for part in parts), desired)


def _is_our_apply(entry: Obj) -> bool:
    return is_ours(entry) and entry.get("operation") == "Apply"


def _is_kubectl_apply(entry: Obj) -> bool:
    server_side = is_kubectl(entry) and entry.get("operation") == "Apply"
    return server_side or entry.get("manager") in _KUBECTL_APPLY


def _is_predecessor(entry: Obj) -> bool:
    return is_kubectl(entry) or entry.get("manager") in TOOL_MANAGERS


def _remainder(entry: Obj, given: set[Field], adopting: bool) -> Obj:
    """What was there before adoption gets a new manager name, so it never counts as drift."""
    renamed = adopting and _is_predecessor(entry)
    manager = f"before-{entry['manager']}" if renamed else entry.get("manager")
    return {**entry, "manager": manager, "fieldsV1": as_tree(fields_of(entry) - given)}

"""Which app a host belongs to, and which of its values are secret.

All of it is read from the apps' summaries. Those are in the file too, so it still holds in a new
process that cannot read the records.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from reconciler.inventory.items import ROUTE_FIELDS, SERVICE_FIELDS, Item
from reconciler.model.objects import SECRET, FieldPath, Key, Obj, group_of
from reconciler.record.state import Member, Record

_SPEC_FIELDS = {"Service": SERVICE_FIELDS, "Route": ROUTE_FIELDS}
# A secret value as large as one of these may hold labels, annotations and images.
_BRANCHES = ("metadata", "spec", "template", "jobTemplate")


def summarise(record: Record, cluster: str) -> Obj:
    return {
        "name": record.app,
        "cluster": cluster,
        "revision": record.revision,
        "health": str(record.health),
        "outcome": str(record.outcome),
        "objects": [_object(key, record.members[key]) for key in sorted(record.members)],
    }


def _object(key: Key, member: Member) -> Obj:
    hidden = sorted({name for path in member.secret_paths for name in _variables(key, path)})
    return {
        "apiVersion": member.api_version,
        "kind": key.kind,
        "namespace": key.namespace,
        "name": key.name,
        **({"borrowed": True} if member.borrowed else {}),
        **({"hidden": hidden} if hidden else {}),
    }


def _variables(key: Key, path: FieldPath) -> Iterator[str]:
    """The variables that a field can end up in: `host`, `labels`, or one entry, `labels.KEY`."""
    if key.group_kind in (SECRET, ("", "ConfigMap")):
        return
    # A list's item is an index, `name=NAME` or `*`, none of which can be a label's key.
    steps = [step for step in path if isinstance(step, str) and step != "*" and "=" not in step]
    for index, step in enumerate(steps):
        for variable in ("labels", "annotations"):
            if step.lower().endswith(variable):
                yield ".".join([variable, *steps[index + 1 : index + 2]])
                return
    if not steps or steps[-1] in _BRANCHES:
        yield from ("labels", "annotations", "container_image")
    elif steps[-1] == "containers" or "image" in steps:
        yield "container_image"
    for field, variable in _SPEC_FIELDS.get(key.kind, {}).items():
        if all(step == wanted for step, wanted in zip(steps, ("spec", field), strict=False)):
            yield variable
            yield from {"load_balancer_ip": ["load_balancer"]}.get(variable, ())


def member_keys(apps: Sequence[Obj]) -> frozenset[Key]:
    return frozenset(_key(entry) for app in apps for entry in app["objects"])


def _key(entry: Obj) -> Key:
    return Key(group_of(entry["apiVersion"]), entry["kind"], entry["namespace"], entry["name"])


@dataclass(frozen=True, slots=True)
class Claim:
    apps: frozenset[str] = frozenset()
    hidden: frozenset[str] = frozenset()

    def __or__(self, other: "Claim") -> "Claim":
        return Claim(self.apps | other.apps, self.hidden | other.hidden)


_NOBODY = Claim()


class Claims:
    """Follows owner references from a host up to the apps' members."""

    def __init__(self, apps: Sequence[Obj], known: dict[Key, Item]) -> None:
        self._known = known
        self._members: dict[Key, Claim] = {}
        self._hidden_in: dict[str, frozenset[str]] = {}
        self._of_owner: dict[Key, Claim] = {}
        for app in apps:
            # Labels and annotations get copied between an app's objects; other fields do not.
            copied = {
                name
                for entry in app["objects"]
                for name in entry.get("hidden", ())
                if name.startswith(("labels.", "annotations."))
            }
            for entry in app["objects"]:
                key, hidden = _key(entry), frozenset([*copied, *entry.get("hidden", ())])
                claim = Claim(frozenset([] if entry.get("borrowed") else [app["name"]]), hidden)
                self._members[key] = self._members.get(key, _NOBODY) | claim
                self._hidden_in[key.namespace] = hidden.union(
                    self._hidden_in.get(key.namespace, ())
                )

    def of(self, key: Key) -> Claim:
        if not self._members:
            return _NOBODY
        for candidate in (key, key._replace(namespace="")):
            if candidate in self._members:
                return self._members[candidate]
        item = self._known.get(key) or self._known.get(key._replace(namespace=""))
        if item is None:
            # An owner that is forbidden, deleted or not seen yet may be any app's.
            return Claim(hidden=self._hidden_in.get(key.namespace, frozenset()))
        claim = _NOBODY
        for owner in item.owners:
            if owner not in self._of_owner:
                self._of_owner[owner] = _NOBODY  # References can form a circle.
                self._of_owner[owner] = self.of(owner)
            claim |= self._of_owner[owner]
        return claim

"""Turns a plan's steps into the changes that people see."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from reconciler.model.objects import Obj
from reconciler.model.options import APP_LABEL, OWNER_ANNOTATION
from reconciler.model.results import Action, Change, FieldChange
from reconciler.plan.diff import differences
from reconciler.plan.managers import entries_of, is_ours
from reconciler.plan.steps import Claim, Plan, Removal, Step, secret_patterns
from reconciler.record.state import ANYWHERE, Hold, Record
from reconciler.report.secrets import Concealer

_MARKS = {("metadata", "labels", APP_LABEL), ("metadata", "annotations", OWNER_ANNOTATION)}


def teach(concealer: Concealer, plan: Plan, record: Record | None) -> None:
    """Both sides of every object that may hold a secret, and where the record says one was."""
    for key, target in plan.targets.items():
        if key.kind == "Secret" or target.manifest.secret_paths:
            concealer.learn(key, target.body, secret_patterns(target))
    for key, live in plan.read.items():
        member = record.members.get(key) if record else None
        concealer.learn(key, live, set(member.secret_paths if member else ()) - {ANYWHERE})


@dataclass(frozen=True)
class Describer:
    concealer: Concealer
    record: Record | None
    # A plan shows what is in a new object. A sync only names it.
    with_new_content: bool

    def change(self, item: Step | Removal) -> Change:
        if isinstance(item, Removal):
            version = item.resource.api_version
            return Change(Action.DELETE, item.key, version, item.origin, reason=item.reason)
        member = self.record.members.get(item.key) if self.record else None
        # Ours, or another app's, and yet not in our record: any old value may have been secret.
        past_unknown = ANYWHERE in member.secret_paths if member else item.claim is Claim.OWN
        return Change(
            item.action,
            item.key,
            item.target.resource.api_version,
            item.target.manifest.origin,
            self.concealer.fields(item.key, self._fields(item), past_unknown=past_unknown),
            item.reason,
            _editors(item.live) if item.repair and item.live else (),
            item.repair,
        )

    def held(self, item: Step | Removal, hold: Hold) -> Change:
        change = self.change(item)
        return replace(change, action=Action.HELD, held_action=change.action, reason=hold.reason)

    def _fields(self, step: Step) -> Iterable[FieldChange]:
        if step.action is not Action.CREATE:
            return [f for f in step.fields if f.path not in _MARKS or step.repair]
        if not self.with_new_content:
            return ()
        body = step.target.body
        named = {
            name: body["metadata"][name] for name in body["metadata"].keys() & {"name", "namespace"}
        }
        return differences(
            {"apiVersion": body["apiVersion"], "kind": body["kind"], "metadata": named}, body
        )


def _editors(live: Obj) -> tuple[str, ...]:
    """Who has written since we did. Removing a field leaves no trace, so this may be empty."""
    entries = [entry for entry in entries_of(live) if entry.get("subresource") != "status"]
    ours = max((entry.get("time", "") for entry in entries if is_ours(entry)), default="")
    others = [e for e in entries if not is_ours(e) and e.get("time", ours) >= ours]
    others.sort(key=lambda entry: entry.get("time", ""), reverse=True)
    names = (entry.get("manager", "") for entry in others)
    return tuple(dict.fromkeys(name for name in names if not name.startswith("before-")))

"""The changes from one render of an app to another, with the holds that need no cluster to see."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from reconciler.engine.against.sides import Sides
from reconciler.engine.against.wanted import Wanted, wanted_by
from reconciler.model.errors import Problem
from reconciler.model.objects import FieldPath, Key
from reconciler.model.options import State
from reconciler.model.results import Action, Change, Edited, FieldChange, Result
from reconciler.plan import guards
from reconciler.plan.diff import any_item, differences
from reconciler.plan.other_tools import keep_mark
from reconciler.render.selection import is_selection, parse_selection
from reconciler.report.secrets import Concealer

# The other guards need live objects or the app's record.
_GUARDS = (
    guards.precious_kind,
    guards.marked_to_keep,
    guards.may_have_moved,
    guards.empty_render,
    guards.mass_deletion,
)


@dataclass(frozen=True)
class Neighbours:
    """The compared apps of one cluster, between which objects may move."""

    # The app that has each object at the new revision.
    owners: Mapping[Key, str]
    broken: tuple[str, ...]


class Comparison:
    def __init__(self, sides: Sides) -> None:
        app = self.app = sides.app
        self.after = wanted_by(app, sides.after)
        self._before = wanted_by(app, sides.before)
        self._sides = sides
        self._concealer = Concealer(sides.before.secrets | sides.after.secrets)
        for key, wanted in (*self._before.items(), *self.after.items()):
            body, paths = wanted.manifest.body, wanted.manifest.secret_paths
            self._concealer.learn(key, body, [any_item(body, path) for path in paths])

    def result(self, cluster: str, neighbours: Neighbours) -> Result:
        written = [key for key, wanted in self.after.items() if wanted.is_written]
        writes = [change for key in written if (change := self._write(key))]
        left = [k for k, old in self._before.items() if old.is_member and k not in self.after]
        spared = {key: reason for key in left if (reason := self._why_spared(key, neighbours))}
        doomed = [*self._newly_absent(), *(key for key in left if key not in spared)]
        changes = [*writes, *self._deletions(doomed, neighbours)]
        if self.app.approval == "manual":
            changes = [_held(c, "the app has approval: manual") for c in changes]
        return Result(
            self.app.name,
            cluster,
            self._sides.revision,
            dry_run=True,
            changes=tuple(changes),
            unchanged=len(written) - len(writes),
            warnings=tuple(map(self._concealer.problem, self._warnings(writes))),
            notes=tuple(Problem(reason, key=key) for key, reason in spared.items()),
            skipped_files=self._sides.after.skipped,
        )

    def _write(self, key: Key) -> Change | None:
        old, new = self._before.get(key), self.after[key]
        if old is None or old.options.state is State.ABSENT:
            action = Action.CREATE
            identity = {name: new.body.get(name) for name in ("apiVersion", "kind")}
            fields = list(differences({**identity, "metadata": {"name": key.name}}, new.body))
        else:
            action, fields = Action.UPDATE, _edits(old, new)
            if not fields:
                return None
        reason = "a chart's hook" if new.manifest.hook else ""
        return replace(
            _change(action, key, new, reason), fields=self._concealer.fields(key, fields)
        )

    def _newly_absent(self) -> Iterator[Key]:
        for key, new in self.after.items():
            old = self._before.get(key)
            was_absent = old is not None and old.options.state is State.ABSENT
            if new.options.state is State.ABSENT and not was_absent:
                yield key

    def _why_spared(self, key: Key, neighbours: Neighbours) -> str:
        old = self._before[key]
        if successor := neighbours.owners.get(key):
            return f"is moving to app {successor}"
        pruned = old.options.prune and not self._sides.kept
        mark = keep_mark(old.body) or ("" if pruned else "prune: false")
        return f"has left Git and is kept ({mark})" if mark else ""

    def _deletions(self, doomed: list[Key], neighbours: Neighbours) -> Iterator[Change]:
        facts = guards.Facts(
            deletions=len(doomed),
            members=sum(old.is_member for old in self._before.values()),
            empty_render=not self.after,
            broken_siblings=neighbours.broken,
        )
        for key in doomed:
            pruned = key not in self.after
            last = self._before.get(key) or self.after[key]
            deletion = guards.Deletion(key, last.body, prune=pruned)
            change = _change(Action.DELETE, key, self.after.get(key, last))
            reasons = "; ".join(filter(None, (guard(deletion, facts) for guard in _GUARDS)))
            yield _held(change, reasons) if reasons else change

    def _warnings(self, writes: list[Change]) -> Iterator[Problem]:
        yield from self._sides.after.warnings
        for change in writes:
            manifest = self.after[change.key].manifest
            if is_selection(manifest.body) and parse_selection(manifest).state is State.ABSENT:
                message = "deletes the live objects that it selects; only a cluster can list them"
                yield Problem(message, manifest.origin, change.key)


def _change(action: Action, key: Key, wanted: Wanted, reason: str = "") -> Change:
    manifest = wanted.manifest
    return Change(action, key, manifest.body.get("apiVersion", ""), manifest.origin, reason=reason)


def _held(change: Change, reason: str) -> Change:
    if change.action is Action.HELD:
        return change
    return replace(change, action=Action.HELD, held_action=change.action, reason=reason)


def _edits(old: Wanted, new: Wanted) -> list[FieldChange]:
    """Without those that a sync leaves at their live value: random and ignored fields."""
    if new.options.state is State.ONCE:
        return []
    kept = [any_item(new.body, p) for p in (*new.manifest.volatile_paths, *new.options.ignore)]
    return [
        field
        for field in differences(old.body, new.body)
        if field.how is not Edited.CHANGED or not any(_is_under(field.path, p) for p in kept)
    ]


def _is_under(path: FieldPath, pattern: FieldPath) -> bool:
    steps = zip(pattern, path, strict=False)
    return len(path) >= len(pattern) and all(wanted in ("*", step) for wanted, step in steps)

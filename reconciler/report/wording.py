"""The phrases and diff lines that every format shares."""

import difflib
import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from reconciler.model.fields import format_path
from reconciler.model.objects import HIDDEN, FieldPath
from reconciler.model.results import Action, Change, Edited, FieldChange, Result

# In place of an app's name, when the run failed before there was one.
NOT_STARTED = "not started"
PAST = {
    Action.CREATE: "created",
    Action.UPDATE: "updated",
    Action.RECREATE: "recreated",
    Action.DELETE: "deleted",
    Action.HELD: "held",
}
_NAMED_ITEM = re.compile(r'\["(name=[^"]*)"\]')
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
# Comparing longer texts line by line can take quadratic time.
_LONGEST_COMPARED = 5000


def printable(text: str) -> str:
    """Text from a repo or a cluster must not be able to steer a terminal."""
    return _CONTROL.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def path_text(path: FieldPath) -> str:
    return _NAMED_ITEM.sub(r"[\1]", format_path(path))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def summary(result: Result) -> str:
    counts = Counter(change.action for change in result.changes)
    parts = [
        f"{counts[action]} to {action}"
        if result.dry_run and action is not Action.HELD
        else f"{counts[action]} {PAST[action]}"
        for action in Action
        if counts[action]
    ]
    if result.unchanged or not (parts or result.errors):
        parts.append(f"{result.unchanged} unchanged")
    if errors := len(result.errors):
        parts.append(counted(errors, "error"))
    return ", ".join(parts)


def verb(change: Change, dry_run: bool) -> str:
    if change.held_action:
        return f"held {change.held_action}"
    return change.action.value if dry_run else PAST[change.action]


def why(change: Change) -> str:
    if change.drift and not change.reason:
        if change.action is Action.CREATE:
            return "drift: it was deleted"
        return f"drift, by {', '.join(change.drifted_by)}" if change.drifted_by else "drift"
    return change.reason


def why_and_where(change: Change) -> str:
    return "; ".join(str(part) for part in (why(change), change.origin) if part)


def diff_lines(change: Change) -> Iterator[tuple[str, str]]:
    """Each line with its sign: `+`, `-`, `~` or a space."""
    for field in change.fields:
        yield from _field_lines(field)


def _field_lines(field: FieldChange) -> Iterator[tuple[str, str]]:
    path = path_text(field.path)
    if field.how is not Edited.CHANGED:
        sign, value = ("+", field.after) if field.how is Edited.ADDED else ("-", field.before)
        if _is_short(value):
            yield sign, f"{path}: {_inline(value)}"
        else:
            yield from ((sign, line) for line in (f"{path}:", *_block(value)))
    elif _is_short(field.before) and _is_short(field.after):
        yield "~", f"{path}: {_inline(field.before)} → {_inline(field.after)}"
    else:
        yield "~", f"{path}:"
        yield from _compared(_block(field.before), _block(field.after))


def _compared(before: list[str], after: list[str]) -> Iterator[tuple[str, str]]:
    if max(len(before), len(after)) > _LONGEST_COMPARED:
        yield from (("-", line) for line in before)
        yield from (("+", line) for line in after)
        return
    for line in list(difflib.unified_diff(before, after, n=2, lineterm=""))[3:]:
        yield (" ", "  …") if line.startswith("@@") else (line[0], line[1:])


def _is_short(value: Any) -> bool:
    if isinstance(value, dict | list):
        return not value
    return not isinstance(value, str) or "\n" not in value.rstrip("\n")


def _inline(value: Any) -> str:
    return HIDDEN if value == HIDDEN else json.dumps(value, ensure_ascii=False)


def _block(value: Any) -> list[str]:
    from reconciler.formats.yaml_writer import dump

    text = value if isinstance(value, str) else _inline(value) if _is_short(value) else dump(value)
    return [f"  {line}" for line in text.rstrip("\n").split("\n")]

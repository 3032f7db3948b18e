"""Changes as the API gives them: as in `plan -o json`, with lines of a diff in place of fields."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import Any

from reconciler.model.results import Change, Edited, FieldChange
from reconciler.report.as_json import change_json
from reconciler.report.wording import diff_lines, printable

_LINES = 400
_LINE_LENGTH = 2000
# Diffs are made on the loop that also runs the passes, so one answer holds only so many.
_DIFFS = 200


class Differ:
    """For one answer. Every change is named; past the limit, its `diff` is null."""

    def __init__(self) -> None:
        self._left = _DIFFS

    def json(self, change: Change) -> dict[str, Any]:
        shown = change_json(replace(change, fields=()))
        del shown["fields"]
        if change.fields and not self._left:
            return {**shown, "diff": None}
        self._left -= bool(change.fields)
        lines = diff_lines(replace(change, fields=tuple(_old_over_new(change.fields))))
        diff = [[sign, _clipped(text)] for sign, text in islice(lines, _LINES)]
        if rest := sum(1 for _ in lines):
            diff.append([" ", f"… {rest} more lines"])
        return {**shown, "diff": diff}


def _old_over_new(fields: Iterable[FieldChange]) -> Iterator[FieldChange]:
    """Where a terminal has `old → new`, a page has room for a line each."""
    for field in fields:
        sides = field.before, field.after
        long = any(isinstance(side, dict | list) or "\n" in str(side) for side in sides)
        if field.how is Edited.CHANGED and not long:
            yield replace(field, how=Edited.REMOVED)
            yield replace(field, how=Edited.ADDED)
        else:
            yield field


def _clipped(text: str) -> str:
    return printable(text[:_LINE_LENGTH]) + ("…" if len(text) > _LINE_LENGTH else "")

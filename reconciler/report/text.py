"""Results for a terminal. Colour is always there; click strips it where it is not wanted."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from click import style

from reconciler.model.errors import Problem
from reconciler.model.results import Action, Change, Result
from reconciler.report.wording import (
    NOT_STARTED,
    diff_lines,
    printable,
    summary,
    verb,
    why_and_where,
)

_LOOK = {
    Action.CREATE: ("+", "green"),
    Action.UPDATE: ("~", "yellow"),
    Action.RECREATE: ("±", "magenta"),
    Action.DELETE: ("-", "red"),
    Action.HELD: ("!", "magenta"),
}
_SIGN_COLOURS = {"+": "green", "-": "red", "~": "yellow", " ": None}
_VERDICT_COLUMNS = ("STATE", "HEALTH", "OUTCOME")
_VERDICT_COLOURS = {
    **dict.fromkeys(("ok", "synced", "healthy"), "green"),
    **dict.fromkeys(("progressing", "paused", "pinned", "orphaned"), "yellow"),
    **dict.fromkeys(("failed", "damaged", "degraded", "missing"), "red"),
    "held": "magenta",
}
_NEW_OBJECT_LINES = 30
_SKIPPED_SHOWN = 10


def results_text(results: Iterable[Result], *, verbose: bool = False) -> str:
    return "\n\n".join("\n".join(_result_lines(result, verbose)) for result in results)


def problem_line(level: str, problem: Problem) -> str:
    colour = {"error": "red", "warning": "yellow"}.get(level)
    return f"{style(f'{level}:', fg=colour, bold=True)} {printable(str(problem))}"


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [heading, *([printable(cell).replace("\n", " ") for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(_cell, row, heading, widths)).rstrip() for row in cells]
    return "\n".join([style(lines[0], bold=True), *lines[1:]])


def _cell(text: str, column: str, width: int) -> str:
    colour = column in _VERDICT_COLUMNS and _VERDICT_COLOURS.get(text)
    return (style(text, fg=colour) if colour else text) + " " * (width - len(text))


def _result_lines(result: Result, verbose: bool) -> Iterator[str]:
    for change in result.changes:
        yield from _change_lines(change, result.dry_run, verbose)
    if skipped := result.skipped_files:
        shown = skipped if verbose else skipped[:_SKIPPED_SHOWN]
        more = f" and {len(skipped) - len(shown)} more" if len(shown) < len(skipped) else ""
        yield problem_line("note", Problem(f"skipped, with no objects: {', '.join(shown)}{more}"))
    yield from (problem_line("note", note) for note in result.notes)
    yield from (problem_line("warning", warning) for warning in result.warnings)
    yield from (problem_line("error", error) for error in result.errors)
    if result.approval_id:
        after = "After a sync, approve" if result.dry_run else "Approve"
        yield f"{after} with: {style(approve_command(result), bold=True)}"
    yield _closing_line(result)


def approve_command(result: Result) -> str:
    return f"reconciler approve {result.app} --id {result.approval_id}"


def _closing_line(result: Result) -> str:
    title = style(result.app or NOT_STARTED, bold=True, fg=_VERDICT_COLOURS[result.outcome])
    revision = f" at {result.revision[:8]}" if result.revision else ""
    cluster = f" on {result.cluster}" if result.cluster else ""
    health = f"; {result.health}" if result.health else ""
    return f"{title}{revision}{cluster}: {summary(result)}{health}"


def _change_lines(change: Change, dry_run: bool, verbose: bool) -> Iterator[str]:
    sign, colour = _LOOK[change.action]
    heading = style(printable(f"{sign} {verb(change, dry_run)} {change.key}"), fg=colour, bold=True)
    details = why_and_where(change)
    yield f"{heading}  {style(printable(details), dim=True)}" if details else heading
    lines = diff_lines(change)
    limit = _NEW_OBJECT_LINES if change.action is Action.CREATE and not verbose else None
    for mark, line in islice(lines, limit):
        yield style(printable(f"    {mark} {line}"), fg=_SIGN_COLOURS[mark])
    if rest := sum(1 for _ in lines):
        yield style(f"      … {rest} more lines (-v shows them)", dim=True)

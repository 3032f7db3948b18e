"""Results as a pull-request comment that always fits.

Sections take their room in order of importance, so diffs go before any deletion does. Text from a
repo or a cluster appears only as code, where neither markup nor an @mention means anything.
"""

import html
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from reconciler.model.errors import Problem
from reconciler.model.results import Action, Change, Outcome, Result
from reconciler.report.text import approve_command
from reconciler.report.wording import (
    NOT_STARTED,
    counted,
    diff_lines,
    printable,
    summary,
    verb,
    why_and_where,
)

# GitHub's limit is in characters. Counting bytes holds however those are counted.
LIMIT = 65_536
# For headings and the lines that say what was left out.
_RESERVED = 1_500
# Enough for the first few apps, commands and errors, however many deletions there are.
_LEAST = 4_500
_LONGEST_LINE = 1_000
_LONGEST_DIFF = 200
_GRAVE = {Action.DELETE: "🔴", Action.RECREATE: "🟠", Action.HELD: "✋"}


def results_markdown(results: Iterable[Result]) -> str:
    ordered = sorted(results, key=lambda result: result.outcome is not Outcome.FAILED)
    if not ordered:
        return "The config has no apps."
    several = len(ordered) > 1
    entries = [
        _Entry(change, result, several, unrepaired=unrepaired)
        for result in ordered
        for unrepaired, listed in ((False, result.changes), (True, result.unrepaired))
        for change in listed
    ]
    grave = [entry.warning() for entry in entries if entry.grave]
    shown = [entry for entry in entries if entry.change.fields or not entry.grave]
    apps = _app_lines(ordered)
    errors = _problem_lines(((r, p) for r in ordered for p in r.errors), several)
    remarks = _problem_lines(((r, p) for r in ordered for p in (*r.warnings, *r.notes)), several)
    commands = [_approval_line(result) for result in ordered if result.approval_id]

    room = _Room(LIMIT - _RESERVED)
    grave = room.take(grave, leaving=sum(min(_LEAST, _size(*x)) for x in (errors, commands, apps)))
    errors = room.take(errors, leaving=sum(min(_LEAST, _size(*x)) for x in (commands, apps)))
    commands = room.take(commands, leaving=min(_LEAST, _size(*apps)))
    apps = room.take(apps)
    changes = room.take([entry.named() for entry in shown], leaving=min(_LEAST, _size(*remarks)))
    remarks = room.take(remarks)
    changes = _with_diffs(changes, shown, room)

    sections = [
        (_headline(ordered), apps),
        ("#### ❌ Errors", errors),
        ("#### Deletions, recreations and holds", grave + commands),
        ("#### Changes", changes),
        ("#### Warnings and notes", remarks),
    ]
    return "\n\n".join("\n".join([title, "", *lines]) for title, lines in sections if lines)


class _Room:
    def __init__(self, size: int) -> None:
        self._left = size

    def spend(self, size: int, leaving: int = 0) -> bool:
        if fits := size <= self._left - leaving:
            self._left -= size
        return fits

    def take(self, lines: list[str], leaving: int = 0) -> list[str]:
        """The first lines that fit, and a count of the rest."""
        for index, line in enumerate(lines):
            if not self.spend(_size(line), leaving):
                return [*lines[:index], f"\n… and {len(lines) - index:,} more that do not fit.\n"]
        return lines


class _Entry:
    """One object's change, in its three lengths."""

    def __init__(self, change: Change, result: Result, name_app: bool, *, unrepaired: bool) -> None:
        self.change = change
        self.grave = change.action in _GRAVE and not unrepaired
        self._verb = "not repaired" if unrepaired else verb(change, result.dry_run)
        self._app = _app_name(result) if name_app else ""
        self._why = why_and_where(change)

    def warning(self) -> str:
        line = f"- {_GRAVE[self.change.action]} **{self._verb}** {_code(str(self.change.key))}"
        line += f" in {_code(self._app)}" if self._app else ""
        return f"{line}: {_code(self._why)}" if self._why else line

    def named(self) -> str:
        return f"<div>{self._title()}</div>"

    def folded(self) -> str:
        lines = diff_lines(self.change)
        # Highlighters know `!` as a changed line.
        body = [
            f"{sign.replace('~', '!')} {_line(text)}" for sign, text in islice(lines, _LONGEST_DIFF)
        ]
        if rest := sum(1 for _ in lines):
            body.append(f"  … {rest:,} more lines")
        fence = _ticks("\n".join(body), 3)
        title = f"{self._title()} · {_html_code(self._why)}" if self._why else self._title()
        opening = f"<details><summary>{title}</summary>"
        return "\n".join([opening, "", f"{fence}diff", *body, fence, "", "</details>"])

    def _title(self) -> str:
        app = f" in {_html_code(self._app)}" if self._app else ""
        return f"<b>{self._verb}</b> {_html_code(str(self.change.key))}{app}"


def _with_diffs(lines: list[str], entries: list[_Entry], room: _Room) -> list[str]:
    """What a new object holds is in the pull request anyway, so its diff is the first to go."""
    lines = list(lines)
    wanted = [
        (index, entry)
        for index, (line, entry) in enumerate(zip(lines, entries, strict=False))
        if entry.change.fields and line == entry.named()
    ]
    dropped = 0
    for index, entry in sorted(wanted, key=lambda pair: pair[1].change.action is Action.CREATE):
        folded = entry.folded()
        if room.spend(_size(folded) - _size(lines[index])):
            lines[index] = folded
        else:
            dropped += 1
    if dropped:
        lines.append(f"\nDiffs that do not fit: {dropped:,}. `-o text` shows them all.")
    return lines


def _headline(results: list[Result]) -> str:
    total = Result(
        "",
        dry_run=results[0].dry_run,
        changes=tuple(change for result in results for change in result.changes),
        errors=tuple(error for result in results for error in result.errors),
        unchanged=sum(result.unchanged for result in results),
    )
    return f"### {'Plan' if total.dry_run else 'Sync'}: {summary(total)}"


def _app_lines(results: list[Result]) -> list[str]:
    busy = [r for r in results if r.changes or r.unrepaired or r.errors or len(results) == 1]
    lines = [" ".join(_app_words(result)) for result in busy]
    if quiet := len(results) - len(busy):
        lines.append(f"- {counted(quiet, 'app')} with no changes")
    return lines


def _app_words(result: Result) -> Iterator[str]:
    yield f"- {_code(_app_name(result))}"
    if result.revision:
        yield f"at {_code(result.revision[:8])}"
    yield f"· {summary(result)}"
    if result.health:
        yield f"· {result.health}"


def _approval_line(result: Result) -> str:
    after = "After a sync, approve" if result.dry_run else "Approve"
    return f"- {after} with {_code(approve_command(result))}"


def _problem_lines(problems: Iterable[tuple[Result, Problem]], name_app: bool) -> list[str]:
    return [
        f"- {_code(f'{_app_name(result)}: {problem}' if name_app else str(problem))}"
        for result, problem in problems
    ]


def _app_name(result: Result) -> str:
    name = result.app or NOT_STARTED
    return f"{name} on {result.cluster}" if result.cluster else name


def _line(text: str) -> str:
    text = printable(text[: _LONGEST_LINE + 1]).replace("\n", " ")
    return f"{text[:_LONGEST_LINE]}…" if len(text) > _LONGEST_LINE else text


def _ticks(text: str, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])


def _code(text: str) -> str:
    text = _line(text)
    # Parsers stop looking for the end of a span that opens with very many backticks.
    text = re.sub("`{16}(?=`)", "\\g<0> ", text)
    ticks = _ticks(text, 1)
    return f"{ticks} {text} {ticks}" if "`" in text else f"`{text}`"


def _html_code(text: str) -> str:
    return f"<code>{html.escape(_line(text), quote=False)}</code>"


def _size(*lines: str) -> int:
    return sum(len(line.encode(errors="replace")) + 1 for line in lines)

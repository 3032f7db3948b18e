"""Turns results into changes of state, so that each is told once, however many passes see it."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from reconciler.daemon.observer import Observer
from reconciler.daemon.worker import Worker
from reconciler.model.objects import Key
from reconciler.model.results import Action, Change, Outcome, Result
from reconciler.record.state import approval_id
from reconciler.record.store import Store
from reconciler.report.text import approve_command
from reconciler.report.wording import path_text, printable, why
from reconciler.settings.placement import Slot
from reconciler.settings.schema import Topic

# The same writer changing the same fields again within this time is the same drift.
_SAME_DRIFT = 600
_FIELDS_SHOWN = 10


@dataclass(frozen=True)
class Announcement:
    topic: Topic
    result: Result
    headline: str
    # Each with the object that it is about, if any.
    lines: tuple[tuple[Key | None, str], ...]


@dataclass
class _Told:
    failing: bool = False
    holding: str = ""
    unrepaired: frozenset[tuple[Key, str]] = frozenset()
    repaired: dict[tuple[Key, str], float] = field(default_factory=dict)


class Announcer(Observer):
    def __init__(self, *hearers: Callable[[Worker, Announcement], None]) -> None:
        self._hearers = hearers
        self._told: dict[Slot, _Told] = {}

    def keep_only(self, slots: set[Slot]) -> None:
        self._told = {slot: told for slot, told in self._told.items() if slot in slots}

    def changed(self, worker: Worker) -> None:
        """Before its first pass here, an app's record says what has been told already."""
        if not worker.is_ours:
            self._told.pop(worker.slot, None)
        elif worker.busy and worker.slot not in self._told and worker.instance:
            self._told[worker.slot] = _recall(worker.instance.memory)

    def finished(self, worker: Worker, result: Result, before: Result | None) -> None:
        told = self._told.setdefault(worker.slot, _Told())
        # A pass that was cut short, or kept to an old revision, has not judged the newest one.
        judged = bool(result.errors) or not (result.superseded or worker.blocked_by)
        standing = (*_failure(told, result), *_hold(told, result)) if judged else ()
        for announcement in (*_drift(told, result), *standing):
            for hear in self._hearers:
                hear(worker, announcement)


def _recall(store: Store) -> _Told:
    if (record := store.record) is None:
        return _Told()
    endings = [entry.outcome for entry in record.history if entry.outcome in set(Outcome)]
    last = endings[-1] if endings else ""
    return _Told(last == Outcome.FAILED, approval_id(record.held) or _by_policy(last))


def _by_policy(outcome: str) -> str:
    return "a pause or a window" if outcome == Outcome.HELD else ""


def _failure(told: _Told, result: Result) -> Iterator[Announcement]:
    was, told.failing = told.failing, bool(result.errors)
    if told.failing and not was:
        lines = tuple((error.key, printable(str(error))) for error in result.errors)
        yield Announcement("failure", result, "failed", lines)
    elif was and not told.failing:
        yield Announcement("recovery", result, "recovered", ((None, "No error is left."),))


def _hold(told: _Told, result: Result) -> Iterator[Announcement]:
    holding = result.approval_id or _by_policy(result.outcome)
    if result.errors and not holding:
        return
    was, told.holding = told.holding, holding
    if holding and holding != was:
        lines: list[tuple[Key | None, str]] = [
            (change.key, printable(f"{change.held_action} {change.key}: {change.reason}"))
            for change in result.held
        ]
        if result.approval_id:
            lines.insert(0, (None, f"Approve with: {approve_command(result)}"))
        yield Announcement("hold", result, "holds changes", tuple(lines))


def _drift(told: _Told, result: Result) -> Iterator[Announcement]:
    drifted = [c for c in result.changes if c.drift and c.action is not Action.HELD]
    left = [*result.unrepaired, *(drifted if result.dry_run else ())]
    found = [(change.key, _drift_line(change)) for change in left]
    if fresh := tuple(line for line in found if line not in told.unrepaired):
        yield Announcement("drift", result, "has drifted", fresh)
    told.unrepaired = frozenset(found) | (told.unrepaired if result.errors else frozenset())

    now = time.monotonic()
    recent = {line: at for line, at in told.repaired.items() if now - at < _SAME_DRIFT}
    repairs = [] if result.dry_run else [(change.key, _drift_line(change)) for change in drifted]
    if fresh := tuple(line for line in repairs if line not in recent):
        yield Announcement("drift", result, "drifted and was repaired", fresh)
    told.repaired = recent | dict.fromkeys(repairs, now)


def _drift_line(change: Change) -> str:
    """Names fields, and never their values."""
    fields = ", ".join(path_text(field.path) for field in change.fields[:_FIELDS_SHOWN])
    return printable(f"{change.key}: {why(change)}: {fields}".removesuffix(": "))

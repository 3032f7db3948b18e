"""Which commit a rollback goes to, from the app's history."""

import re

from reconciler.model.errors import ReconcilerError
from reconciler.model.results import Action, Outcome
from reconciler.record.state import Entry, Record

_FROM_GIT = {action.value for action in Action if action is not Action.HELD}


def commit_to_pin(record: Record, asked: str | None) -> str:
    if not asked:
        return _previous(record)
    asked = asked.lower()
    known = {entry.revision for entry in record.history if entry.revision.startswith(asked)}
    if len(known) == 1 and len(asked) >= 4:
        return known.pop()
    if known or not re.fullmatch(r"[0-9a-f]{7,64}", asked):
        raise ReconcilerError(f"{asked!r} is not a commit id", remedy="Take one from history.")
    return asked


def _previous(record: Record) -> str:
    """Only commits that changed the app count: it may share its repo with others."""
    landings: list[list[Entry]] = []
    for entry in record.history:
        if entry.counts.keys() & _FROM_GIT or (not landings and entry.outcome == Outcome.OK):
            landings.append([entry])
        elif landings:
            landings[-1].append(entry)
    revisions = [first.revision for first, *_ in landings]
    # From where the current revision first came in, so that a second rollback goes further back.
    arrival = revisions.index(record.revision) if record.revision in revisions else -1
    for first, *later in reversed(landings[:arrival]):
        worked = first.outcome == Outcome.HELD or Outcome.OK in {e.outcome for e in (first, *later)}
        if first.revision and worked:
            return first.revision
    raise ReconcilerError(
        f"the history of {record.app} has no earlier revision", remedy="Name one."
    )

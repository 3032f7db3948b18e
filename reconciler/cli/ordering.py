"""The work behind the commands in `orders`."""

import re
import time
from dataclasses import replace
from functools import partial
from typing import Any

from reconciler.cli.operating import Found, confirm, title
from reconciler.cli.operating import operate as operate
from reconciler.cli.output import say
from reconciler.engine.standing import Standing
from reconciler.model.errors import ReconcilerError
from reconciler.model.results import Action, Outcome
from reconciler.record.state import Entry, Hold, Pause, Record, approval_id
from reconciler.record.store import ensure_record_namespace
from reconciler.report.wording import printable

_FROM_GIT = {action.value for action in Action if action is not Action.HELD}


async def _order(standing: Standing, **changes: Any) -> None:
    store = standing.store
    if store.fault:  # Writing over orders that cannot be read could lift a pause.
        raise store.fault
    if not store.versions:  # Nothing has been kept for this app yet, and maybe for none.
        await ensure_record_namespace(store.client, store.namespace)
    await store.change_orders(partial(replace, **changes))


def _holds(standing: Standing) -> tuple[Hold, ...]:
    return standing.store.record.held if standing.store.record else ()


async def approve(found: Found, shown_id: str | None, *, yes: bool) -> None:
    holding = [standing for standing in found.apps if _holds(standing)]
    if not holding:
        remedy = "A plan records nothing: run sync, or let the daemon, and approve what it holds."
        raise ReconcilerError("nothing is held", remedy=remedy)
    if shown_id:
        holding = [standing for standing in holding if approval_id(_holds(standing)) == shown_id]
    if not holding:
        remedy = "Look at it with status, and approve that."
        raise ReconcilerError(f"what is held now is not what {shown_id} stood for", remedy=remedy)
    if len(names := sorted({standing.store.app for standing in holding})) > 1:
        raise ReconcilerError("several apps hold changes", remedy=f"Name one: {', '.join(names)}.")
    for standing in holding:
        say(f"{title(standing)}:")
        for hold in _holds(standing):
            say(printable(f"  {hold.action} {hold.key}: {hold.reason}"))
    confirm("Approve these?", yes=yes or bool(shown_id), needed_off_terminal=False)
    for standing in holding:
        await _order(standing, approved=tuple(hold.token for hold in _holds(standing)))
    say("Approved. A running daemon carries this out at once; otherwise run sync.")


async def pause(found: Found, reason: str, seconds: float | None) -> None:
    for standing in found.apps:
        await _order(standing, pause=Pause(reason, time.time() + seconds if seconds else None))
        say(f"{title(standing)} is paused{f' for {seconds:g} s' if seconds else ''}.")


async def resume(found: Found) -> None:
    for standing in found.apps:
        await _order(standing, pause=None, pin="")
        say(f"{title(standing)} follows Git.")


async def rollback(found: Found, revision: str | None) -> None:
    pins = [_commit(s.store.record or Record(s.store.app), revision) for s in found.apps]
    for standing, pin in zip(found.apps, pins, strict=True):
        await _order(standing, pin=pin)
        say(f"{title(standing)} is held at {pin[:8]} until resume. Its next pass carries that out.")


def _commit(record: Record, asked: str | None) -> str:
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

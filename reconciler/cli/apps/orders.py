"""Writes the orders of `approve`, `pause`, `resume` and `rollback` beside an app's record."""

import sys
import time
from dataclasses import replace
from functools import partial
from typing import Any

from reconciler.cli.apps.lookup import Found, title
from reconciler.cli.output import confirm, say
from reconciler.engine.standing import Standing
from reconciler.model.errors import ReconcilerError
from reconciler.record.rollback import commit_to_pin
from reconciler.record.state import Hold, Pause, Record, approval_id
from reconciler.record.store import ensure_record_namespace
from reconciler.report.wording import printable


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
    if sys.stdin.isatty() and not (yes or shown_id):
        await confirm("Approve these?")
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
    pins = [commit_to_pin(s.store.record or Record(s.store.app), revision) for s in found.apps]
    for standing, pin in zip(found.apps, pins, strict=True):
        await _order(standing, pin=pin)
        say(f"{title(standing)} is held at {pin[:8]} until resume. Its next pass carries that out.")

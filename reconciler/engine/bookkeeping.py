"""What a pass writes into the record, before its writes and after them."""

import time
from collections import Counter
from dataclasses import replace

from reconciler.apply.ledger import Ledger
from reconciler.engine.instance import Instance, Wish
from reconciler.model.health import Health
from reconciler.model.results import Action, Change, Result
from reconciler.plan.steps import Plan, Removal, Step
from reconciler.record.state import HISTORY_LENGTH, Entry, Record
from reconciler.report.wording import why
from reconciler.source.revision import Revision

_LISTED = 50
_ERROR_LENGTH = 1000


def record_of(instance: Instance, wish: Wish, plan: Plan, ledger: Ledger) -> Record:
    before = instance.memory.record or Record(instance.app.name)
    done = {item.key for item in ledger.done}
    # A revision that waits for approval, or for its window, has not become the one to enforce.
    landed = not plan.rejections and not any(_is_waiting_write(item) for item, _ in plan.held)
    files = {manifest.origin.file for manifest in wish.rendered.manifests}
    return replace(
        before,
        app=instance.app.name,
        source=instance.source,
        ref=instance.app.ref or "",
        revision=wish.revision.id if landed else before.revision,
        members=dict(ledger.members),
        files=tuple(sorted(files)),
        held=tuple(hold for hold in plan.holds if hold.key not in done),
        releases=dict(ledger.releases),
        children=before.children if instance.children is None else instance.children,
    )


def _is_waiting_write(item: Step | Removal) -> bool:
    return isinstance(item, Step) and not item.repair and item.action is not Action.RECREATE


def health_of(ledger: Ledger) -> Health | None:
    """None when something has been written and nobody has waited for it."""
    missed = [waited.verdict for waited in ledger.waits if not waited.verdict.settled]
    if missed:
        return Health.DEGRADED
    return None if any(member.pending for member in ledger.members.values()) else Health.HEALTHY


def with_history(record: Record, result: Result, revision: Revision) -> Record:
    """Adds an entry for a pass that did something, or that ended unlike the one before."""
    entry = Entry(
        time.time(),
        revision.id,
        "superseded" if result.superseded and not result.errors else result.outcome.value,
        revision.author,
        revision.subject,
        dict(Counter(map(_verb, result.changes))),
        tuple(map(_line, result.changes[:_LISTED])),
        tuple(str(error)[:_ERROR_LENGTH] for error in result.errors[:_LISTED]),
        result.seconds,
    )
    if not result.made and record.history and _same_ending(record.history[-1], entry):
        return record
    return replace(record, history=(*record.history, entry)[-HISTORY_LENGTH:])


def _verb(change: Change) -> str:
    return "repair" if change.drift and change.action is not Action.HELD else change.action.value


def _line(change: Change) -> str:
    reason = f" ({why(change)})" if change.drift else ""
    return f"{_verb(change)} {change.key}{reason}"


def _same_ending(last: Entry, new: Entry) -> bool:
    """A failure's text may name another pod each time, so it is told apart by its revision."""
    return last.outcome == new.outcome and (not new.errors or last.revision == new.revision)

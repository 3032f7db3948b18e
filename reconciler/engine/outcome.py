"""Builds the Result of a pass. Nothing leaves here with a secret in it."""

from collections.abc import Iterable
from dataclasses import replace

from reconciler.apply.ledger import Ledger, Progress
from reconciler.engine.bookkeeping import health_of
from reconciler.engine.gate import Relay
from reconciler.engine.instance import Instance
from reconciler.engine.planning import Planned
from reconciler.model.errors import Problem
from reconciler.model.health import Verdict
from reconciler.model.objects import Key
from reconciler.model.results import Result
from reconciler.plan.steps import Plan, Removal, Step
from reconciler.record.state import Orders, approval_id
from reconciler.report.changes import Describer, teach
from reconciler.report.secrets import Concealer


class Concealing(Relay):
    """Passes progress on, with the secrets that a status message may quote taken out."""

    def __init__(self, progress: Progress, concealer: Concealer) -> None:
        super().__init__(progress)
        self._concealer = concealer

    def waiting(self, left: int, key: Key, verdict: Verdict) -> None:
        super().waiting(left, key, _cleaned(verdict, key, self._concealer))


def concealer_for(planned: Planned) -> Concealer:
    concealer = Concealer(planned.wish.rendered.secrets)
    teach(concealer, planned.plan, planned.context.record)
    return concealer


def failed(base: Result, instance: Instance, problems: Iterable[Problem]) -> Result:
    concealer = Concealer(instance.known_secrets)
    return replace(base, errors=tuple(map(concealer.problem, problems)))


def result_of(
    base: Result, planned: Planned, ledger: Ledger | None, concealer: Concealer
) -> Result:
    """Without a ledger, the changes are those that would be made."""
    plan, context = planned.plan, planned.context
    describer = Describer(concealer, context.record, with_new_content=base.dry_run)
    items = (
        sorted(ledger.done, key=_position) if ledger else _foreseen(plan) if base.dry_run else []
    )

    def cleaned(*problems: Problem) -> tuple[Problem, ...]:
        return tuple(map(concealer.problem, dict.fromkeys(problems)))

    result = replace(
        base,
        changes=(*map(describer.change, items), *(describer.held(*pair) for pair in plan.held)),
        unrepaired=tuple(map(describer.change, plan.unrepaired)),
        unchanged=plan.unchanged,
        errors=cleaned(*plan.rejections, *plan.failures, *(ledger.errors if ledger else ())),
        warnings=cleaned(*plan.warnings, *(ledger.warnings if ledger else ())),
        notes=tuple(plan.notes),
        skipped_files=planned.wish.rendered.skipped,
        approval_id=_approval_id(plan, context.orders, {item.key for item in items}),
    )
    if ledger is None:
        return result
    waits = tuple(replace(w, verdict=_cleaned(w.verdict, w.key, concealer)) for w in ledger.waits)
    return replace(result, waits=waits, health=health_of(ledger), superseded=ledger.superseded)


def _foreseen(plan: Plan) -> list[Step | Removal]:
    return [*plan.steps, *plan.removals]


def _position(item: Step | Removal) -> tuple[bool, tuple[int, ...], Key]:
    pruned = isinstance(item, Removal)
    return pruned, tuple(-part for part in item.rank) if pruned else item.rank, item.key


def _approval_id(plan: Plan, orders: Orders, done: set[Key]) -> str:
    """Names the holds that the record is left with."""
    left = tuple(hold for hold in plan.holds if hold.key not in done)
    return approval_id(left) if any(hold.token not in orders.approved for hold in left) else ""


def _cleaned(verdict: Verdict, key: Key, concealer: Concealer) -> Verdict:
    return replace(verdict, message=concealer.text(verdict.message, key))

"""Takes out of a plan what must wait for a person, and leaves in what a person has approved."""

from collections.abc import Mapping
from dataclasses import replace

from reconciler.model.errors import Problem
from reconciler.model.objects import Key
from reconciler.model.results import Action
from reconciler.plan.context import Context
from reconciler.plan.dependants import find_dependants
from reconciler.plan.guards import CURRENT, LASTING, Deletion, Facts, Guard
from reconciler.plan.steps import Plan, Removal, Step
from reconciler.record.state import Hold

_MANUAL = "the app has approval: manual"


async def apply_guards(
    context: Context, plan: Plan, facts: Facts, blocked: Mapping[Key, Key]
) -> None:
    """`blocked` has, for each Service that waits for another's deletion, that other."""
    deletions = _deletions(plan)
    if deletions:
        client, keys = context.connection.client, [deletion.key for _, deletion in deletions]
        pruning = any(deletion.prune for _, deletion in deletions)
        facts = replace(
            facts,
            deletions=len(plan.removals),
            dependants=await find_dependants(client, context.catalog, keys),
            blocking={blocker: successor for successor, blocker in blocked.items()},
            broken_siblings=(await context.siblings()).broken if pruning else (),
        )
    earlier = {hold.token: hold for hold in context.record.held} if context.record else {}
    holds = [
        (item, hold)
        for item, deletion in deletions
        if (hold := _guarded(item, deletion, facts, earlier))
    ]
    guarded = {item.key for item, _ in holds}
    if context.app.approval == "manual":
        holds += [(i, _hold(i, _MANUAL)) for i in _from_git(plan) if i.key not in guarded]
    plan.holds = [hold for _, hold in holds]
    approved = set(context.orders.approved)
    # A revision under manual approval lands whole or not at all.
    if context.app.approval == "manual" and any(h.token not in approved for h in plan.holds):
        approved = set()
    _withhold(plan, [(item, hold) for item, hold in holds if hold.token not in approved])
    _withhold_successors(plan, blocked)
    _withhold_by_policy(context, plan)


def _deletions(plan: Plan) -> list[tuple[Step | Removal, Deletion]]:
    return [
        *((r, Deletion(r.key, r.live, prune=r.origin is None)) for r in plan.removals),
        *(
            (step, Deletion(step.key, step.live, prune=False, recreate=True))
            for step in plan.steps
            if step.action is Action.RECREATE and step.live
        ),
    ]


def _from_git(plan: Plan) -> list[Step | Removal]:
    return [*(step for step in plan.steps if not step.repair), *plan.removals]


def _hold(item: Step | Removal, reason: str, *, lasting: bool = False) -> Hold:
    if isinstance(item, Removal):
        return Hold(item.key, item.uid, Action.DELETE.value, reason, lasting)
    uid = item.live["metadata"]["uid"] if item.live else ""
    return Hold(item.key, f"{uid} {item.target.digest}", item.action.value, reason, lasting)


def _guarded(
    item: Step | Removal, deletion: Deletion, facts: Facts, earlier: Mapping[str, Hold]
) -> Hold | None:
    def reasons(guards: tuple[Guard, ...]) -> list[str]:
        return [reason for guard in guards if (reason := guard(deletion, facts))]

    lasting = reasons(LASTING)
    before = earlier.get(_hold(item, "").token)
    if before and before.lasting and not lasting:
        return before
    found = [*reasons(CURRENT), *lasting]
    return _hold(item, "; ".join(found), lasting=bool(lasting)) if found else None


def _withhold(plan: Plan, held: list[tuple[Step | Removal, Hold]]) -> None:
    out = {id(item) for item, _ in held}
    plan.held += held
    plan.steps = [step for step in plan.steps if id(step) not in out]
    plan.removals = [removal for removal in plan.removals if id(removal) not in out]


def _withhold_successors(plan: Plan, blocked: Mapping[Key, Key]) -> None:
    """They need no approval of their own: they follow their blocker's."""
    held = {item.key for item, _ in plan.held}
    waiting = [step for step in plan.steps if blocked.get(step.key) in held]
    _withhold(plan, [(s, _hold(s, f"waits for {blocked[s.key]} to go")) for s in waiting])


def _withhold_by_policy(context: Context, plan: Plan) -> None:
    """No approval lifts these."""
    if not context.app.self_heal:
        drifted = [step for step in plan.steps if step.repair]
        plan.steps = [step for step in plan.steps if not step.repair]
        plan.unrepaired = drifted
        plan.warnings += [
            Problem("has drifted, and self_heal is off", step.target.manifest.origin, step.key)
            for step in drifted
        ]
    paused = context.orders.pause is not None and context.orders.pause.active
    if context.closed:
        stopped = _from_git(plan)
        stopped += [step for step in plan.steps if step.repair and paused]
        _withhold(plan, [(item, _hold(item, context.closed)) for item in stopped])
        plan.kept = []

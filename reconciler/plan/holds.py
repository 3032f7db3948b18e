"""Takes out of a plan what must wait for a person, and leaves in what a person has approved."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from reconciler.model.errors import Problem
from reconciler.model.objects import Key, Obj
from reconciler.model.results import Action
from reconciler.plan.context import Context
from reconciler.plan.dependants import find_dependants
from reconciler.plan.guards import CURRENT, LASTING, Deletion, Facts, Guard
from reconciler.plan.handover import hand_added_keys
from reconciler.plan.steps import Plan, Removal, Step
from reconciler.record.state import Hold

_MANUAL = "the app has approval: manual"


async def apply_guards(
    context: Context, plan: Plan, facts: Facts, blocked: Mapping[Key, Key]
) -> None:
    """`blocked` has, for each Service that waits for another's deletion, that other."""
    deletions, lineage = _deletions(plan), context.app.lineage
    facts = replace(facts, undefined=lineage is not None and lineage.recipe is None)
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
    before = context.record.held if context.record else ()
    earlier = {hold.key: hold for hold in before if hold.lasting}
    holds = [
        (item, hold)
        for item, deletion in deletions
        if (hold := _guarded(item, deletion, facts, earlier, confirmed=context.confirmed(item.key)))
    ]
    guarded = {item.key for item, _ in holds}
    if context.app.approval == "manual":
        holds += [(i, _hold(i, _MANUAL)) for i in _from_git(plan) if i.key not in guarded]
    plan.holds = [*(hold for _, hold in holds), *_out_of_sight(plan, facts, earlier)]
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
            (step, _recreation(step, step.live))
            for step in plan.steps
            if step.action is Action.RECREATE and step.live
        ),
    ]


def _recreation(step: Step, live: Obj) -> Deletion:
    keys = tuple(hand_added_keys(live, step.target.body, also_before_adoption=True))
    return Deletion(step.key, live, prune=False, recreate=True, lost_keys=keys)


def _from_git(plan: Plan) -> list[Step | Removal]:
    return [*(step for step in plan.steps if not step.repair), *plan.removals]


def _hold(item: Step | Removal, reason: str, *, lasting: bool = False) -> Hold:
    if isinstance(item, Removal):
        return Hold(item.key, item.uid, Action.DELETE.value, reason, lasting)
    uid = item.live["metadata"]["uid"] if item.live else ""
    return Hold(item.key, f"{uid} {item.target.digest}", item.action.value, reason, lasting)


def _guarded(
    item: Step | Removal,
    deletion: Deletion,
    facts: Facts,
    earlier: Mapping[Key, Hold],
    *,
    confirmed: bool,
) -> Hold | None:
    lasting = [] if confirmed else _reasons(LASTING, deletion, facts)
    if item.key in earlier and not (lasting or confirmed or deletion.recreate):
        return _hold(item, earlier[item.key].reason, lasting=True)
    found = [*_reasons(CURRENT, deletion, facts), *lasting]
    return _hold(item, "; ".join(found), lasting=bool(lasting)) if found else None


def _reasons(guards: tuple[Guard, ...], deletion: Deletion, facts: Facts) -> list[str]:
    return [reason for guard in guards if (reason := guard(deletion, facts))]


def _out_of_sight(plan: Plan, facts: Facts, earlier: Mapping[Key, Hold]) -> Iterator[Hold]:
    """By the time these can be read again, the cause of a lasting hold may be forgotten."""
    for key in plan.unreadable:
        if key in earlier:
            yield earlier[key]
        elif reasons := _reasons(LASTING, Deletion(key, {}, prune=True), facts):
            yield Hold(key, plan.members[key].uid, Action.DELETE.value, "; ".join(reasons))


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

    def stays(step: Step) -> bool:
        return step.repair and not (context.app.self_heal and step.target.options.self_heal)

    if drifted := list(filter(stays, plan.steps)):
        plan.steps = [step for step in plan.steps if not stays(step)]
        plan.unrepaired = drifted
        plan.warnings += [
            Problem("has drifted, and self_heal is off", step.target.manifest.origin, step.key)
            for step in drifted
        ]
    # The daemon warns of the fight, and comes back when the repair is due.
    plan.steps = [step for step in plan.steps if not (step.repair and context.put_off(step.key))]
    paused = context.orders.pause is not None and context.orders.pause.active
    if context.closed:
        stopped = _from_git(plan)
        stopped += [step for step in plan.steps if step.repair and paused]
        _withhold(plan, [(item, _hold(item, context.closed)) for item in stopped])
        plan.kept = []

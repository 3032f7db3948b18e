"""The one planner: what `plan` shows is what `sync` does."""

from dataclasses import replace

from reconciler.kube.discovery import NAMESPACES, Resource
from reconciler.model.errors import Problem
from reconciler.model.objects import NAMESPACE, Key
from reconciler.model.options import State
from reconciler.model.results import Action
from reconciler.model.tasks import grouped
from reconciler.plan.changes import propose
from reconciler.plan.context import Context
from reconciler.plan.fingerprint import Seen
from reconciler.plan.guards import Facts
from reconciler.plan.holds import apply_guards
from reconciler.plan.hooks import plan_hooks
from reconciler.plan.live import Reading
from reconciler.plan.prune import plan_prunes, rebuild_members
from reconciler.plan.rehearsal import Rehearsal
from reconciler.plan.selections import expand_selection, plan_absences, plan_precondition
from reconciler.plan.steps import Plan, Step
from reconciler.plan.targets import Desired, Target


async def make_plan(context: Context, desired: Desired) -> Plan:
    record = context.record
    plan = Plan(dict(desired.targets), members=dict(record.members) if record else {})
    for selection in desired.selections:
        await expand_selection(context, plan, selection)
    seen = await context.live.seen(_readable(context, plan))
    facts = await _recall(context, plan, desired, seen)

    by_state = grouped(plan.targets.values(), _treatment)
    for target in by_state.get(State.EXISTS, ()):
        await plan_precondition(context, plan, target, seen)
    await plan_absences(context, plan, by_state.get(State.ABSENT, []), seen)
    steps = await propose(context, plan, by_state.get(State.PRESENT, []), seen)
    await plan_prunes(context, plan)

    rehearsal = Rehearsal(context, plan)
    await rehearsal.run([step for step in steps if step.action is Action.UPDATE])
    fresh = [step for step in steps if step.action is not Action.UPDATE]
    fresh += await plan_hooks(context, plan, desired.hooks, [*plan.steps, *fresh], seen.found)
    await _notice_missing_namespace(context, plan, fresh)
    if rehearsal.refused_a_change or _needs_rehearsal(context, plan, fresh):
        await rehearsal.run(fresh)
    else:
        plan.steps += fresh
    await apply_guards(context, plan, facts, rehearsal.conclude())
    await rehearsal.removals()
    plan.steps.sort(key=lambda step: (step.rank, step.key))
    plan.removals.sort(key=lambda removal: (removal.rank, removal.key), reverse=True)
    return plan


def _treatment(target: Target) -> State | None:
    if target.manifest.hook:
        return None
    state = target.options.state
    return state if state in (State.ABSENT, State.EXISTS) else State.PRESENT


def _readable(context: Context, plan: Plan) -> dict[Key, Resource]:
    """An object cannot exist before its CRD. One of a version yet to come is read in another."""
    readable = {}
    for key, target in plan.targets.items():
        if target.crd is None or context.catalog.exact(target.resource.api_version, key.kind):
            readable[key] = target.resource
        elif other_version := context.catalog.preferred(key.group, key.kind):
            readable[key] = other_version
    return readable


async def _recall(context: Context, plan: Plan, desired: Desired, seen: Reading[Seen]) -> Facts:
    """What came before this pass: from the record, or from the marks where that is lost."""
    empty = not desired.targets and not desired.selections
    if context.record and context.record.app != context.app.name:
        # Renamed: what is in sync in every other way still carries the former name.
        for key in plan.members.keys() & seen.found.keys():
            plan.members[key] = replace(plan.members[key], digest="")
    if context.record is None and (context.record_damaged or empty or await _marked(context, plan)):
        namespaces = {context.source.namespace, *(key.namespace for key in plan.targets)}
        plan.members = await rebuild_members(context, namespaces)
    lost = context.record is None and bool(plan.members) and not context.record_hidden
    if lost:
        message = "the app's record is missing or unreadable, so it was rebuilt from the objects"
        plan.warnings.append(Problem(message))
    elif empty and not plan.members and not context.app.expand:
        plan.warnings.append(Problem("the app has no objects", remedy="Check its path."))
    return Facts(
        members=len(plan.members),
        empty_render=empty,
        record_lost=lost,
        source_before=context.record.source if context.record else None,
        source=context.source,
    )


async def _marked(context: Context, plan: Plan) -> bool:
    """Whether the lists that were made anyway show that the app has been here before."""
    listed = await context.live.labelled(_readable(context, plan), and_beside=True)
    return any(context.owner.has_marked(key, seen) for key, seen in listed.items())


async def _notice_missing_namespace(context: Context, plan: Plan, fresh: list[Step]) -> None:
    name = context.source.namespace
    key = Key(*NAMESPACE, "", name)
    if key not in plan.targets and any(step.key.namespace == name for step in fresh):
        reading = await context.live.whole({key: NAMESPACES})
        if not reading.found and not reading.unknown:
            plan.new_namespace = name
            plan.notes.append(Problem("is created for the app, and never pruned", key=key))


def _needs_rehearsal(context: Context, plan: Plan, fresh: list[Step]) -> bool:
    """A revision that only creates harms nothing by stopping half way."""
    alters = any(not step.repair for step in plan.steps) or bool(plan.removals)
    # A member that was deleted by hand must not lose its last good content to a bad one.
    had = {key for key, member in plan.members.items() if member.uid} if fresh else set()
    replaces = any(
        step.action is not Action.CREATE or (step.key in had and not step.repair) for step in fresh
    )
    return alters or replaces or context.dry_run or context.comparer.lenient

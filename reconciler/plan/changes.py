"""Decides, for each object that Git wants, whether it is in sync or needs a create or an update."""

from dataclasses import replace

from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import JOB, Key, Obj
from reconciler.model.options import State, Strategy
from reconciler.model.results import Action
from reconciler.plan.claims import claim, claim_new
from reconciler.plan.context import Context
from reconciler.plan.fingerprint import Seen, content_digest, same_marks, see, untouched
from reconciler.plan.live import Reading
from reconciler.plan.steps import Claim, Plan, Step, member_for
from reconciler.plan.targets import Target
from reconciler.record.state import Member


async def propose(
    context: Context, plan: Plan, targets: list[Target], seen: Reading[Seen]
) -> list[Step]:
    """The steps that may be needed. An update among them is a suspicion, until it is rehearsed."""
    suspects = [
        target
        for target in targets
        if not _plainly_in_sync(context, target, plan.members.get(target.key), seen.found)
    ]
    plan.unchanged += len(targets) - len(suspects)
    whole = await context.live.whole({t.key: t.resource for t in suspects if t.key in seen.found})
    plan.read.update(whole.found)
    steps = []
    for target in suspects:
        member = plan.members.get(target.key)
        repair = member is not None and member.digest == target.digest
        try:
            if error := seen.unknown.get(target.key) or whole.unknown.get(target.key):
                _unreadable(context, plan, target, error.message, error.lacks_permission)
            elif step := await _step(context, plan, target, whole.found.get(target.key)):
                steps.append(replace(step, repair=True) if repair else step)
            else:
                plan.unchanged += 1
        except ReconcilerError as error:
            (plan.failures if repair else plan.rejections).extend(error.problems)
    return steps


def _plainly_in_sync(
    context: Context, target: Target, member: Member | None, found: dict[Key, Seen]
) -> bool:
    if member is None or member.digest != target.digest:
        return False
    if (seen := found.get(target.key)) is None:
        return removes_itself(target)
    return not context.full(target.key) and untouched(member, seen, target.body)


def removes_itself(target: Target) -> bool:
    """A Job that removes itself when done has not drifted, and must not run again."""
    lifetime = dig(target.body, "spec", "ttlSecondsAfterFinished")
    return target.key.group_kind == JOB and lifetime is not None


def _unreadable(context: Context, plan: Plan, target: Target, why: str, forbidden: bool) -> None:
    problem: Problem = target.problem(f"cannot be read, so it was not compared: {why}")
    if not (context.dry_run and forbidden):
        raise ReconcilerError.of(problem)
    plan.warnings.append(problem)


async def _step(context: Context, plan: Plan, target: Target, live: Obj | None) -> Step | None:
    if live is None:
        await claim_new(context, target)
        return context.comparer.creation(target)
    seen = see(live)
    member = plan.members.get(target.key)
    if seen.terminating:
        if member and member.digest == target.digest and removes_itself(target):
            return None
        return replace(context.comparer.creation(target), live=live, reason="is being deleted")
    ground, reason = await claim(context, target, seen, member)
    once = target.options.state is State.ONCE
    if once and ground is Claim.OWN and not context.owner.is_current(target.key, seen):
        target = _mark_only(target)
    elif once or _only_status_moved(context, target, member, live):
        keep_in_sync(plan, target, live, ground)
        return None
    return Step(Action.UPDATE, target, target.rank, claim=ground, live=live, reason=reason)


def _mark_only(target: Target) -> Target:
    """An object that is otherwise left alone must still follow a move or a renamed app."""
    metadata = {"name": target.key.name}
    body = {
        "apiVersion": target.resource.api_version,
        "kind": target.key.kind,
        "metadata": metadata,
    }
    return replace(target, body=body, options=replace(target.options, strategy=(Strategy.MERGE,)))


def _only_status_moved(context: Context, target: Target, member: Member | None, live: Obj) -> bool:
    return (
        not context.full(target.key)
        and member is not None
        and member.digest == target.digest
        and "status" not in target.body
        and member.content == content_digest(live) != ""
        and same_marks(member, see(live), target.body)
    )


def keep_in_sync(plan: Plan, target: Target, live: Obj, ground: Claim) -> None:
    """An object that we have no memory of waiting for may be in the midst of a failed rollout."""
    before = plan.members.get(target.key)
    pending = before is None or before.pending or not before.digest
    # An equal entry would keep strings of `live`, and with them the pages of a whole full check.
    if (member := member_for(target, live, ground, pending=pending)) != before:
        plan.members[target.key] = member

"""Whether an app may write to, or delete, an object that already exists."""

from reconciler.model.errors import ReconcilerError
from reconciler.plan.context import Context
from reconciler.plan.fingerprint import Seen
from reconciler.plan.marks import marked_owner
from reconciler.plan.steps import Claim
from reconciler.plan.targets import Target
from reconciler.record.state import Member

_ADOPT = "Remove it there, or set adopt: true (--adopt) to take it over."


async def claim(
    context: Context, target: Target, seen: Seen, member: Member | None
) -> tuple[Claim, str]:
    """The ground, and a few words on it for the plan. Raises ReconcilerError to refuse."""
    owner = marked_owner(target.key, seen)
    other_app = "" if context.owner.goes_by(owner) else owner
    # A hand edit may have removed the mark of an object that we know to be ours.
    recorded = member is not None and member.uid == seen.uid and not member.borrowed
    if (owner or recorded) and not other_app and not seen.tool:
        return Claim.OWN, ""
    if target.may_borrow and not other_app:
        return Claim.BORROW, "made by someone else, so never pruned"
    if other_app:
        return await _from_other_app(context, target, other_app)
    if seen.tool and not context.app.adopt:
        raise ReconcilerError.of(target.problem(f"is managed by {seen.tool}", _ADOPT))
    return Claim.ADOPT, f"adopted from {seen.tool}" if seen.tool else "adopted"


async def claim_new(context: Context, target: Target) -> None:
    """Two apps that run side by side must not both create one object."""
    if context.contested(target.key) and (others := (await context.siblings()).wanting(target.key)):
        raise _clash(target, others[0])


def _clash(target: Target, other: str) -> ReconcilerError:
    """Not even `adopt` helps: the two would take it from each other on every pass."""
    problem = target.problem(f"is also defined by app {other}", "Keep it in one of the two.")
    return ReconcilerError.of(problem)


async def _from_other_app(context: Context, target: Target, other: str) -> tuple[Claim, str]:
    siblings = await context.siblings()
    if other in siblings.wanting(target.key):
        raise _clash(target, other)
    if other not in siblings.rendered and not context.app.adopt:
        raise ReconcilerError.of(target.problem(f"belongs to app {other}", _ADOPT))
    return Claim.OWN, f"moved from app {other}"

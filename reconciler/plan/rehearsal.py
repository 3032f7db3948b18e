"""Dry-runs a revision before any of it is written, so that one rejection can stop it all."""

from dataclasses import replace

from reconciler.kube.errors import ApiError
from reconciler.kube.writes import delete
from reconciler.model.errors import Problem
from reconciler.model.objects import Key
from reconciler.model.options import PREFIX
from reconciler.model.results import Action
from reconciler.model.tasks import each
from reconciler.plan import rejections
from reconciler.plan.changes import keep_in_sync
from reconciler.plan.context import Context
from reconciler.plan.enablers import Enablers, blocking_removal, may_repair_webhook
from reconciler.plan.handover import hand_added_keys
from reconciler.plan.managers import entries_of, is_ours
from reconciler.plan.steps import Claim, Plan, Removal, Step

_READ_ONLY = Problem(
    "these credentials cannot dry-run, so objects were compared locally: the server's defaults "
    "may show as changes, and its rejections do not show"
)


def explain(step: Step, error: ApiError) -> Problem:
    if unknown := rejections.unknown_fields(error):
        names = ", ".join(field.lstrip(".") for field in unknown)
        remedy = "Check its spelling and indentation; `reconciler validate` gives the line."
        return step.target.problem(f"has an unknown field: {names}", remedy)
    remedy = error.problems[0].remedy
    if rejections.is_immutable(error):
        remedy = f'To delete it and create it again, annotate it {PREFIX}recreate: "true".'
    elif error.code == 415:
        remedy = (
            f"Custom resources take no strategic merge: set {PREFIX}strategy to merge or patch."
        )
    elif error.missing and error.subject == step.key.namespace:
        remedy = "Add that Namespace to the app, or create it."
    return step.target.problem(error.message, remedy)


class Rehearsal:
    """Collects the steps that pass in `plan.steps`; `conclude` then judges those that did not."""

    def __init__(self, context: Context, plan: Plan) -> None:
        self._context = context
        self._plan = plan
        self._comparer = context.comparer
        self._refused: list[tuple[Step, ApiError]] = []

    @property
    def refused_a_change(self) -> bool:
        return any(not step.repair for step, _ in self._refused)

    async def run(self, steps: list[Step]) -> None:
        for step in await each(steps, self._one):
            if step is None:
                continue
            self._plan.warnings += map(step.target.problem, step.warnings)
            updated = step.live if step.action is Action.UPDATE else None
            if updated and (keys := hand_added_keys(updated, step.target.body)):
                message = f"has keys that were added by hand, which stay: {', '.join(keys)}"
                self._plan.warnings.append(step.target.problem(message))
            if updated and not step.fields and not _unmarked(step):
                keep_in_sync(self._plan, step.target, updated, step.claim)
                self._plan.unchanged += 1
            else:
                self._plan.steps.append(replace(step, warnings=()))

    async def _one(self, step: Step) -> Step | None:
        try:
            return await self._comparer.rehearse(step)
        except ApiError as error:
            if self._context.dry_run and error.lacks_permission:
                if _READ_ONLY not in self._plan.warnings:
                    self._plan.warnings.append(_READ_ONLY)
                return self._guessed(step)
            self._refused.append((step, error))
            return None

    def _guessed(self, step: Step) -> Step:
        member = self._plan.members.get(step.key)
        return self._comparer.guessed(
            step, edited=bool(member and member.digest) and not step.repair
        )

    def conclude(self) -> dict[Key, Key]:
        """Returns, for each Service that waits for another's deletion, that other's key."""
        plan = self._plan
        enablers = Enablers(
            plan, [step for step, _ in self._refused], follows_changes=self._context.follows_changes
        )
        blocked = {}
        for step, error in sorted(self._refused, key=lambda pair: (pair[0].rank, pair[0].key)):
            if blocker := blocking_removal(plan, step, error):
                early = step.rank._replace(stage=step.rank.stage - 1)
                plan.removals[plan.removals.index(blocker)] = replace(
                    blocker, rank=early, early=True
                )
                plan.steps.append(replace(self._guessed(step), after=early))
                blocked[step.key] = blocker.key
            elif after := enablers.after(step, error):
                rank = max(step.rank, after._replace(stage=after.stage + 1))
                plan.steps.append(replace(self._guessed(step), rank=rank, after=after))
            else:
                (plan.failures if step.repair else plan.rejections).append(explain(step, error))
        return blocked

    async def removals(self) -> None:
        """A delete that comes after others may depend on them, and is not judged now."""
        pruned = [removal for removal in self._plan.removals if removal.origin is None]
        first = max((removal.rank for removal in pruned), default=None)
        ready = [r for r in self._plan.removals if r.origin or r.early or r.rank == first]
        await each(ready, self._removal)

    async def _removal(self, removal: Removal) -> None:
        client, uid = self._context.connection.client, {"uid": removal.uid}
        try:
            await delete(client, removal.resource, removal.key, uid, dry_run=True)
        except ApiError as error:
            # A prune comes after every write, so also after the webhook's repair.
            prune = removal.origin is None and not removal.early
            mending = (may_repair_webhook(step, error) for step in self._plan.steps)
            if prune and error.webhook_down and any(mending):
                return
            if not (self._context.dry_run and error.lacks_permission):
                message = f"cannot be deleted: {error.message}"
                self._plan.rejections.append(Problem(message, removal.origin, removal.key))


def _unmarked(step: Step) -> bool:
    """With its values right, an object may still lack our field manager, which a prune needs."""
    entries = entries_of(step.live or {})
    return step.claim is not Claim.BORROW and bool(entries) and not any(map(is_ours, entries))

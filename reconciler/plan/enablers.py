"""Which other change of a plan may make a refused one valid, so that its rehearsal can wait."""

from reconciler.kube.errors import ApiError
from reconciler.model.objects import CRD, NAMESPACE, SERVICE, Key, Obj
from reconciler.plan import rejections
from reconciler.plan.order import BEFORE_ALL, LAST_STAGE, Phase, Rank, intercepts_requests
from reconciler.plan.steps import Plan, Removal, Step

_SUPPORT_STAGE = 20


class Enablers:
    def __init__(self, plan: Plan, refused: list[Step], *, follows_changes: bool) -> None:
        self._follows_changes = follows_changes
        self._ranks = {step.key: step.rank for step in (*plan.steps, *refused)}
        self._passed = list(plan.steps)
        self._support = {
            step.rank
            for step in (*plan.steps, *refused)
            if step.rank.stage <= _SUPPORT_STAGE and step.key.kind not in ("ConfigMap", "Secret")
        }
        # What we wait for may bring what is missing.
        self._support |= {precondition.rank for precondition in plan.preconditions}
        self._new_namespace = plan.new_namespace

    def after(self, step: Step, error: ApiError) -> Rank | None:
        """The rank after which the step is worth rehearsing again."""
        if error.webhook_down or rejections.is_taken(error):
            return self._after_repair(step, error)
        crd = self._ranks.get(step.target.crd) if step.target.crd else None
        if crd is not None and crd < step.rank:
            return crd
        if not rejections.lacks_support(error):
            return None
        lacks_namespace = error.missing and error.subject == step.key.namespace
        if self._follows_changes or (lacks_namespace and error.subject == self._new_namespace):
            return BEFORE_ALL
        if lacks_namespace:
            made = self._ranks.get(Key(*NAMESPACE, "", error.subject))
            return made if made is not None and made < step.rank else None
        return max((rank for rank in self._support if rank < step.rank), default=None)

    def _after_repair(self, step: Step, error: ApiError) -> Rank | None:
        """The repair may come at any stage, so the step moves to the end of the repair's wave."""
        waves = [other.rank.wave for other in self._passed if _may_repair(other, step, error)]
        return Rank(max(waves), Phase.MAIN, LAST_STAGE) if waves else None


def _may_repair(other: Step, step: Step, error: ApiError) -> bool:
    if not error.webhook_down:
        return bool(other.live and _shares_allocation(step, other.key, other.live))
    return may_repair_webhook(other, error)


def may_repair_webhook(other: Step, error: ApiError) -> bool:
    hosts_it = f".{other.key.namespace}.svc" in error.message
    return hosts_it or other.key.group_kind == CRD or intercepts_requests(other.key)


def _shares_allocation(step: Step, key: Key, live: Obj) -> bool:
    wanted = rejections.allocations(step.target.body)
    return key.group_kind == SERVICE and bool(wanted & rejections.allocations(live))


def blocking_removal(plan: Plan, step: Step, error: ApiError) -> Removal | None:
    if not rejections.is_taken(error):
        return None
    return next((r for r in plan.removals if _shares_allocation(step, r.key, r.live)), None)

"""What it means for an object to be healthy, present or gone, as goals for a wait."""

from dataclasses import dataclass

from reconciler.apply.watching import Goal
from reconciler.health.judge import Judge
from reconciler.kube.client import Client
from reconciler.kube.discovery import Resource
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import Scope, get
from reconciler.model.fields import dig
from reconciler.model.health import Health, Verdict
from reconciler.model.objects import CLAIM, Key, Obj
from reconciler.plan.changes import removes_itself
from reconciler.plan.prune import waiting_for
from reconciler.plan.selections import named
from reconciler.plan.steps import Precondition
from reconciler.plan.targets import Target

_STORAGE_CLASSES = Resource("storage.k8s.io", "v1", "StorageClass", "storageclasses", False)
_DONE = Verdict(Health.HEALTHY)


@dataclass(frozen=True)
class Goals:
    client: Client
    judge: Judge
    # The app's label, so that one watch serves all of its objects of a kind.
    selector: str

    def has_health(self, target: Target) -> bool:
        options = target.options
        return options.wait_for is not None or self.judge.covers(*target.key.group_kind)

    def _scope(self, resource: Resource, key: Key, *, marked: bool) -> Scope:
        if marked:
            return Scope(resource, key.namespace, self.selector)
        return Scope(resource, key.namespace, fields=named(key.name))

    async def healthy(self, target: Target, *, marked: bool = True, failed: bool = False) -> Goal:
        """`failed` says that an earlier wait saw it fail for good."""
        on_demand = target.key.group_kind == CLAIM and await self._binds_on_first_use(target)

        def judge(live: Obj | None) -> Verdict:
            if live is None and failed:
                return Verdict(Health.DEGRADED, "it failed, and was then removed", terminal=True)
            if live is None:
                gone = Verdict(Health.MISSING, "has been deleted", terminal=True)
                return _DONE if removes_itself(target) else gone
            if on_demand and dig(live, "status", "phase") == "Pending":
                return Verdict(Health.HEALTHY, "is bound when a pod first uses it")
            return self.judge.assess(live, target.options.wait_for)

        scope = self._scope(target.resource, target.key, marked=marked)
        return Goal(target.key, scope, judge, target.options.wait_timeout)

    async def _binds_on_first_use(self, target: Target) -> bool:
        """Where we may not ask, the wait for the claim's pod still covers it."""
        try:
            claim = await get(self.client, target.resource, target.key.namespace, target.key.name)
            name = dig(claim, "spec", "storageClassName")
            found = await get(self.client, _STORAGE_CLASSES, "", name) if name else None
        except ApiError as error:
            return error.forbidden
        return bool(dig(found, "volumeBindingMode") == "WaitForFirstConsumer")

    def gone(self, resource: Resource, live: Obj, timeout: float) -> Goal:
        key, uid = Key.of(live), live["metadata"]["uid"]

        def judge(now: Obj | None) -> Verdict:
            if now is None or now["metadata"]["uid"] != uid:
                return _DONE
            return Verdict(Health.PROGRESSING, f"is still being deleted{waiting_for(now)}")

        return Goal(key, Scope(resource, key.namespace, metadata_only=True), judge, timeout)

    def met(self, precondition: Precondition) -> Goal:
        options = precondition.options
        if precondition.leaving:
            return self.gone(
                precondition.scope.resource, precondition.leaving, options.wait_timeout
            )

        def judge(live: Obj | None) -> Verdict:
            if live is None:
                return Verdict(Health.MISSING, "must exist, and does not")
            return self.judge.assess(live, options.wait_for) if options.wait_for else _DONE

        by_any = precondition.scope.fields != named(precondition.key.name) or (
            precondition.scope.resource.namespaced and not precondition.key.namespace
        )
        return Goal(precondition.key, precondition.scope, judge, options.wait_timeout, by_any)

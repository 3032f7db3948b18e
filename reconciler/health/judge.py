"""Object in, verdict out, with no I/O. What holds for every kind is here; the rest is a table."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from reconciler.health import infrastructure, workloads
from reconciler.health.conventions import custom_resource
from reconciler.health.pods import pod_health
from reconciler.health.status import (
    conditions,
    count,
    find,
    healthy,
    is_stale,
    joined,
    progressing,
    suspended,
    text,
    unobserved,
)
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.health import Health, Verdict
from reconciler.model.objects import CRD, Obj, group_of
from reconciler.model.options import Condition
from reconciler.settings.schema import HealthRule


@dataclass(frozen=True, slots=True)
class _Rule:
    verdict: Callable[[Obj], Verdict]
    # The controller always writes `observedGeneration`, so a status without one is not its work.
    stamped: bool = False
    # Fields of `spec` that halt the controller, which may then never catch up with the generation.
    switches: tuple[str, ...] = ()


_RULES = {
    ("apps", "Deployment"): _Rule(workloads.deployment, True, ("paused",)),
    ("apps", "StatefulSet"): _Rule(workloads.stateful_set, True),
    ("apps", "DaemonSet"): _Rule(workloads.daemon_set, True),
    ("apps", "ReplicaSet"): _Rule(workloads.replica_set, True),
    ("", "ReplicationController"): _Rule(workloads.replica_set, True),
    ("apps.openshift.io", "DeploymentConfig"): _Rule(
        workloads.deployment_config, True, ("paused",)
    ),
    ("batch", "Job"): _Rule(workloads.job),
    ("batch", "CronJob"): _Rule(workloads.cron_job),
    ("", "Pod"): _Rule(pod_health),
    ("", "PersistentVolumeClaim"): _Rule(infrastructure.volume_claim),
    ("", "Service"): _Rule(infrastructure.service),
    ("networking.k8s.io", "Ingress"): _Rule(infrastructure.load_balanced),
    ("route.openshift.io", "Route"): _Rule(infrastructure.route),
    ("autoscaling", "HorizontalPodAutoscaler"): _Rule(infrastructure.autoscaler),
    CRD: _Rule(infrastructure.definition),
    ("apiregistration.k8s.io", "APIService"): _Rule(infrastructure.api_service),
}
_BUILT_IN = {(group, kind.lower()): rule for (group, kind), rule in _RULES.items()}
_CUSTOM_RESOURCE = _Rule(custom_resource, switches=("suspend", "paused"))

# A CRD's group must have a dot. Not every *.k8s.io group is built in: Gateway API's is not.
_DOTTED_BUILT_IN_GROUPS = frozenset(
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "authentication"),
        *("authorization", "certificates", "coordination", "discovery", "events", "networking"),
        *("flowcontrol.apiserver", "internal.apiserver", "node", "rbac.authorization"),
        *("resource", "scheduling", "storage", "storagemigration"),
    )
)


def subject_of(rule: HealthRule) -> tuple[str, str]:
    """Its group and kind. People paste a whole apiVersion."""
    return rule.group.partition("/")[0].lower(), rule.kind.lower()


class Judge:
    def __init__(self, rules: Sequence[HealthRule] = ()) -> None:
        """Raises ReconcilerError for a bad expression, or for two rules about one kind."""
        self._own: dict[tuple[str, str], _Rule] = {}
        for rule in rules:
            from reconciler.health.expressions import CompiledRule

            if (name := subject_of(rule)) in self._own:
                raise ReconcilerError(
                    f"there are two health rules for {rule.kind}",
                    remedy="Remove one, or give each its own group.",
                )
            self._own[name] = _Rule(CompiledRule(rule))

    def covers(self, group: str, kind: str) -> bool:
        """False for kinds that are healthy by existing, so that nobody need read or await them."""
        return self._rule(group, kind) is not None

    def assess(self, obj: Obj | None, wait_for: Condition | None = None) -> Verdict:
        """The verdict on a live object, by `wait_for` if given. No status makes this raise."""
        if obj is None:
            return Verdict(Health.MISSING, "does not exist")
        if dig(obj, "metadata", "deletionTimestamp"):
            return progressing("being deleted")
        rule = self._rule(group_of(text(obj, "apiVersion")), text(obj, "kind"))
        if wait_for:
            return _by_condition(obj, wait_for, rule)
        return _by_rule(obj, rule) if rule else healthy("exists; its kind has no health rule")

    def _rule(self, group: str, kind: str) -> _Rule | None:
        kind = kind.lower()
        # A rule with no group is for the kind in any group, unless that name is a core kind's.
        for candidate in (group,) if ("", kind) in _BUILT_IN else (group, ""):
            if own := self._own.get((candidate, kind)):
                return own
        built_in = "." not in group or group in _DOTTED_BUILT_IN_GROUPS
        return _BUILT_IN.get((group, kind), None if built_in else _CUSTOM_RESOURCE)


def _by_rule(obj: Obj, rule: _Rule) -> Verdict:
    for switch in rule.switches:
        if dig(obj, "spec", switch) is True:
            return suspended(f"spec.{switch} is set")
    if not _is_behind(obj, rule):
        return rule.verdict(obj)
    # Judged without its status, so that a user's rule can still see that the spec suspends it.
    verdict = rule.verdict({name: value for name, value in obj.items() if name != "status"})
    return verdict if verdict.health is Health.SUSPENDED else unobserved(obj)


def _by_condition(obj: Obj, wanted: Condition, rule: _Rule | None) -> Verdict:
    if _is_behind(obj, rule):
        return unobserved(obj)
    found = find(conditions(obj), wanted.type)
    goal = f"{wanted.type}={wanted.status}" + (f" ({wanted.reason})" if wanted.reason else "")
    if found and found.status == wanted.status and wanted.reason in ("", found.reason):
        return healthy(goal)
    if rule and (own := _by_rule(obj, rule)).terminal:
        return own
    now = joined(f"it is {found.status}", found.reason, found.message) if found else "not reported"
    return progressing(f"waiting for {goal}; {now}")


def _is_behind(obj: Obj, rule: _Rule | None) -> bool:
    if rule and rule.stamped:
        return count(obj, "status", "observedGeneration") < count(obj, "metadata", "generation")
    return is_stale(obj, obj.get("status"))

"""The fields that a Kustomization and a HelmRelease share."""

from dataclasses import replace

from reconciler.expand.fields import ANY, DURATION, TEXTS, UNSUPPORTED, required, same
from reconciler.expand.pool import Scope
from reconciler.model.durations import parse_duration
from reconciler.model.objects import Key, Obj
from reconciler.settings.schema import App, HealthRule

IMAGE = same(str, "name newName newTag digest")
COMMON = {
    **same(str, "targetNamespace serviceAccountName"),
    "interval": ANY,
    "timeout": DURATION,
    "suspend": bool,
    "kubeConfig": UNSUPPORTED,
    "commonMetadata": same(TEXTS, "labels annotations"),
    "dependsOn": [{**same(str, "name namespace"), "readyExpr": UNSUPPORTED}],
    "healthCheckExprs": [same(str, "apiVersion kind current inProgress failed")],
}


def with_common(app: App, spec: Obj, scope: Scope) -> App:
    account = spec.get("serviceAccountName")
    return replace(
        app,
        service_account=f"{scope.key.namespace}/{account}" if account else None,
        wait_timeout=parse_duration(spec.get("timeout", "5m")),
    )


def needs_of(spec: Obj, scope: Scope) -> tuple[Key, ...]:
    return tuple(
        scope.key._replace(
            namespace=entry.get("namespace") or scope.key.namespace,
            name=required(entry, "name", within="spec.dependsOn"),
        )
        for entry in spec.get("dependsOn", ())
    )


def health_rules(spec: Obj) -> tuple[HealthRule, ...]:
    rules = tuple(map(_rule, spec.get("healthCheckExprs", ())))
    if rules:
        from reconciler.health.judge import Judge

        Judge(rules)  # A bad expression is this definition's fault.
    return rules


def _rule(entry: Obj) -> HealthRule:
    kind, current = (
        required(entry, f, within="spec.healthCheckExprs") for f in ("kind", "current")
    )
    busy, failed = entry.get("inProgress"), entry.get("failed")
    # Flux asks whether it is in progress before it asks whether it has failed.
    degraded = f"!({busy}) && ({failed})" if busy and failed else failed
    return HealthRule(kind, current, entry.get("apiVersion", "").rpartition("/")[0], busy, degraded)

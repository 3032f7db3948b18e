"""The stats password of a router: given, generated once, or taken from the live router."""

from reconciler.model.fields import dig
from reconciler.model.objects import Key, Obj
from reconciler.render.interface import ClusterView
from reconciler.render.openshift.expression import parse_expression
from reconciler.render.openshift.generated import Ledger, storage_key
from reconciler.render.openshift.recovery import secret_text
from reconciler.render.router.objects import STATS_PASSWORD_KEY, WORKLOADS, Router


def stats_password(router: Router, view: ClusterView | None, ledger: Ledger) -> str:
    """Raises ValueError."""
    key = storage_key("statsPassword", f"Router {router.name}", router.namespace)
    if given := router.spec.statsPassword:
        ledger.supersede(key, given, any_holder=False)
        return given
    password = (
        ledger.stored.get(key)
        or (_in_use(router, view) if view else None)
        or parse_expression(r"[\a]{24}").draw()
    )
    ledger.keep(key, password)
    return password


def literal_variables(router: Router, view: ClusterView | None) -> frozenset[str]:
    """Those of the live workload's passwords that are not in a Secret yet."""
    kind = router.spec.workload
    live = view.get(WORKLOADS[kind], kind, router.namespace, router.name) if view else None
    variables = _variables(live).items()
    return frozenset(n for n, each in variables if n.endswith("_PASSWORD") and each.get("value"))


def _in_use(router: Router, view: ClusterView) -> str | None:
    def from_secret(name: str, key: str) -> str | None:
        return secret_text(view.get("v1", "Secret", router.namespace, name), key)

    for kind in sorted(WORKLOADS, key=lambda kind: kind != router.spec.workload):
        workload = view.get(WORKLOADS[kind], kind, router.namespace, router.name)
        variables = _variables(workload)
        variable = variables.get("STATS_PASSWORD", {})
        if reference := dig(variable, "valueFrom", "secretKeyRef"):
            return from_secret(reference["name"], reference["key"])
        if variable.get("value"):
            return str(variable["value"])
        if workload and (variable.get("valueFrom") or "STATS_PASSWORD_FILE" in variables):
            raise ValueError(
                f"{Key.of(workload)} has a stats password that cannot be read back, "
                "and a new one would replace it. Set statsPassword to the one in use."
            )
    return from_secret(router.credentials_secret, STATS_PASSWORD_KEY)


def _variables(workload: Obj | None) -> dict[str, Obj]:
    containers = dig(workload, "spec", "template", "spec", "containers") or ()
    return {each["name"]: each for container in containers for each in container.get("env") or ()}

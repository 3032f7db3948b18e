"""The stats password of a router: given, generated once, or taken from the live router."""

from collections.abc import Sequence

from reconciler.model.fields import dig
from reconciler.model.objects import Key, Manifest, Obj
from reconciler.render.interface import Request
from reconciler.render.openshift import documents
from reconciler.render.openshift.expression import parse_expression
from reconciler.render.openshift.generated import Ledger, storage_key
from reconciler.render.openshift.predecessors import Predecessors
from reconciler.render.openshift.recovery import secret_text
from reconciler.render.router.objects import (
    STATS_PASSWORD_KEY,
    WORKLOADS,
    Router,
    every_possible_part,
)
from reconciler.settings.schema import Edit


class LiveRouter:
    """The parts of a router that are in the cluster, wherever edits have put them."""

    def __init__(
        self, router: Router, document: Manifest, request: Request, edits: Sequence[Edit]
    ) -> None:
        self._parts = [documents.made_by(document, b, False) for b in every_possible_part(router)]
        self._view = request.view
        self._live = Predecessors(request.view, request.app, edits) if request.view else None

    def part(self, kind: str, name: str) -> Obj | None:
        (part,) = (p for p in self._parts if (p.body["kind"], Key.of(p.body).name) == (kind, name))
        found = self._live.of(part) if self._live else []
        return found[0][1] if found else None

    def secret_beside(self, workload: Obj, name: str) -> Obj | None:
        namespace = Key.of(workload).namespace
        return self._view.get("v1", "Secret", namespace, name) if self._view else None


def stats_password(router: Router, live: LiveRouter, ledger: Ledger) -> str:
    """Raises ValueError."""
    key = storage_key("statsPassword", f"Router {router.name}", router.namespace)
    if given := router.spec.statsPassword:
        ledger.supersede(key, given, any_holder=False)
        return given
    password = (
        ledger.stored.get(key)
        or password_in_use(router, live)
        or parse_expression(r"[\a]{24}").draw()
    )
    ledger.keep(key, password)
    return password


def literal_variables(router: Router, live: LiveRouter) -> frozenset[str]:
    """Those of the live workload's passwords that are not in a Secret yet."""
    variables = _variables(live.part(router.spec.workload, router.name)).items()
    return frozenset(n for n, each in variables if n.endswith("_PASSWORD") and each.get("value"))


def password_in_use(router: Router, live: LiveRouter) -> str | None:
    for kind in sorted(WORKLOADS, key=lambda kind: kind != router.spec.workload):
        workload = live.part(kind, router.name)
        variables = _variables(workload)
        variable = variables.get("STATS_PASSWORD", {})
        if workload and (reference := dig(variable, "valueFrom", "secretKeyRef")):
            return secret_text(live.secret_beside(workload, reference["name"]), reference["key"])
        if variable.get("value"):
            return str(variable["value"])
        if workload and (variable.get("valueFrom") or "STATS_PASSWORD_FILE" in variables):
            raise ValueError(
                f"{Key.of(workload)} has a stats password that cannot be read back, "
                "and a new one would replace it. Set statsPassword to the one in use."
            )
    return secret_text(live.part("Secret", router.credentials_secret), STATS_PASSWORD_KEY)


def _variables(workload: Obj | None) -> dict[str, Obj]:
    containers = dig(workload, "spec", "template", "spec", "containers") or ()
    return {each["name"]: each for container in containers for each in container.get("env") or ()}

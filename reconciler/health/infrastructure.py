"""Rules for the built-in kinds that run no pods: storage, traffic, scaling and API extensions."""

import json

from reconciler.health.status import (
    Reported,
    conditions,
    degraded,
    find,
    healthy,
    joined,
    mappings,
    progressing,
    read_conditions,
    text,
)
from reconciler.model.health import Verdict
from reconciler.model.objects import Obj


def volume_claim(obj: Obj) -> Verdict:
    phase = text(obj, "status", "phase")
    if phase == "Lost":
        return degraded("its volume no longer exists", terminal=True)
    return healthy("bound") if phase == "Bound" else progressing("not bound to a volume yet")


def service(obj: Obj) -> Verdict:
    return load_balanced(obj) if text(obj, "spec", "type") == "LoadBalancer" else healthy()


def load_balanced(obj: Obj) -> Verdict:
    for address in mappings(obj, "status", "loadBalancer", "ingress"):
        return healthy(text(address, "hostname") or text(address, "ip"))
    return progressing("no load balancer address yet")


def route(obj: Obj) -> Verdict:
    host = text(obj, "spec", "host")
    verdict = progressing("no router has admitted it yet")
    for ingress in mappings(obj, "status", "ingress"):
        # A route has no observedGeneration; an answer about another host is an old one.
        if host and text(ingress, "host") not in ("", host):
            continue
        router = f"router {text(ingress, 'routerName')}".strip()
        reported = read_conditions(obj, mappings(ingress, "conditions"))
        if refusal := find(reported, "Admitted", "False"):
            return degraded(joined(f"refused by {router}", str(refusal)))
        if find(reported, "Admitted", "True"):
            verdict = healthy(f"admitted by {router}")
    return verdict


def autoscaler(obj: Obj) -> Verdict:
    reported = conditions(obj) or _annotated_conditions(obj)
    unable = find(reported, "AbleToScale", "False")
    if unable and unable.reason.startswith("Failed"):
        return degraded(str(unable))
    if inactive := find(reported, "ScalingActive", "False"):
        # Metrics come a minute or so after the pods, which serve in the meantime.
        misconfigured = inactive.reason.endswith("Selector")
        return degraded(str(inactive)) if misconfigured else healthy(f"not scaling: {inactive}")
    # The controller first looks at an autoscaler after 15 s, and nothing depends on that.
    return healthy("able to scale" if reported else "not evaluated yet")


def _annotated_conditions(obj: Obj) -> list[Reported]:
    """autoscaling/v1 has no field for conditions, so the server puts them in an annotation."""
    try:
        entries = json.loads(
            obj["metadata"]["annotations"]["autoscaling.alpha.kubernetes.io/conditions"]
        )
    except (KeyError, TypeError, ValueError, RecursionError):
        return []
    return read_conditions(obj, mappings(entries))


def definition(obj: Obj) -> Verdict:
    reported = conditions(obj)
    if refused := find(reported, "NamesAccepted", "False"):
        return degraded(str(refused), terminal=True)
    if find(reported, "Established", "True"):
        return healthy("established")
    return progressing("not established yet")


def api_service(obj: Obj) -> Verdict:
    available = find(conditions(obj), "Available")
    if available and available.status == "True":
        return healthy("available")
    return progressing(str(available or "not available yet"))

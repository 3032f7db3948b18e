"""The part of a load balancer, an ingress controller and OpenShift's router: give an address."""

from reconciler.model.fields import dig
from reconciler.sandbox.node.writes import LOOPBACK, Object, Write, condition, set_status, simulated

_DOMAIN = "apps.sandbox.test"


def react_to_service(service: Object) -> list[Write]:
    return react_to_ingress(service) if service["spec"]["type"] == "LoadBalancer" else []


def react_to_ingress(obj: Object) -> list[Write]:
    if simulated(obj) == "pending":
        return []
    return set_status(obj, {"loadBalancer": {"ingress": [{"ip": LOOPBACK}]}})


def react_to_route(route: Object) -> list[Write]:
    if simulated(route) == "pending":
        return []
    admitted = condition("Admitted", True)
    if simulated(route) == "failed":
        admitted = condition("Admitted", False, "HostAlreadyClaimed", "simulated by the sandbox")
    metadata = route["metadata"]
    ingress = {
        "host": dig(route, "spec", "host")
        or f"{metadata['name']}-{metadata['namespace']}.{_DOMAIN}",
        "routerName": "default",
        "wildcardPolicy": "None",
        "conditions": [admitted],
    }
    return set_status(route, {"ingress": [ingress]})

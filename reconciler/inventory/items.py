"""What the inventory keeps of a pod, Service or Route. The rest of each object is dropped."""

import sys
from dataclasses import dataclass
from typing import Any

from reconciler.kube.discovery import PODS, Resource
from reconciler.model.fields import dig
from reconciler.model.objects import Key, Obj, group_of

SERVICES = Resource("", "v1", "Service", "services")
ROUTES = Resource("route.openshift.io", "v1", "Route", "routes")

# Tools keep whole copies of an object, secret values included, in annotations such as these.
_COPIES = ("last-applied", "kapp.k14s.io/original", "objectset.rio.cattle.io/applied")
_PORT_FIELDS = ("name", "port", "protocol", "targetPort", "nodePort")
# The variable that each field of a spec becomes.
SERVICE_FIELDS = {
    "type": "type",
    "ports": "ports",
    "clusterIP": "cluster_ip",
    "selector": "selector",
    "externalIPs": "external_ips",
    "externalName": "external_name",
    "externalTrafficPolicy": "external_traffic_policy",
    "healthCheckNodePort": "health_check_node_port",
    "loadBalancerIP": "load_balancer_ip",
}
# Ansible reserves the name `port`, and warns of any host that has it.
ROUTE_FIELDS = {"host": "host", "path": "path", "port": "route_port"}


@dataclass(frozen=True, slots=True)
class Item:
    owners: tuple[Key, ...]
    variables: Obj
    containers: tuple[Obj, ...] = ()


def owners_only(obj: Obj) -> Item:
    return Item(_owners(obj["metadata"]), {})


def pod(obj: Obj) -> Item:
    metadata, spec, status = obj["metadata"], obj["spec"], obj.get("status") or {}
    variables = {
        **_common("pod", metadata),
        "pod_name": metadata["name"],
        "pod_node_name": _shared(spec.get("nodeName")),
        "pod_host_ip": _shared(status.get("hostIP")),
        "pod_ip": status.get("podIP"),
        "pod_phase": _shared(status.get("phase")),
        "pod_uid": metadata["uid"],
        "pod_resource_version": metadata["resourceVersion"],
        "pod_self_link": _link(PODS, metadata),
    }
    seen = {entry["name"]: entry for entry in status.get("containerStatuses") or ()}
    ended = status.get("phase") in ("Succeeded", "Failed")
    containers = (_container(one, seen.get(one["name"], {}), ended) for one in spec["containers"])
    return Item(_owners(metadata), variables, tuple(containers))


def _container(spec: Obj, status: Obj, pod_ended: bool) -> Obj:
    state = next(iter(status.get("state") or ()), "terminated" if pod_ended else "waiting")
    return {
        "container_name": _shared(spec["name"]),
        "container_image": _shared(spec.get("image")),
        "container_state": _shared(state.capitalize()),
        "container_ready": status.get("ready", False),
    }


def service(obj: Obj) -> Item:
    spec = obj.get("spec") or {}
    variables = {name: spec[field] for field, name in SERVICE_FIELDS.items() if spec.get(field)}
    variables["cluster_ip"] = spec.get("clusterIP")
    variables["ports"] = [
        {field: port.get(field) for field in _PORT_FIELDS} for port in spec.get("ports") or ()
    ]
    if ingress := dig(obj, "status", "loadBalancer", "ingress"):
        variables["load_balancer"] = [
            {"hostname": entry.get("hostname"), "ip": entry.get("ip")} for entry in ingress
        ]
    return _item("service", SERVICES, obj["metadata"], variables)


def route(obj: Obj) -> Item:
    variables = {name: dig(obj, "spec", field) for field, name in ROUTE_FIELDS.items()}
    return _item("route", ROUTES, obj["metadata"], variables)


def _item(object_type: str, resource: Resource, metadata: Obj, variables: Obj) -> Item:
    identity = {
        "uid": metadata["uid"],
        "resource_version": metadata["resourceVersion"],
        "self_link": _link(resource, metadata),
    }
    return Item(_owners(metadata), _common(object_type, metadata) | identity | variables)


def _common(object_type: str, metadata: Obj) -> Obj:
    return {
        "object_type": object_type,
        "kube_namespace": _shared(metadata["namespace"]),
        "labels": {name: _shared(text) for name, text in metadata.get("labels", {}).items()},
        "annotations": {
            name: _shared(text)
            for name, text in metadata.get("annotations", {}).items()
            if not any(copy in name for copy in _COPIES)
        },
    }


def _owners(metadata: Obj) -> tuple[Key, ...]:
    """Each in the object's own namespace, since a reference does not say if its kind has one."""
    namespace = metadata.get("namespace", "")
    return tuple(
        Key(group_of(owner["apiVersion"]), owner["kind"], namespace, owner["name"])
        for owner in metadata.get("ownerReferences") or ()
        if (owner["apiVersion"], owner["kind"]) != ("v1", "Node")
    )


def _link(resource: Resource, metadata: Obj) -> str:
    """Servers no longer send selfLink."""
    return resource.path(metadata["namespace"], metadata["name"])


def _shared(text: str | None) -> Any:
    """Replicas repeat their values; one copy of each is enough."""
    return text and sys.intern(text)

"""One cluster's findings as Ansible hosts, with secret values hidden."""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any

from reconciler.inventory.apps import Claims
from reconciler.inventory.items import ROUTE_FIELDS, SERVICE_FIELDS
from reconciler.inventory.survey import Findings
from reconciler.kube.credentials import Credentials
from reconciler.model.objects import HIDDEN, Obj

Scrub = Callable[[str], str]

_INFIX = {"Service": "svc", "Route": "route"}
_KEYED_BY_USERS = {"labels": "labels", "selector": "labels", "annotations": "annotations"}
# What comes from a manifest's values, as opposed to its identity or its status.
_FROM_MANIFESTS = frozenset(("labels", "annotations", "container_image", "load_balancer")).union(
    SERVICE_FIELDS.values(), ROUTE_FIELDS.values()
) - {"type"}


def build_hosts(
    cluster: str, found: Findings, apps: Sequence[Obj], credentials: Credentials, scrub: Scrub
) -> dict[str, Obj]:
    claims = Claims(apps, found.hosts | found.owners)
    clean = functools.cache(lambda text: text if scrub(text) == text else HIDDEN)
    prefix = "ansible_oc_" if found.openshift else "ansible_kubectl_"
    connection = {
        "ansible_connection": "community.okd.oc" if found.openshift else "kubernetes.core.kubectl",
        **{prefix + name: value for name, value in _pointers(credentials).items()},
    }
    pod, container, namespace = (prefix + name for name in ("pod", "container", "namespace"))
    hosts = {}
    for key, item in found.hosts.items():
        claim = claims.of(key)
        shared = _hide(item.variables, claim.hidden, clean)
        shared |= {"cluster_name": cluster, "reconciler_apps": sorted(claim.apps), "stale": False}
        if key.kind in _INFIX:
            hosts[f"{key.name}.{key.namespace}.{_INFIX[key.kind]}.{cluster}"] = shared
        for own in item.containers:
            name = own["container_name"]
            hosts[f"{key.name}_{name}.{key.namespace}.{cluster}"] = {
                **shared,
                **_hide(own, claim.hidden, clean),
                **connection,
                pod: key.name,
                container: name,
                namespace: key.namespace,
            }
    return hosts


def _pointers(credentials: Credentials) -> dict[str, str]:
    """What leads kubectl to the same cluster, whichever context is current by then."""
    pointers = {"context": credentials.context} if credentials.context else {}
    if len(credentials.files) == 1:  # The plugin takes one file; several stay in $KUBECONFIG.
        pointers["kubeconfig"] = str(credentials.files[0])
    if credentials.host_given:
        # Without a kubeconfig, kubectl would show this server the default context's credentials.
        pointers |= {"host": credentials.host} | ({} if pointers else {"kubeconfig": os.devnull})
    return pointers


def _hide(variables: Obj, hidden: frozenset[str], clean: Scrub) -> Obj:
    shown = dict(variables)
    for name in _FROM_MANIFESTS.intersection(variables):
        value = variables[name]
        if name in hidden:  # The keys, too, may be the secret.
            value = value and ({HIDDEN: HIDDEN} if isinstance(value, dict) else HIDDEN)
        elif kind := _KEYED_BY_USERS.get(name):
            value = {
                clean(key): HIDDEN if f"{kind}.{key}" in hidden else clean(text)
                for key, text in value.items()
            }
        else:
            value = _mapped(value, clean)
        if value != variables[name]:  # Equal ones stay shared with the findings.
            shown[name] = value
    return shown


def _mapped(value: Any, change: Scrub) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {name: _mapped(child, change) for name, child in value.items()}
    if isinstance(value, list):
        return [_mapped(child, change) for child in value]
    return value

"""Where an object names a ConfigMap or Secret of its own namespace."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from reconciler.model.objects import FieldPath, Obj, group_of


class Reference(NamedTuple):
    kind: str
    name: str
    path: FieldPath


_SECRET_REF_VOLUMES = ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")
_IN_CONTAINER = {
    "env.*.valueFrom.configMapKeyRef.name": "ConfigMap",
    "env.*.valueFrom.secretKeyRef.name": "Secret",
    "envFrom.*.configMapRef.name": "ConfigMap",
    "envFrom.*.secretRef.name": "Secret",
}
_IN_POD = {
    "imagePullSecrets.*.name": "Secret",
    "volumes.*.configMap.name": "ConfigMap",
    "volumes.*.secret.secretName": "Secret",
    "volumes.*.projected.sources.*.configMap.name": "ConfigMap",
    "volumes.*.projected.sources.*.secret.name": "Secret",
    "volumes.*.azureFile.secretName": "Secret",
    "volumes.*.csi.nodePublishSecretRef.name": "Secret",
    **{f"volumes.*.{volume}.secretRef.name": "Secret" for volume in _SECRET_REF_VOLUMES},
    **{
        f"{containers}.*.{pattern}": kind
        for containers in ("containers", "initContainers", "ephemeralContainers")
        for pattern, kind in _IN_CONTAINER.items()
    },
}
_IN_KIND = {
    ("", "ServiceAccount"): {"secrets.*.name": "Secret", "imagePullSecrets.*.name": "Secret"},
    ("networking.k8s.io", "Ingress"): {"spec.tls.*.secretName": "Secret"},
    ("route.openshift.io", "Route"): {"spec.tls.externalCertificate.name": "Secret"},
}
_RBAC_NAMES = {"configmaps": "ConfigMap", "secrets": "Secret"}


def references(body: Obj) -> Iterator[Reference]:
    for path, spec in pod_specs(body):
        yield from pod_references(spec, path)
    group_kind = group_of(body.get("apiVersion", "")), body["kind"]
    yield from _matches(body, (), _IN_KIND.get(group_kind, {}))
    if group_kind == ("rbac.authorization.k8s.io", "Role"):
        yield from _granted(body)


def pod_specs(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Obj]]:
    """Found by their shape, so that custom workloads count as much as built-in ones."""
    if isinstance(value, dict) and isinstance(value.get("containers"), list):
        yield path, value
        return
    for step, child in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(child, dict | list):
            yield from pod_specs(child, (*path, step))


def pod_references(spec: Obj, path: FieldPath) -> Iterator[Reference]:
    return _matches(spec, path, _IN_POD)


def _granted(role: Obj) -> Iterator[Reference]:
    """Only in rules about one kind: in any other, the name also stands for other objects."""
    for path, rule in _find(role, (), ["rules", "*"]):
        for resource, kind in _RBAC_NAMES.items():
            if isinstance(rule, dict) and rule.get("resources") == [resource]:
                yield from _matches(rule, path, {"resourceNames.*": kind})


def _matches(value: Obj, path: FieldPath, patterns: dict[str, str]) -> Iterator[Reference]:
    for pattern, kind in patterns.items():
        steps = pattern.split(".")
        if steps[0] in value:
            for place, name in _find(value, path, steps):
                if isinstance(name, str):
                    yield Reference(kind, name, place)


def _find(value: Any, path: FieldPath, steps: list[str]) -> Iterator[tuple[FieldPath, Any]]:
    if not steps:
        yield path, value
    elif steps[0] == "*" and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _find(item, (*path, index), steps[1:])
    elif isinstance(value, dict) and steps[0] in value:
        yield from _find(value[steps[0]], (*path, steps[0]), steps[1:])

"""Minimal CRDs that stand in for OpenShift's own APIs. They store anything and check nothing."""

from typing import Any

_GROUPS = {
    "Route": "route",
    "DeploymentConfig": "apps",
    "Template": "template",
    "ImageStream": "image",
    "BuildConfig": "build",
}
_SHORT_NAMES = {"DeploymentConfig": ["dc"], "ImageStream": ["is"], "BuildConfig": ["bc"]}
_SCALE = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}


def definitions() -> list[dict[str, Any]]:
    return [_definition(kind, f"{group}.openshift.io") for kind, group in _GROUPS.items()]


def _definition(kind: str, group: str) -> dict[str, Any]:
    plural = f"{kind.lower()}s"
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {
            "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        },
        "subresources": {"status": {}, **({"scale": _SCALE} if kind == "DeploymentConfig" else {})},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "shortNames": _SHORT_NAMES.get(kind, [])},
            "versions": [version],
        },
    }

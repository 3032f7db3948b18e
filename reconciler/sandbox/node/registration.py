"""The Node object. It has no address, so `kubectl logs` and `exec` fail without dialling one."""

from reconciler.sandbox.node.writes import NODE_NAME, Write, condition
from reconciler.sandbox.tools import KUBERNETES_VERSION

_CAPACITY = {"cpu": "1000", "memory": "1000Gi", "pods": "100000"}


def register() -> Write:
    labels = {
        "kubernetes.io/hostname": NODE_NAME,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": "amd64",
    }
    status = {
        "capacity": _CAPACITY,
        "allocatable": _CAPACITY,
        "conditions": [condition("Ready", True, "Simulated", "containers do not run")],
        "nodeInfo": {"kubeletVersion": f"v{KUBERNETES_VERSION}", "operatingSystem": "linux"},
    }
    node = {"metadata": {"name": NODE_NAME, "labels": labels}, "status": status}
    return Write("POST", "/api/v1/nodes", node)

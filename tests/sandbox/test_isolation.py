"""The API server calls out to loopback addresses and to nothing else.

0.0.0.0 stands for the outside: Go does not count it as loopback, yet a call that slipped through
would only reach this test's own socket.
"""

import socket

import pytest

from reconciler.model.fields import dig
from tests.support.waiting import eventually


@pytest.fixture
def port():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield closed.getsockname()[1]


@pytest.fixture
def outside(kubectl, namespace, port):
    kubectl("create", "service", "externalname", "out", "--external-name=0.0.0.0", "-n", namespace)
    return {"namespace": namespace, "name": "out", "port": port}


def test_webhooks(kubectl, namespace, port, outside):
    targets = {
        "loopback": {"url": f"https://127.0.0.1:{port}"},
        "url": {"url": f"https://0.0.0.0:{port}"},
        "service": {"service": outside},
    }
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    webhooks = [
        {
            "name": f"{name}.example.test",
            "clientConfig": target,
            "rules": [{**rule, "operations": ["CREATE"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "matchConditions": [{"name": "own", "expression": f"request.name == '{name}'"}],
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        for name, target in targets.items()
    ]
    kind = "ValidatingWebhookConfiguration"
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind}
    kubectl.apply({**head, "metadata": {"name": namespace}, "webhooks": webhooks})

    def refusal(name):
        create = ("create", "configmap", name, "-n", namespace, "--dry-run=server")
        return eventually(lambda: kubectl.run(*create).stderr)

    try:
        assert f"dial tcp 127.0.0.1:{port}" in refusal("loopback")
        assert "proxyconnect" in refusal("url")
        assert "proxyconnect" in refusal("service")
    finally:
        kubectl("delete", kind, namespace)


def test_api_services(kubectl, namespace, outside):
    group = f"{namespace}.example.test"
    priorities = {"groupPriorityMinimum": 100, "versionPriority": 100}
    spec = {"group": group, "version": "v1", "service": outside, **priorities}
    head = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService"}
    kubectl.apply({**head, "metadata": {"name": f"v1.{group}"}, "spec": spec})
    try:
        path = ("status", "conditions", 0, "message")
        message = eventually(lambda: dig(kubectl.json("get", "apiservice", f"v1.{group}"), *path))
        assert "proxyconnect" in message
    finally:
        kubectl("delete", "apiservice", f"v1.{group}")

"""Plain requests to the sandbox, for tests that look and meddle too often to start kubectl."""

import json
import ssl
from contextlib import closing
from http.client import HTTPSConnection
from urllib.parse import urlsplit

from reconciler.sandbox.credentials import write_kubeconfig
from tests.support.waiting import eventually

_GROUPS = {
    "apis/apps/v1": "deployments statefulsets replicasets",
    "apis/coordination.k8s.io/v1": "leases",
    "apis/rbac.authorization.k8s.io/v1": "roles rolebindings",
}
_PREFIXES = {plural: prefix for prefix, plurals in _GROUPS.items() for plural in plurals.split()}


def connect(sandbox):
    tls = ssl.create_default_context(cafile=sandbox.ca_file)
    return HTTPSConnection(urlsplit(sandbox.url).netloc, timeout=60, context=tls)


class Api:
    """One namespace. Objects are named as `configmaps/settings`, or by a whole path."""

    def __init__(self, sandbox, namespace):
        self.sandbox = sandbox
        self.namespace = namespace

    def path(self, name):
        prefix = _PREFIXES.get(name.partition("/")[0], "api/v1")
        return name if name[0] == "/" else f"/{prefix}/namespaces/{self.namespace}/{name}"

    def send(self, method, name, body=None, query="", content_type="application/json"):
        """The status code and the answer."""
        headers = {"Authorization": f"Bearer {self.sandbox.token}", "Content-Type": content_type}
        with closing(connect(self.sandbox)) as connection:
            data = None if body is None else json.dumps(body)
            connection.request(method, f"{self.path(name)}?{query}", data, headers)
            response = connection.getresponse()
            return response.status, json.load(response)

    def _must(self, *request):
        code, answer = self.send(*request)
        assert code < 300, answer
        return answer

    def get(self, name):
        """None for what is missing or being deleted."""
        code, found = self.send("GET", name)
        assert code in (200, 404), found
        return None if code == 404 or "deletionTimestamp" in found["metadata"] else found

    def uid(self, name):
        return self.get(name)["metadata"]["uid"]

    def list(self, plural, labels=""):
        items = self._must("GET", plural, None, f"labelSelector={labels}")["items"]
        return {item["metadata"]["name"]: item for item in items}

    def create(self, plural, obj, manager="kubectl-create"):
        return self._must("POST", plural, obj, f"fieldManager={manager}")

    def patch(self, name, patch, manager="kubectl-patch", form="strategic-merge"):
        content_type = f"application/{form}-patch+json"
        return self._must("PATCH", name, patch, f"fieldManager={manager}", content_type)

    def delete(self, name):
        self._must("DELETE", name)

    def kubeconfig_for(self, verbs, folder, resources=("*",)):
        """Credentials that may do only this, and only here."""
        rules = [{"apiGroups": ["*"], "resources": resources, "verbs": verbs}]
        named = {"metadata": {"name": "limited"}}
        subjects = [{"kind": "ServiceAccount", "name": "limited", "namespace": self.namespace}]
        role = {"kind": "Role", "name": "limited"}
        self.create("serviceaccounts", named)
        self.create("roles", {**named, "rules": rules})
        self.create("rolebindings", {**named, "subjects": subjects, "roleRef": role})
        attributes = {"namespace": self.namespace, "verb": verbs[0], "resource": resources[0]}
        user = f"system:serviceaccount:{self.namespace}:limited"
        review = {"spec": {"user": user, "resourceAttributes": attributes}}
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(lambda: self.create(reviews, review)["status"]["allowed"])
        token = self.create("serviceaccounts/limited/token", {"spec": {}})["status"]["token"]
        write_kubeconfig(folder / "limited", self.sandbox.url, self.sandbox.ca_file, token)
        return folder / "limited"

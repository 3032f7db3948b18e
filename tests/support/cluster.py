"""Looking at a sandbox from outside the product: through kubectl, and through the audit log."""

import json
import subprocess
import uuid
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from tests.support.waiting import eventually


class Kubectl:
    def __init__(self, sandbox):
        self.sandbox = sandbox

    def run(self, *args, input=None):
        """The finished process, for its exit code and stderr."""
        command = [
            self.sandbox.bin / "kubectl",
            f"--kubeconfig={self.sandbox.kubeconfig}",
            f"--cache-dir={self.sandbox.ca_file.parent / 'kubectl-cache'}",
            *map(str, args),
        ]
        return subprocess.run(
            command, input=input or "", capture_output=True, encoding="utf-8", timeout=120
        )

    def __call__(self, *args, input=None, check=True):
        done = self.run(*args, input=input)
        assert not (check and done.returncode), f"kubectl {args}: {done.stderr}"
        return done.stdout

    def json(self, *args):
        """The parsed output of, say, `kubectl.json("get", "pods", "-n", namespace)`."""
        return json.loads(self(*args, "-o", "json"))

    def apply(self, *objects, namespace=None):
        """A client-side apply, as a person would do it."""
        listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return self("apply", "-f", "-", *(["-n", namespace] if namespace else []), input=listing)

    def new_namespace(self):
        """Creates one with a unique name. Pods need its default account, so this waits for it."""
        name = f"test-{uuid.uuid4().hex[:10]}"
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
        self("create", "--raw", "/api/v1/namespaces", "-f", "-", input=json.dumps(body))
        if self.sandbox.controllers:
            account = f"/api/v1/namespaces/{name}/serviceaccounts/default"
            eventually(lambda: self("get", "--raw", account, check=False))
        return name


@dataclass(frozen=True)
class Request:
    verb: str  # get, list, watch, create, update, patch, delete or deletecollection
    resource: str  # "deployments", "pods/status"; empty for discovery
    namespace: str
    name: str
    dry_run: bool  # as the query says: a delete that says so only in its body is not seen
    code: int
    uri: str

    @property
    def writes(self):
        return self.verb not in ("get", "list", "watch") and not self.dry_run


class Audit:
    """The requests that the API server has answered since this was made, or since `mark()`."""

    def __init__(self, sandbox):
        self._log = sandbox.audit_log
        self.mark()

    def mark(self):
        self._offset = self._log.stat().st_size

    def requests(self, agent="reconciler/"):
        with self._log.open("rb") as log:
            log.seek(self._offset)
            # The server may be midway through a line, at the mark or at the end.
            lines = log.read().split(b"\n")[:-1]
        events = (json.loads(line) for line in lines if line.startswith(b'{"kind":"Event"'))
        return [
            _request(event)
            for event in events
            if event.get("userAgent", "").startswith(agent)
            # A watch is logged twice, and counts when it starts.
            and (event["stage"] == "ResponseStarted") == (event["verb"] == "watch")
        ]

    def writes(self, agent="reconciler/"):
        return [request for request in self.requests(agent) if request.writes]


def _request(event):
    target = event.get("objectRef", {})
    return Request(
        verb=event["verb"],
        resource="/".join(target[key] for key in ("resource", "subresource") if key in target),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        dry_run="dryRun" in parse_qs(urlsplit(event["requestURI"]).query),
        code=event.get("responseStatus", {}).get("code", 0),
        uri=event["requestURI"],
    )

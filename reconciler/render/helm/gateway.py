"""The cluster as helm sees it: a read-only API on loopback that lives for one render.

Given the real server, helm would hold its credentials, refuse a chart whose CRDs are not installed
yet, read every object that it rendered, and not tell what the chart looked up. Given none, it
would claim APIs that Kubernetes has removed.

Helm finds kinds in two ways. `lookup` asks for one group's own list; all else uses aggregated
discovery. The two name a kind's resource differently here, and only `lookup`'s name leads on.
"""

import contextlib
import secrets
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import orjson

from reconciler.model.objects import Obj

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_LOOKUP = "lookup-"


class Query(NamedTuple):
    api_version: str
    kind: str
    namespace: str
    name: str  # Empty for a list.


Answer = Callable[[Query], Obj | None]


class Api:
    """Answers GET requests. `api_versions` holds `group/version` and `group/version/Kind`."""

    def __init__(self, version: str, api_versions: Iterable[str], answer: Answer) -> None:
        self._version = version
        self._answer = answer
        self._kinds: dict[str, list[str]] = defaultdict(list)
        for entry in sorted(api_versions):
            api_version, _, kind = entry.rpartition("/")
            if kind[:1].isupper():
                self._kinds[api_version].append(kind)
            else:
                self._kinds.setdefault(entry, [])

    def get(self, steps: list[str]) -> Obj | None:
        match steps:
            case ["version"]:
                major, minor = self._version.removeprefix("v").split(".")[:2]
                return {"major": major, "minor": minor, "gitVersion": self._version}
            case ["api" | "apis" as top]:
                return self._discovery(core=top == "api")
            case ["api", version, *rest]:
                return self._within(version, rest)
            case ["apis", group, version, *rest]:
                return self._within(f"{group}/{version}", rest)
        return None

    def _discovery(self, core: bool) -> Obj:
        groups = defaultdict(list)
        for api_version, kinds in self._kinds.items():
            group, _, version = api_version.rpartition("/")
            resources = [
                {
                    "resource": f"unread-{kind.lower()}",
                    "singularResource": kind.lower(),
                    "responseKind": {"group": group, "version": version, "kind": kind},
                    "scope": "Namespaced",
                    "verbs": ["get"],
                }
                for kind in kinds
            ]
            if core == (not group):
                groups[group].append({"version": version, "resources": resources})
        items = [{"metadata": {"name": name}, "versions": found} for name, found in groups.items()]
        return {"kind": "APIGroupDiscoveryList", "items": items}

    def _within(self, api_version: str, steps: list[str]) -> Obj | None:
        if not steps and api_version in self._kinds:
            resources = [
                {"name": _LOOKUP + kind, "kind": kind, "namespaced": True, "verbs": ["get", "list"]}
                for kind in self._kinds[api_version]
            ]
            return {"kind": "APIResourceList", "groupVersion": api_version, "resources": resources}
        namespace, steps = (steps[1], steps[2:]) if len(steps) > 2 else ("", steps)
        if not steps or not steps[0].startswith(_LOOKUP):
            return None
        kind = steps[0].removeprefix(_LOOKUP)
        return self._answer(Query(api_version, kind, namespace, "".join(steps[1:])))


@contextlib.contextmanager
def serving(api: Api) -> Iterator[Obj]:
    """A kubeconfig for the API. A failed answer is raised at the end, in place of helm's error."""
    # Clients send no token over plain HTTP, so the address itself is the credential.
    token = secrets.token_hex(16)
    failures: list[Exception] = []

    class Handler(BaseHTTPRequestHandler):
        timeout = 30

        def do_GET(self) -> None:
            given, *steps = map(unquote, urlsplit(self.path).path.removeprefix("/").split("/"))
            status, body = 404, None
            try:
                body = (
                    api.get(steps)
                    if secrets.compare_digest(given.encode(), token.encode())
                    else None
                )
            except Exception as error:
                status = 403
                failures.append(error)
            self.send_response(200 if body else status)
            aggregated = steps in (["api"], ["apis"])
            self.send_header("Content-Type", _AGGREGATED if aggregated else "application/json")
            with contextlib.suppress(OSError):
                self.end_headers()
                self.wfile.write(orjson.dumps(body) if body else b"")

        def log_message(self, format: str, *args: Any) -> None:
            """The request line holds the token."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True)
        thread.start()
        address = f"http://127.0.0.1:{server.server_port}/{token}"
        try:
            yield {
                "clusters": [{"name": "view", "cluster": {"server": address}}],
                "contexts": [{"name": "view", "context": {"cluster": "view"}}],
                "current-context": "view",
            }
        finally:
            server.shutdown()
            thread.join()
            if failures:
                raise failures[0] from None

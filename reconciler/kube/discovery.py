"""Which kinds a cluster serves, and where. A broken API group affects only its own kinds."""

import asyncio
import time
from dataclasses import dataclass
from urllib.parse import quote

from reconciler.kube.client import Client
from reconciler.model.errors import ReconcilerError, suggest
from reconciler.model.fields import dig
from reconciler.model.objects import Obj
from reconciler.model.tasks import each

_ACCEPT = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList"
    for version in ("v2", "v2beta1")
)


@dataclass(frozen=True, slots=True)
class Resource:
    group: str
    version: str
    kind: str
    plural: str
    namespaced: bool = True
    has_status: bool = False
    aliases: tuple[str, ...] = ()

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def group_kind(self) -> tuple[str, str]:
        return self.group, self.kind

    def path(self, namespace: str = "", name: str = "") -> str:
        path = f"/apis/{self.api_version}" if self.group else f"/api/{self.version}"
        if namespace and self.namespaced:
            path += f"/namespaces/{quote(namespace, safe='')}"
        return f"{path}/{self.plural}" + (f"/{quote(name, safe='')}" if name else "")


SECRETS = Resource("", "v1", "Secret", "secrets")
NAMESPACES = Resource("", "v1", "Namespace", "namespaces", namespaced=False)
PODS = Resource("", "v1", "Pod", "pods")
EVENTS = Resource("", "v1", "Event", "events")
LEASES = Resource("coordination.k8s.io", "v1", "Lease", "leases")


# Other groups under k8s.io, such as Gateway API's, come from CRDs.
_BUILT_IN_GROUPS = frozenset(
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "certificates"),
        *("coordination", "discovery", "events", "flowcontrol.apiserver", "networking", "node"),
        *("rbac.authorization", "resource", "scheduling", "storage"),
    )
)


def is_built_in(group: str) -> bool:
    return "." not in group or group in _BUILT_IN_GROUPS


class Catalog:
    """One reading of discovery. Where a kind has several versions, the preferred comes first."""

    def __init__(self, groups: list[Obj]) -> None:
        self.resources: list[Resource] = []
        self.listable: set[tuple[str, str]] = set()
        self.unavailable_groups: set[str] = set()
        for group in groups:
            for version in group.get("versions") or ():
                self._add(dig(group, "metadata", "name") or "", version)
        self._exact = {(found.api_version, found.kind): found for found in reversed(self.resources)}
        self._preferred = {found.group_kind: found for found in reversed(self.resources)}

    def _add(self, group: str, version: Obj) -> None:
        if version.get("freshness") == "Stale":
            self.unavailable_groups.add(group)
        for entry in version.get("resources") or ():
            kind = dig(entry, "responseKind", "kind")
            if not kind:
                continue
            resource = Resource(
                group,
                version["version"],
                kind,
                entry["resource"],
                entry["scope"] == "Namespaced",
                any(sub["subresource"] == "status" for sub in entry.get("subresources") or ()),
                (kind.lower(), entry.get("singularResource", ""), *entry.get("shortNames", ())),
            )
            self.resources.append(resource)
            if "list" in (entry.get("verbs") or ()):
                self.listable.add(resource.group_kind)

    def exact(self, api_version: str, kind: str) -> Resource | None:
        return self._exact.get((api_version, kind))

    def preferred(self, group: str, kind: str) -> Resource | None:
        return self._preferred.get((group, kind))

    def kinds(self) -> list[Resource]:
        """Every kind that can be listed, once."""
        return [found for name, found in self._preferred.items() if name in self.listable]

    def matching(self, name: str) -> list[Resource]:
        """The kinds that a kubectl name (`po`, `Deployment`, `jobs.v1.batch`) may stand for."""
        short, _, rest = name.lower().partition(".")
        matches: dict[tuple[str, str], Resource] = {}
        for found in self.resources:
            in_group = rest in ("", found.group, f"{found.version}.{found.group}")
            if short and in_group and short in (found.plural, *found.aliases):
                matches.setdefault(found.group_kind, found)
        return list(matches.values())

    def named(self, name: str) -> Resource:
        """The one kind that a kubectl name stands for. Built-in kinds win; a tie is an error."""
        matches = self.matching(name)
        if not matches:
            plurals = [found.plural for found in self.resources]
            raise ReconcilerError(
                f"the cluster has no kind {name!r}", remedy=suggest(name, plurals)
            )
        first = matches[0]
        if len(matches) > 1 and not is_built_in(first.group):
            choices = " or ".join(f"{found.plural}.{found.group}" for found in matches)
            raise ReconcilerError(f"{name!r} names several kinds", remedy=f"Say {choices}.")
        return first


class Discovery:
    """Keeps a cluster's Catalog. Callers that ask at the same moment share one reading."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._documents: dict[str, tuple[str, list[Obj]]] = {}
        self._catalog = Catalog([])
        self._read_at = float("-inf")
        self._lock = asyncio.Lock()

    async def catalog(self, max_age: float = 30) -> Catalog:
        oldest = time.monotonic() - max_age
        if self._read_at < oldest:
            async with self._lock:
                if self._read_at < oldest:
                    await self._read()
        return self._catalog

    def expire(self) -> None:
        self._read_at = float("-inf")

    async def _read(self) -> None:
        started = time.monotonic()
        core, named = await each(("/api", "/apis"), self._fetch)
        documents = {"/api": core, "/apis": named}
        if documents != self._documents:
            self._documents, self._catalog = documents, Catalog([*core[1], *named[1]])
        self._read_at = started

    async def _fetch(self, path: str) -> tuple[str, list[Obj]]:
        known = self._documents.get(path, ("", []))
        headers = {"Accept": _ACCEPT, "If-None-Match": known[0]}
        reply = await self._client.request("GET", path, headers=headers)
        if reply.body is None:
            return known
        if dig(reply.body, "kind") != "APIGroupDiscoveryList":
            raise ReconcilerError(
                "the server does not offer aggregated discovery",
                remedy="Check the address; Kubernetes 1.27 or newer is needed.",
            )
        return reply.etag, reply.body.get("items") or []

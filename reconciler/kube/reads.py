"""Getting and listing objects. A list is whole or an error, and a 403 never reads as missing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from reconciler.kube.client import JSON, Client
from reconciler.kube.discovery import Resource
from reconciler.kube.errors import ApiError, UnreachableError
from reconciler.model.fields import dig
from reconciler.model.objects import Obj

_Kept = TypeVar("_Kept")

# A page is parsed whole before it is cut down to what the caller keeps, so this bounds memory.
_PAGE = 500
_METADATA_PAGE = 2500
_RESTARTS = 3


@dataclass(frozen=True, slots=True)
class Scope:
    """A set of objects of one kind. No namespace means all of them."""

    resource: Resource
    namespace: str = ""
    labels: str = ""
    fields: str = ""
    metadata_only: bool = False

    @property
    def path(self) -> str:
        return self.resource.path(self.namespace)

    @property
    def query(self) -> dict[str, str]:
        selectors = {"labelSelector": self.labels, "fieldSelector": self.fields}
        return {name: value for name, value in selectors.items() if value}

    def accept(self, form: str) -> str:
        # Aggregated servers may not know the metadata forms, so whole objects are accepted too.
        return f"{JSON};as={form};g=meta.k8s.io;v=v1,{JSON}" if self.metadata_only else JSON

    def typed(self, item: Obj) -> Obj:
        """Items of a list carry no kind, or that of their metadata form."""
        item["apiVersion"], item["kind"] = self.resource.api_version, self.resource.kind
        return item


async def get(
    client: Client, resource: Resource, namespace: str, name: str, *, urgent: bool = False
) -> Obj | None:
    try:
        found: Obj = (
            await client.request("GET", resource.path(namespace, name), urgent=urgent)
        ).body
    except ApiError as error:
        if error.missing:
            return None
        raise
    return found


async def list_objects(client: Client, scope: Scope) -> list[Obj]:
    return (await list_with_version(client, scope, lambda item: item))[0]


async def list_with_version(
    client: Client, scope: Scope, keep: Callable[[Obj], _Kept]
) -> tuple[list[_Kept], str]:
    """What `keep` makes of each object, and the version that a watch can go on from."""
    for _ in range(_RESTARTS):
        try:
            return await _list_pages(client, scope, keep)
        except ApiError as error:
            if error.code != 410:
                raise
    return await _list_pages(client, scope, keep)


async def _list_pages(
    client: Client, scope: Scope, keep: Callable[[Obj], _Kept]
) -> tuple[list[_Kept], str]:
    query = {**scope.query, "limit": str(_METADATA_PAGE if scope.metadata_only else _PAGE)}
    headers = {"Accept": scope.accept("PartialObjectMetadataList")}
    kept: list[_Kept] = []
    while True:
        page = (await client.request("GET", scope.path, query=query, headers=headers)).body
        if not isinstance(page, dict) or "items" not in page:
            raise UnreachableError(f"the answer for {scope.path} is not a list")
        kept += [keep(scope.typed(item)) for item in page["items"] or ()]
        if not (token := dig(page, "metadata", "continue")):
            return kept, dig(page, "metadata", "resourceVersion") or ""
        query["continue"] = token

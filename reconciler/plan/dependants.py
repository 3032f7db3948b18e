"""Finds data that the garbage collector would take along with an object that we delete."""

from dataclasses import dataclass, field

from reconciler.kube.client import Client
from reconciler.kube.discovery import Catalog, Resource
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import Scope, get, list_objects
from reconciler.model.objects import CLAIM, CRD, NAMESPACE, Key, Obj, group_of
from reconciler.model.tasks import each

PRECIOUS = {
    NAMESPACE: "everything in it",
    ("project.openshift.io", "Project"): "everything in it",
    CRD: "every object of its kind",
    CLAIM: "its data",
    ("", "PersistentVolume"): "its data",
    ("apps", "StatefulSet"): "its pods, and perhaps their data",
}


@dataclass(frozen=True)
class Dependants:
    # For the UID of each direct or indirect owner, one precious object below it.
    below: dict[str, Key] = field(default_factory=dict)
    # Kinds that could not be read, so that a chain of owners may be missing.
    unknown: set[str] = field(default_factory=set)


async def find_dependants(client: Client, catalog: Catalog, doomed: list[Key]) -> Dependants:
    """Walks up from each precious object, which is far cheaper than down through every kind."""
    namespaces = {key.namespace for key in doomed}
    # An object in a namespace can own only objects in that namespace.
    everywhere = "" in namespaces
    scopes = [
        Scope(resource, namespace, metadata_only=True)
        for kind in PRECIOUS
        if (resource := catalog.preferred(*kind)) and (everywhere or resource.namespaced)
        for namespace in ([""] if everywhere else namespaces)
    ]
    walk = _Walk(client, catalog, Dependants())
    lists = await each(scopes, walk.listed)
    await each((obj for listed in lists for obj in listed), lambda o: walk.up(o, Key.of(o)))
    return walk.found


@dataclass(frozen=True)
class _Walk:
    client: Client
    catalog: Catalog
    found: Dependants

    async def listed(self, scope: Scope) -> list[Obj]:
        try:
            return await list_objects(self.client, scope)
        except ApiError as error:
            self._unreadable(scope.resource, error)
            return []

    async def up(self, obj: Obj, precious: Key) -> None:
        for reference in obj["metadata"].get("ownerReferences") or ():
            if reference["uid"] in self.found.below:
                continue
            self.found.below[reference["uid"]] = precious
            resource = self.catalog.preferred(group_of(reference["apiVersion"]), reference["kind"])
            if resource and (owner := await self._get(resource, precious, reference["name"])):
                await self.up(owner, precious)

    async def _get(self, resource: Resource, precious: Key, name: str) -> Obj | None:
        try:
            return await get(self.client, resource, precious.namespace, name)
        except ApiError as error:
            self._unreadable(resource, error)
            return None

    def _unreadable(self, resource: Resource, error: ApiError) -> None:
        """Only a lack of rights is a lasting answer. After an outage the next pass will know."""
        if not error.forbidden:
            raise error
        self.found.unknown.add(resource.plural)

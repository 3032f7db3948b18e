"""Lets a renderer, which runs in a thread, ask about its cluster."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from typing import Any, TypeVar

from reconciler.kube.connection import Connection
from reconciler.kube.reads import Scope, get, list_objects
from reconciler.model.objects import Obj

_Answer = TypeVar("_Answer")


class View:
    """Remembers whether it was asked, since such a render holds only while the cluster does."""

    def __init__(
        self, connection: Connection, generated: Callable[[], Awaitable[Mapping[str, str]]]
    ) -> None:
        self._connection = connection
        self._generated = generated
        self._loop = asyncio.get_running_loop()
        self.asked_for_apis = False

    def _answer(self, question: Coroutine[Any, Any, _Answer]) -> _Answer:
        return asyncio.run_coroutine_threadsafe(question, self._loop).result()

    def version(self) -> str:
        reply = self._answer(self._connection.client.request("GET", "/version"))
        return str(reply.body["gitVersion"])

    def api_versions(self) -> list[str]:
        self.asked_for_apis = True
        resources = self._answer(self._connection.discovery.catalog()).resources
        kinds = {f"{found.api_version}/{found.kind}" for found in resources}
        return sorted(kinds | {found.api_version for found in resources})

    def cluster_kinds(self) -> set[tuple[str, str]]:
        self.asked_for_apis = True
        resources = self._answer(self._connection.discovery.catalog()).resources
        return {(found.group, found.kind) for found in resources if not found.namespaced}

    def get(self, api_version: str, kind: str, namespace: str, name: str) -> Obj | None:
        resource = self._answer(self._connection.discovery.catalog()).exact(api_version, kind)
        if resource is None:
            return None
        namespace = namespace or self._connection.default_namespace
        return self._answer(get(self._connection.client, resource, namespace, name))

    def names(self, api_version: str, kind: str, namespace: str) -> list[str]:
        resource = self._answer(self._connection.discovery.catalog()).exact(api_version, kind)
        if resource is None:
            return []
        scope = Scope(resource, namespace, metadata_only=True)
        found = self._answer(list_objects(self._connection.client, scope))
        return [each["metadata"]["name"] for each in found]

    def generated(self) -> Mapping[str, str]:
        async def stored() -> Mapping[str, str]:
            return await self._generated()

        return self._answer(stored())

    def kubeconfig(self) -> Obj:
        return self._answer(self._connection.client.login.current()).kubeconfig

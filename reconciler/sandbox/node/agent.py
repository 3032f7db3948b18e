"""The node's process: watches objects, and sends the writes that the rules ask for.

Rules see only an object's latest state, so after any outage a fresh list puts everything right.
"""

import asyncio
import logging
import os
import ssl
import sys
from collections.abc import AsyncIterator, Callable

import aiohttp
import orjson

from reconciler.sandbox.node import deployment_configs, network, pods, volumes
from reconciler.sandbox.node.registration import register
from reconciler.sandbox.node.writes import NODE_NAME, Object, Write

_NODES = "/api/v1/nodes"
_PODS = "/api/v1/pods"
_CLAIMS = "/api/v1/persistentvolumeclaims"
_CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
_WORKERS = 8
_RETRY_SECONDS = 0.25
_WATCH = aiohttp.ClientTimeout(total=3600)
_FAILURES = (aiohttp.ClientError, TimeoutError)

Rule = Callable[[Object], list[Write]]
Name = tuple[str, str]  # namespace and name
log = logging.getLogger(__name__)


class Agent:
    def __init__(self, session: aiohttp.ClientSession, openshift: bool) -> None:
        self._session = session
        self._rules: dict[str, Rule] = {
            _PODS: pods.react,
            _CLAIMS: lambda claim: volumes.react_to_claim(
                claim, self._seen[_CLASSES].values(), self._seen[_PODS].values()
            ),
            "/api/v1/persistentvolumes": volumes.react_to_volume,
            "/api/v1/services": network.react_to_service,
            "/apis/networking.k8s.io/v1/ingresses": network.react_to_ingress,
        }
        if openshift:
            self._rules["/apis/route.openshift.io/v1/routes"] = network.react_to_route
            self._rules["/apis/apps.openshift.io/v1/deploymentconfigs"] = deployment_configs.react
        self._seen: dict[str, dict[Name, Object]] = {
            collection: {} for collection in (*self._rules, _CLASSES, _NODES)
        }
        self._queue: asyncio.Queue[tuple[str, Name]] = asyncio.Queue()
        self._queued: set[tuple[str, Name]] = set()

    async def run(self) -> None:
        self._enqueue(_NODES, ("", NODE_NAME))
        async with asyncio.TaskGroup() as tasks:
            for collection in self._seen:
                tasks.create_task(self._follow(collection))
            for _ in range(_WORKERS):
                tasks.create_task(self._work())

    async def _follow(self, collection: str) -> None:
        while True:
            try:
                await self._watch(collection, await self._list(collection))
            except _FAILURES as error:
                log.debug("watching %s: %r", collection, error)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _list(self, collection: str) -> str:
        async with self._session.get(collection, raise_for_status=True) as response:
            listing = orjson.loads(await response.read())
        kind = {"apiVersion": listing["apiVersion"], "kind": listing["kind"].removesuffix("List")}
        self._seen[collection].clear()
        for item in listing["items"]:
            self._notice(collection, item | kind)
        return str(listing["metadata"]["resourceVersion"])

    async def _watch(self, collection: str, version: str) -> None:
        query = {"watch": "true", "resourceVersion": version}
        request = self._session.get(collection, params=query, timeout=_WATCH, raise_for_status=True)
        async with request as response:
            async for event in _events(response):
                if event["type"] == "ERROR":
                    return
                self._notice(collection, event["object"], gone=event["type"] == "DELETED")

    def _notice(self, collection: str, obj: Object, *, gone: bool = False) -> None:
        name = obj["metadata"].get("namespace", ""), obj["metadata"]["name"]
        if gone:
            self._seen[collection].pop(name, None)
        else:
            self._seen[collection][name] = obj
        self._enqueue(collection, name)
        if collection == _PODS:
            for claim in volumes.claims_of(obj):
                self._enqueue(_CLAIMS, (name[0], claim))

    def _enqueue(self, collection: str, name: Name) -> None:
        if (collection, name) not in self._queued:
            self._queued.add((collection, name))
            self._queue.put_nowait((collection, name))

    def _writes(self, collection: str, name: Name) -> list[Write]:
        obj = self._seen[collection].get(name)
        if obj is None:
            return [register()] if (collection, name) == (_NODES, ("", NODE_NAME)) else []
        return self._rules[collection](obj) if collection in self._rules else []

    async def _work(self) -> None:
        while True:
            item = await self._queue.get()
            self._queued.remove(item)
            try:
                await self._send(self._writes(*item))
            except _FAILURES as error:
                log.warning("%s: %s", item, error)
                asyncio.get_running_loop().call_later(1, self._enqueue, *item)

    async def _send(self, writes: list[Write]) -> None:
        for write in writes:
            media = "merge-patch+json" if write.method == "PATCH" else "json"
            async with self._session.request(
                write.method,
                write.path,
                data=orjson.dumps(write.body),
                headers={"Content-Type": f"application/{media}"},
            ) as response:
                answer = await response.text()
            if response.status in (404, 409):
                return  # the object has moved on, and the watch will say how
            if not response.ok:
                raise aiohttp.ClientError(answer)


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[Object]:
    """Splits the lines itself, since aiohttp refuses long ones."""
    rest = b""
    async for chunk in response.content.iter_any():
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            yield orjson.loads(line)


async def main(url: str, ca_file: str, *features: str) -> None:
    async with aiohttp.ClientSession(
        url,
        connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cafile=ca_file)),
        headers={"Authorization": f"Bearer {os.environ['NODE_TOKEN']}", "User-Agent": "kubelet"},
        timeout=aiohttp.ClientTimeout(total=60),
    ) as session:
        await Agent(session, "openshift" in features).run()


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))

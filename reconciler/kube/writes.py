"""The ways to change an object, each of which can be a dry run."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from reconciler.kube.client import Client, Reply
from reconciler.kube.discovery import NAMESPACES, Resource
from reconciler.kube.errors import ApiError
from reconciler.model.fields import dig
from reconciler.model.objects import Key

MANAGER = "reconciler"


class Verb(StrEnum):
    APPLY = "application/apply-patch+yaml"
    STRATEGIC_MERGE = "application/strategic-merge-patch+json"
    MERGE = "application/merge-patch+json"
    JSON_PATCH = "application/json-patch+json"
    REPLACE = "PUT"
    CREATE = "POST"


@dataclass(frozen=True, slots=True)
class Write:
    verb: Verb
    body: Any


async def send(
    client: Client,
    resource: Resource,
    key: Key,
    write: Write,
    *,
    dry_run: bool = False,
    urgent: bool = False,
) -> Reply:
    query = {"fieldManager": MANAGER, "fieldValidation": "Strict"}
    if write.verb is Verb.APPLY:
        # An apply refuses unknown fields regardless. Strict would only have the server parse the
        # body again to look for duplicate keys, which a dict cannot hold.
        query |= {"force": "true", "fieldValidation": "Ignore"}
    if dry_run:
        query["dryRun"] = "All"
    patch = write.verb not in (Verb.REPLACE, Verb.CREATE)
    return await client.request(
        "PATCH" if patch else write.verb.value,
        resource.path(key.namespace, "" if write.verb is Verb.CREATE else key.name),
        query=query,
        body=write.body,
        headers={"Content-Type": write.verb.value} if patch else None,
        urgent=urgent,
    )


async def delete(
    client: Client,
    resource: Resource,
    key: Key,
    preconditions: dict[str, str],
    *,
    dry_run: bool = False,
) -> bool:
    """Deletes the object that meets the preconditions. True when it is gone already on return."""
    options = {
        "preconditions": preconditions,
        # Jobs and ReplicationControllers would otherwise leave their pods behind.
        "propagationPolicy": "Background",
        "dryRun": ["All"] if dry_run else [],
    }
    # The server obeys the body. The query is what an audit log shows.
    query = {"dryRun": "All"} if dry_run else None
    path = resource.path(key.namespace, key.name)
    try:
        reply = await client.request("DELETE", path, query=query, body=options)
    except ApiError as error:
        replaced = error.conflict and "UID in " in error.message
        if error.missing or replaced:
            return True
        raise
    return dig(reply.body, "metadata", "deletionTimestamp") is None


async def create_namespace(client: Client, name: str) -> None:
    """Done also when someone else has just made it."""
    body = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}
    with ignoring_conflict():
        await send(client, NAMESPACES, Key.of(body), Write(Verb.CREATE, body))


@contextlib.contextmanager
def ignoring_conflict() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if not error.conflict:
            raise

"""Keeps the terms of a family's children in a Secret beside the configured app's record.

It lacks the record's label, so that writing it makes no pass think that the record has changed.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping

import orjson

from reconciler.expand.terms import Terms
from reconciler.kube.discovery import SECRETS
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import get
from reconciler.kube.writes import Verb, Write, delete, ignoring_conflict, send
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import SECRET, Key
from reconciler.record.store import Store


def _key(root: Store) -> Key:
    return Key(*SECRET, root.namespace, f"reconciler.{root.app}.children")


async def load_terms(root: Store) -> dict[str, Terms]:
    """Damage stops the family: a guess could delete what was to stay."""
    key = _key(root)
    if not (secret := await get(root.client, SECRETS, key.namespace, key.name)):
        return {}
    try:
        stored = orjson.loads(b64decode(secret["data"]["children"]))
        return {name: Terms(**terms) for name, terms in stored.items()}
    except (ValueError, TypeError, KeyError, AttributeError):
        remedy = "Restore it, or delete it."
        raise ReconcilerError("cannot be read", key=key, remedy=remedy) from None


async def save_terms(root: Store, terms: Mapping[str, Terms]) -> None:
    if not terms:
        await erase_terms(root)
        return
    key, data = _key(root), {"children": b64encode(orjson.dumps(terms)).decode()}
    body = {"metadata": {"name": key.name}, "type": "reconciler.dev/record", "data": data}
    try:
        await send(root.client, SECRETS, key, Write(Verb.REPLACE, body))
    except ApiError as error:
        if not error.missing:
            raise
        with ignoring_conflict():
            await send(root.client, SECRETS, key, Write(Verb.CREATE, body))


async def erase_terms(root: Store) -> None:
    await delete(root.client, SECRETS, _key(root), {})

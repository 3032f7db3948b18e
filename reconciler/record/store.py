"""Keeps one app's record, orders and generated values in Secrets.

Every write carries the version that was read, so two writers cannot overwrite each other. A large
record's further parts are written first, under new names, and the head then switches to them.
"""

import contextlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from hashlib import blake2b
from itertools import chain
from typing import TypeVar

import orjson

from reconciler.kube.client import Client
from reconciler.kube.discovery import SECRETS
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import Scope, get, list_objects
from reconciler.kube.writes import Verb, Write, create_namespace, delete, send
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key, Obj
from reconciler.model.tasks import each, grouped
from reconciler.record import codec
from reconciler.record.state import Orders, Record

RECORD_LABEL = "reconciler.dev/record-of"
# A Secret holds 1 MiB at most.
_PART_SIZE = 900_000
_Value = TypeVar("_Value")


class ChangedMeanwhileError(ReconcilerError):
    """Another writer got there first; read again and start over."""


class RecordForbiddenError(ReconcilerError):
    pass


class Store:
    """After `load`: `record` is None when there is none, or when it is `damaged`."""

    def __init__(self, client: Client, namespace: str, app: str) -> None:
        self.client = client
        self.namespace = namespace
        self.app = app
        self.record: Record | None = None
        self.damaged = False
        # Why `load_all` could not read all of it, which `load` would have raised.
        self.fault: ReconcilerError | None = None
        # Whether `record` has been assumed, and is newer than what the cluster holds.
        self.ahead = False
        self.orders = Orders()
        self.generated: dict[str, str] = {}
        # The resourceVersion of each of the app's Secrets, as last read or written here.
        self.versions: dict[str, str] = {}
        self._head = f"reconciler.{app}"
        self._scope = Scope(SECRETS, namespace, f"{RECORD_LABEL}={app}")

    async def load(self) -> None:
        with explaining_refusal(self.namespace):
            self.take(await list_objects(self.client, self._scope))

    def take(self, secrets: list[Obj]) -> None:
        """Reads the app's Secrets, all from one list."""
        files = {secret["metadata"]["name"]: _files(secret) for secret in secrets}
        self.versions = _versions(secrets)
        self.record, self.damaged, self.ahead = None, False, False
        if self._head in files:
            try:
                self.record = self._assemble(files)
            except codec.DAMAGE:
                self.damaged = True
        self.orders = self._side(files, "orders", codec.decode_orders, Orders())
        self.generated = self._side(files, "generated", codec.decode_generated, {})

    def _assemble(self, files: Mapping[str, Mapping[str, bytes]]) -> Record:
        head = files[self._head]
        if int(head["format"]) > codec.FORMAT:
            raise ReconcilerError(
                f"the record of {self.app} was written by a newer release",
                remedy="Upgrade reconciler.",
            )
        parts = [files[name]["record"] for name in head["parts"].decode().split()]
        return codec.decode_record(b"".join([head["record"], *parts]))

    def _side(
        self,
        files: Mapping[str, Mapping[str, bytes]],
        role: str,
        decode: Callable[[bytes], _Value],
        default: _Value,
    ) -> _Value:
        """Damage here stops the app: guessing could lift a pause or rotate a password."""
        name = f"{self._head}.{role}"
        try:
            return decode(files[name][role]) if name in files else default
        except codec.DAMAGE:
            raise ReconcilerError(
                "cannot be read", key=self._key(name), remedy="Restore it, or delete it."
            ) from None

    async def is_current(self) -> bool:
        """By name: for a label alone, the server may read every app's record to find ours."""

        async def listed(name: str) -> list[Obj]:
            scope = replace(self._scope, fields=f"metadata.name={name}", metadata_only=True)
            return await list_objects(self.client, scope)

        names = {self._head, f"{self._head}.orders", f"{self._head}.generated", *self.versions}
        return _versions([*chain(*await each(names, listed))]) == self.versions

    def assume(self, record: Record) -> None:
        """For changes whose loss would cost only a second look. The next save includes them."""
        if record != self.record:
            self.record, self.ahead = record, True

    async def save(self, record: Record) -> None:
        if record == self.record and not self.ahead:
            return
        data = codec.encode_record(record)
        first, *rest = (data[at : at + _PART_SIZE] for at in range(0, len(data), _PART_SIZE))
        prefix = f"{self._head}.part-"
        parts = {prefix + blake2b(part, digest_size=8).hexdigest(): part for part in rest}
        await each(parts, lambda name: self._put(name, {"record": parts[name]}))
        layout = {"format": str(codec.FORMAT).encode(), "parts": " ".join(parts).encode()}
        await self._put(self._head, {**layout, "record": first})
        self.record, self.damaged, self.ahead = record, False, False
        await self._drop([old for old in self.versions.keys() - parts if old.startswith(prefix)])

    async def save_orders(self, orders: Orders) -> None:
        if orders != self.orders:
            await self._put(f"{self._head}.orders", {"orders": codec.encode_orders(orders)})
            self.orders = orders

    async def change_orders(self, change: Callable[[Orders], Orders]) -> None:
        """Applies a change to the newest orders, whoever else is writing them."""
        for _ in range(4):
            with contextlib.suppress(ChangedMeanwhileError):
                return await self.save_orders(change(self.orders))
            await self.load()
        return await self.save_orders(change(self.orders))

    async def keep_generated(self, values: Mapping[str, str]) -> None:
        """Values that have left Git stay, so that a revert or rollback finds its old password."""
        merged = {**self.generated, **values}
        if merged != self.generated:
            await self._put(f"{self._head}.generated", {"generated": orjson.dumps(merged)})
            self.generated = merged

    async def erase(self) -> None:
        await self._drop(list(self.versions))
        self.take([])

    async def _drop(self, names: list[str]) -> None:
        await each(names, lambda name: delete(self.client, SECRETS, self._key(name), {}))
        self.versions = {name: v for name, v in self.versions.items() if name not in names}

    @property
    def key(self) -> Key:
        """The Secret that holds the record, or its first part."""
        return self._key(self._head)

    def _key(self, name: str) -> Key:
        return Key("", "Secret", self.namespace, name)

    async def _put(self, name: str, files: Mapping[str, bytes]) -> None:
        metadata = {"name": name, "labels": {RECORD_LABEL: self.app}}
        if name in self.versions:
            metadata["resourceVersion"] = self.versions[name]
        data = {file: b64encode(content).decode() for file, content in files.items()}
        body = {"metadata": metadata, "type": "reconciler.dev/record", "data": data}
        write = Write(Verb.REPLACE if name in self.versions else Verb.CREATE, body)
        try:
            with explaining_refusal(self.namespace):
                stored = (await send(self.client, SECRETS, self._key(name), write)).body
        except ApiError as error:
            if not (error.conflict or error.missing):
                raise
            stored = await self._after_conflict(name, files)
        self.versions.update(_versions([stored]))

    async def _after_conflict(self, name: str, files: Mapping[str, bytes]) -> Obj:
        """A retried write conflicts with its own first attempt, which is no conflict."""
        stored = await get(self.client, SECRETS, self.namespace, name)
        if stored and RECORD_LABEL not in stored["metadata"].get("labels", {}):
            remedy = f"Label it {RECORD_LABEL}={self.app} again, or delete it."
            raise ReconcilerError("has lost its label", key=self._key(name), remedy=remedy)
        if stored is None or _files(stored) != files:
            raise ChangedMeanwhileError(f"the record of {self.app} changed during the pass")
        return stored


async def load_all(client: Client, namespace: str) -> list[Store]:
    """The store of every app that keeps its record in a namespace."""
    with explaining_refusal(namespace):
        secrets = await list_objects(client, Scope(SECRETS, namespace, RECORD_LABEL))
    stores = []
    by_app = grouped(secrets, lambda secret: secret["metadata"]["labels"][RECORD_LABEL])
    for app, own in sorted(by_app.items()):
        stores.append(Store(client, namespace, app))
        try:
            stores[-1].take(own)
        except ReconcilerError as error:  # It stops that app's own passes, and no other.
            stores[-1].fault = error
    return stores


async def ensure_record_namespace(client: Client, namespace: str) -> None:
    with explaining_refusal(namespace):
        await create_namespace(client, namespace)


@contextlib.contextmanager
def explaining_refusal(namespace: str) -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if not error.lacks_permission:
            raise
        raise RecordForbiddenError(
            f"cannot keep the record in namespace {namespace}: {error.message}",
            remedy="Set record_namespace (--record-namespace) to a namespace where these "
            "credentials may manage Secrets and Leases.",
        ) from None


def _files(secret: Obj) -> dict[str, bytes]:
    return {name: b64decode(text or "") for name, text in (secret.get("data") or {}).items()}


def _versions(secrets: list[Obj]) -> dict[str, str]:
    return {secret["metadata"]["name"]: secret["metadata"]["resourceVersion"] for secret in secrets}

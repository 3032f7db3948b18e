"""One writer at a time, through a Kubernetes Lease.

A Lease has expired when we have watched it stand still for its duration, so clocks need not
agree. A holder that cannot renew gives up well before then.
"""

import asyncio
import contextlib
import functools
import os
import secrets
import socket
import time
from collections.abc import AsyncIterator, Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path

from reconciler.kube.client import Client
from reconciler.kube.discovery import LEASES
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import get
from reconciler.kube.writes import Verb, Write, delete, send
from reconciler.model.digests import digest
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Key, Obj
from reconciler.model.tasks import cancel, wait_for
from reconciler.record.store import ensure_record_namespace, explaining_refusal

DURATION = 15
_RENEW_EVERY = 3
_GIVE_UP_AFTER = 10
_LOOK_EVERY = 0.25
_RELEASE_WITHIN = 2

# Holder names in use in this process. Any other with our process id was abandoned.
_in_use: set[str] = set()


class LeaseLostError(ReconcilerError):
    pass


@functools.cache
def _machine() -> str:
    """Equal for processes that can see each other's ids. Unique where that cannot be told."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()
        return digest([boot, str(Path("/proc/self/ns/pid").readlink())], 6)
    except OSError:
        return secrets.token_hex(6)


@functools.cache
def this_process() -> str:
    return f"{socket.gethostname()}/{_machine()}/{os.getpid()}/{secrets.token_hex(4)}"


def process_of(holder: str) -> str:
    """Equal for all the Leases that one process holds."""
    return holder.rpartition(".")[0]


def is_abandoned(holder: str) -> bool:
    """Whether the holder ran beside us and has ended, which spares the wait for its expiry."""
    _, machine, pid, _ = [*holder.split("/"), "", "", ""][:4]
    if machine != _machine() or not pid.isdecimal():
        return not holder
    if int(pid) == os.getpid():
        return holder not in _in_use
    try:
        os.kill(int(pid), 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False


def holder_of(lease: Obj) -> str:
    return dig(lease, "spec", "holderIdentity") or ""


class Lease:
    def __init__(
        self, client: Client, namespace: str, name: str, metadata: Mapping[str, Obj] | None = None
    ) -> None:
        self.key = Key(LEASES.group, LEASES.kind, namespace, name)
        self.holder = f"{this_process()}.{secrets.token_hex(4)}"
        self._client = client
        self._metadata: Obj = {**(metadata or {}), "name": name}
        self._news = asyncio.Event()
        self._version = ""
        self._renewed = 0.0
        # When each recent write began, by the `renewTime` that it carries.
        self._sent: dict[str, float] = {}

    @classmethod
    def of_app(cls, client: Client, namespace: str, app: str) -> "Lease":
        return cls(client, namespace, f"reconciler.{app}")

    def annotate(self, name: str, value: str) -> None:
        """Tells those who watch the Lease, by renewing it at once."""
        self._metadata["annotations"] = {**self._metadata.get("annotations", {}), name: value}
        self._news.set()

    @contextlib.asynccontextmanager
    async def held(
        self, patience: float, dead: Callable[[str], bool] = lambda _: False
    ) -> AsyncIterator[None]:
        """Runs the block while holding the Lease. Losing it cancels the block: LeaseLostError."""
        _in_use.add(self.holder)
        try:
            with explaining_refusal(self.key.namespace):
                await self._acquire(max(patience, DURATION + 2), dead)
            async with self._renewing():
                yield
        finally:
            _in_use.discard(self.holder)

    @contextlib.asynccontextmanager
    async def _renewing(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout_at(self._renewed + _GIVE_UP_AFTER) as term:
                renewer = asyncio.create_task(self._renew(term))
                try:
                    yield
                finally:
                    await cancel(renewer)
        except TimeoutError:
            if not term.expired():
                raise
            raise LeaseLostError("was lost, so writing has stopped", key=self.key) from None
        finally:
            await self._release()

    async def _acquire(self, patience: float, dead: Callable[[str], bool]) -> None:
        started = still_since = time.monotonic()
        version = ""
        current = await self._claim("")
        while current is None or holder_of(current) != self.holder:
            if time.monotonic() - started > patience:
                raise ReconcilerError(
                    f"is held by another pass, on {holder_of(current or {}).partition('/')[0]}",
                    key=self.key,
                    remedy="Try again when that pass has ended.",
                )
            if (seen := dig(current, "metadata", "resourceVersion") or "") != version:
                version, still_since = seen, time.monotonic()
            expired = time.monotonic() - still_since > DURATION
            if (
                current is None
                or expired
                or is_abandoned(holder := holder_of(current))
                or dead(holder)
            ):
                current = await self._claim(version)
            else:
                await asyncio.sleep(_LOOK_EVERY)
                current = await self._read()

    async def _read(self) -> Obj | None:
        return await get(self._client, LEASES, self.key.namespace, self.key.name, urgent=True)

    async def _claim(self, version: str) -> Obj | None:
        """Writes our name over that version. Returns the Lease as it then stands."""
        began = asyncio.get_running_loop().time()
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        self._sent = {at: sent for at, sent in self._sent.items() if began - sent < DURATION}
        self._sent[now] = began
        spec = {"holderIdentity": self.holder, "leaseDurationSeconds": DURATION, "renewTime": now}
        body = {"metadata": {**self._metadata, "resourceVersion": version}, "spec": spec}
        write = Write(Verb.REPLACE if version else Verb.CREATE, body)
        current: Obj | None
        try:
            current = (await send(self._client, LEASES, self.key, write, urgent=True)).body
        except ApiError as error:
            if error.missing and not version:
                await ensure_record_namespace(self._client, self.key.namespace)
            elif not (error.conflict or error.missing):
                raise
            current = await self._read()
        if current and holder_of(current) == self.holder:
            # After a conflict, what stands is another write of ours, and the term runs from that.
            sent = self._sent.get(dig(current, "spec", "renewTime"), self._renewed)
            if sent >= self._renewed:
                self._version, self._renewed = current["metadata"]["resourceVersion"], sent
        return current

    async def _renew(self, term: asyncio.Timeout) -> None:
        """A request's deadline is longer than the term, so a slow one must not delay the next."""
        clock = asyncio.get_running_loop().time
        due = self._renewed + _RENEW_EVERY
        attempts: list[asyncio.Task[None]] = []
        try:
            while True:
                await wait_for(self._news, due - clock())
                self._news.clear()
                due = clock() + _RENEW_EVERY
                attempts = [attempt for attempt in attempts if not attempt.done()]
                attempts.append(asyncio.create_task(self._renew_once(term)))
                await asyncio.wait(attempts[-1:], timeout=_RENEW_EVERY)
        finally:
            await cancel(*attempts)

    async def _renew_once(self, term: asyncio.Timeout) -> None:
        with contextlib.suppress(ReconcilerError):
            ours = holder_of(await self._claim(self._version) or {}) == self.holder
            if not term.expired():
                term.reschedule(self._renewed + _GIVE_UP_AFTER if ours else 0)

    async def _release(self) -> None:
        """Best effort: a Lease that is left behind expires."""
        with contextlib.suppress(ReconcilerError, TimeoutError):
            async with asyncio.timeout(_RELEASE_WITHIN):
                await delete(self._client, LEASES, self.key, {"resourceVersion": self._version})

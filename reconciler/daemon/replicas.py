"""Daemons with the same apps find each other through Leases, and divide the apps among them.

The division only saves work. What keeps two writers apart is each app's own Lease.
"""

import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Callable
from datetime import datetime
from typing import NamedTuple

from reconciler.kube.client import Client
from reconciler.kube.discovery import LEASES
from reconciler.kube.mirror import Mirror
from reconciler.kube.reads import Scope
from reconciler.kube.writes import delete
from reconciler.model.digests import digest
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Key, Obj
from reconciler.record.lease import (
    DURATION,
    Lease,
    holder_of,
    is_abandoned,
    process_of,
    this_process,
)

_LABEL = "reconciler.dev/daemon"
_APPS = "reconciler.dev/apps"
_POKED = "reconciler.dev/poked"
# A Lease this old at first sight is dead, however far apart the two clocks plausibly are.
_LONG_DEAD = 300


class _Peer(NamedTuple):
    holder: str
    apps: str
    poked: str
    version: str
    renewed: float


def _peer(lease: Obj) -> _Peer:
    notes = lease["metadata"].get("annotations") or {}
    renewed = datetime.fromisoformat(dig(lease, "spec", "renewTime") or "1970-01-01T00:00:00Z")
    version = lease["metadata"]["resourceVersion"]
    return _Peer(
        holder_of(lease), notes.get(_APPS, ""), notes.get(_POKED, ""), version, renewed.timestamp()
    )


class Replicas:
    """`regrouped` is called when the division changes, `poked` when a peer got a webhook."""

    def __init__(
        self,
        client: Client,
        namespace: str,
        regrouped: Callable[[], None],
        poked: Callable[[], None],
    ) -> None:
        name = f"reconciler.daemon.{secrets.token_hex(5)}"
        self._lease = Lease(client, namespace, name, {"labels": {_LABEL: "true"}})
        self._mirror = Mirror(client, Scope(LEASES, namespace, _LABEL), _peer, self._changed, 2)
        self._client = client
        self._regrouped = regrouped
        self._poked = poked
        self._apps = ""
        self._moved_at: dict[Key, float] = {}
        self._dead: dict[str, float] = {}
        self.members = frozenset({this_process()})

    def share(self, apps: list[str]) -> None:
        if (names := digest(sorted(apps))) != self._apps:
            self._apps = names
            self._lease.annotate(_APPS, names)
            self._regroup()

    def pass_on_poke(self) -> None:
        """A webhook reaches one replica, and the app may be another's."""
        if len(self.members) > 1:
            self._lease.annotate(_POKED, secrets.token_hex(4))

    def owns(self, group: str) -> bool:
        """Rendezvous hashing: when a replica comes or goes, only its own share moves."""
        alone = len(self.members) == 1
        return alone or max(self.members, key=lambda peer: digest([peer, group])) == this_process()

    def is_dead(self, holder: str) -> bool:
        return process_of(holder) in self._dead

    @contextlib.asynccontextmanager
    async def joined(self) -> AsyncIterator[None]:
        """The block is cancelled if our Lease cannot be renewed, before any peer gives up on us."""
        async with self._lease.held(DURATION):
            await self._mirror.start()
            try:
                await self.drop_dead_peers()
                yield
            finally:
                await self._mirror.stop()

    def _changed(self, key: Key, old: _Peer | None, new: _Peer | None) -> None:
        self._moved_at.pop(key, None)
        if new:
            stale = old is None and time.time() - new.renewed > _LONG_DEAD
            self._moved_at[key] = float("-inf") if stale else time.monotonic()
            self._dead.pop(process_of(new.holder), None)
        if old and new and old.poked != new.poked and key != self._lease.key:
            self._poked()
        self._regroup()

    def _regroup(self) -> None:
        peers = (peer for peer in self._mirror.items.values() if peer.apps == self._apps)
        members = {process_of(peer.holder) for peer in peers} - self._dead.keys()
        if (members := {*members, this_process()}) != self.members:
            self.members = frozenset(members)
            self._regrouped()

    async def drop_dead_peers(self) -> None:
        """Call this every second. The delete succeeds only if the Lease has stood still."""
        now = time.monotonic()
        self._dead = {process: at for process, at in self._dead.items() if now - at < 4 * DURATION}
        for key, peer in list(self._mirror.items.items()):
            if now - self._moved_at.get(key, now) > DURATION or is_abandoned(peer.holder):
                with contextlib.suppress(ReconcilerError):
                    await delete(self._client, LEASES, key, {"resourceVersion": peer.version})
                    # After an outage, a process comes back under a new Lease.
                    others = (other for k, other in self._mirror.items.items() if k != key)
                    alive = {this_process(), *(process_of(other.holder) for other in others)}
                    if process_of(peer.holder) not in alive:
                        self._dead[process_of(peer.holder)] = now
        self._regroup()

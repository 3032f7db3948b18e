"""The daemon's work in one cluster. It has its own tasks, so a dead cluster delays no other."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from reconciler.daemon.logs import log
from reconciler.daemon.other_records import app_and_version
from reconciler.daemon.replicas import Replicas
from reconciler.daemon.session import Session
from reconciler.daemon.watches import Sighting, Watches
from reconciler.daemon.worker import Worker
from reconciler.engine.fleet import Fleet
from reconciler.engine.gate import Gate
from reconciler.engine.inventory import record_namespaces
from reconciler.kube.connection import Connection
from reconciler.kube.discovery import SECRETS
from reconciler.kube.errors import UnreachableError
from reconciler.kube.mirror import Mirror
from reconciler.kube.reads import Scope
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key
from reconciler.model.options import APP_LABEL
from reconciler.model.tasks import cancel, wait_for
from reconciler.record.lease import LeaseLostError
from reconciler.record.store import RECORD_LABEL, RecordForbiddenError, explaining_refusal
from reconciler.settings.placement import Slot

_LONGEST_PAUSE = 5


@dataclass(frozen=True)
class Shared:
    """What a cluster's loop needs from the daemon as a whole."""

    fleet: Fleet
    workers: Mapping[Slot, Worker]
    dry_run: bool
    # The name by which replicas divide the apps. Apps that depend on each other share one.
    group_of: Callable[[str], str]
    poll: Callable[[], None]
    health_changed: Callable[[Worker], None]


class ClusterLoop:
    def __init__(self, cluster: str, shared: Shared) -> None:
        self.cluster = cluster
        self.replicas: Replicas | None = None
        self.connected = False
        self._shared = shared
        self._session: Session | None = None
        self._tasks: dict[Worker, asyncio.Task[None]] = {}
        self._by_name: dict[str, Worker] = {}
        self._records: dict[str, Mirror[tuple[str, str]]] = {}
        self._apps_changed = asyncio.Event()
        self._tidy = False

    @property
    def workers(self) -> list[Worker]:
        return [
            worker for slot, worker in self._shared.workers.items() if slot.cluster == self.cluster
        ]

    def apps_changed(self) -> None:
        for worker in self._removed_workers():
            worker.retire()
        self._apps_changed.set()

    def _removed_workers(self) -> set[Worker]:
        return self._tasks.keys() - set(self.workers)

    def tick(self) -> None:
        self._tidy = True

    async def run(self) -> None:
        """Runs until it is cancelled, connecting again whenever the cluster is lost."""
        pause = 0.25
        while True:
            try:
                await self._work(await self._shared.fleet.connection(self.cluster))
            except LeaseLostError as error:
                # No app has failed for that. If the cluster is gone, the next attempt says so.
                log.warning(str(error), cluster=self.cluster)
                pause, self.connected = 0.25, False
            except ReconcilerError as error:
                pause = 0.25 if self.connected else min(2 * pause, _LONGEST_PAUSE)
                self.connected = False
                for worker in self.workers:
                    if worker.is_ours:
                        worker.fail(error)
            await asyncio.sleep(pause)

    async def _work(self, connection: Connection) -> None:
        while not self.workers:  # A cluster that is only there for the inventory gets no Lease.
            self._apps_changed.clear()
            await self._apps_changed.wait()
        fleet = self._shared.fleet
        watches = Watches(connection.client, fleet.judge, self._object_changed)
        async with contextlib.AsyncExitStack() as stack:
            if not self._shared.dry_run:
                namespace = record_namespaces(fleet, self.cluster)[0]
                replicas = Replicas(
                    connection.client, namespace, self._regrouped, self._shared.poll
                )
                await stack.enter_async_context(replicas.joined())
                # Until now the old division stood, so that one replica tells of each app's outage.
                self.replicas = replicas
            gate = Gate(lambda: connection.client.is_saturated)
            self._session = Session(
                fleet, watches, gate, self._shared.dry_run, self._owns, self._is_dead
            )
            stack.push_async_callback(self._end_session, watches)
            self._apps_changed.set()
            while True:
                await self._maintain(connection, self._session)
                failures = (mirror.failure for mirror in self._records.values())
                self.connected = not any(isinstance(f, UnreachableError) for f in failures)
                await wait_for(self._apps_changed, 1)

    async def _maintain(self, connection: Connection, session: Session) -> None:
        if self._apps_changed.is_set():
            self._apps_changed.clear()
            await self._watch_records(connection)
            await self._start_workers(session)
        for task in self._tasks.values():
            if task.done():
                task.result()
        if self.replicas:
            await self.replicas.drop_dead_peers()
        if self._tidy:
            await self._watch_records(connection)  # Rights that were lacking may have come.
        if self._tidy and not any(worker.busy for worker in self._tasks):
            self._tidy = False
            instances = filter(None, (worker.instance for worker in self._tasks))
            await session.watches.keep_only({key[:2] for i in instances for key in i.members})

    async def _start_workers(self, session: Session) -> None:
        while removed := self._removed_workers():  # The config may change again meanwhile.
            await cancel(*map(self._tasks.pop, removed))
        wanted = self.workers
        self._by_name = {(await session.fleet.instance(w.slot)).app.name: w for w in wanted}
        if self.replicas:
            # Only the replica that owns a family knows its children.
            own = [n for n, w in self._by_name.items() if session.fleet.root_of(w.slot) == w.slot]
            self.replicas.share(own)
        for worker in wanted:
            if worker not in self._tasks:
                self._tasks[worker] = asyncio.create_task(worker.serve(session))

    async def _end_session(self, watches: Watches) -> None:
        tasks, self._tasks = self._tasks, {}
        await cancel(*tasks.values())
        await watches.keep_only(set())
        while self._records:
            await self._records.popitem()[1].stop()

    def _owns(self, slot: Slot) -> bool:
        return self.replicas is None or self.replicas.owns(self._shared.group_of(slot.app))

    def _is_dead(self, holder: str) -> bool:
        return self.replicas is not None and self.replicas.is_dead(holder)

    def _regrouped(self) -> None:
        for worker in self._tasks:
            worker.regrouped()

    def _object_changed(self, key: Key, old: Sighting | None, new: Sighting | None) -> None:
        names = {sighting.seen.labels.get(APP_LABEL, "") for sighting in (old, new) if sighting}
        for worker in filter(None, map(self._by_name.get, names)):
            if old is None or new is None or old.seen != new.seen:
                worker.suspect(key)
            if (old and old.verdict) != (new and new.verdict) or old is None or new is None:
                worker.health_changed(key, new.verdict if new else None)
                self._shared.health_changed(worker)

    async def _watch_records(self, connection: Connection) -> None:
        for namespace in record_namespaces(self._shared.fleet, self.cluster):
            if namespace not in self._records:
                scope = Scope(SECRETS, namespace, RECORD_LABEL, metadata_only=True)
                mirror = Mirror(connection.client, scope, app_and_version, self._record_changed)
                # Each pass of those apps reports a refusal; the other apps go on.
                with contextlib.suppress(RecordForbiddenError), explaining_refusal(namespace):
                    await mirror.start()
                    self._records[namespace] = mirror

    def _record_changed(
        self, key: Key, old: tuple[str, str] | None, new: tuple[str, str] | None
    ) -> None:
        worker = self._by_name.get((new or old or ("",))[0])
        instance = worker.instance if worker else None
        if worker and instance and instance.store.versions.get(key.name) != (new and new[1]):
            worker.record_moved(orders=key.name.endswith(".orders"))

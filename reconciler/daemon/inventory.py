"""Keeps the inventory file fresh from watches, each cluster on its own."""

import asyncio
from collections.abc import Iterable

from reconciler.daemon.logs import log
from reconciler.daemon.other_records import OtherRecords
from reconciler.engine.fleet import Fleet
from reconciler.engine.inventory import refresh_from, rendered_secrets
from reconciler.inventory.keeper import Keeper
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.tasks import each
from reconciler.record.store import Store
from reconciler.report.secrets import Concealer
from reconciler.settings.placement import chosen_clusters

# A rollout changes pods many times a second. The file is rewritten at most this often, and a
# large one less often still, so that writing it takes a small part of our time.
_SHORTEST_PAUSE = 0.5
_PAUSE_PER_SECOND_OF_WORK = 4


class InventoryWriter:
    def __init__(self, fleet: Fleet, *, writing: bool) -> None:
        self._fleet = fleet
        self._writing = writing
        self._due = {cluster: asyncio.Event() for cluster in chosen_clusters(fleet.config)}
        self._other_records: dict[tuple[str, str], OtherRecords] = {}
        self._concealer = Concealer()
        self._warned: dict[str, set[Problem]] = {}
        self.keeper = Keeper(
            fleet.config.inventory,
            watch=True,
            changed=self.refresh,
            scrub=lambda text: self._concealer.rendered(text),
        )
        self.keeper.expect(fleet.config.clusters)

    def refresh(self, clusters: Iterable[str] | None = None) -> None:
        for cluster in self._due if clusters is None else clusters:
            self._due[cluster].set()

    async def run(self) -> None:
        try:
            await each(self._due, self._keep_fresh, width=len(self._due))
        finally:
            await self.keeper.close()
            await each(self._other_records.values(), OtherRecords.close)

    async def _keep_fresh(self, cluster: str) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await self._due[cluster].wait()
            self._due[cluster].clear()
            problems = await self._survey(cluster)
            started = loop.time()
            try:
                if self._writing and await self.keeper.write():
                    log.debug("inventory written", file=str(self._fleet.config.inventory.path))
            except ReconcilerError as error:
                problems += error.problems
            for problem in set(problems) - self._warned.get(cluster, set()):
                log.warning(str(problem), cluster=cluster)
            self._warned[cluster] = set(problems)
            await asyncio.sleep(
                _SHORTEST_PAUSE + _PAUSE_PER_SECOND_OF_WORK * (loop.time() - started)
            )

    async def _survey(self, cluster: str) -> list[Problem]:
        fleet = self._fleet
        self._concealer = Concealer(rendered_secrets(fleet))
        try:
            connection = await fleet.connection(cluster)
            instances = [
                await fleet.instance(slot) for slot in fleet.slots if slot.cluster == cluster
            ]
        except ReconcilerError as error:
            return await self.keeper.refresh(cluster, error, None)

        async def stores_of(namespace: str) -> list[Store]:
            own = [one for one in instances if one.store.namespace == namespace]
            await each(own, lambda instance: instance.loaded())
            if (cluster, namespace) not in self._other_records:
                self._other_records[cluster, namespace] = OtherRecords(
                    connection.client, namespace, self._due[cluster].set
                )
            others = await self._other_records[cluster, namespace].stores(
                {one.store.app for one in own}
            )
            return [*(one.store for one in own), *others]

        return await refresh_from(fleet, self.keeper, cluster, connection, stores_of)

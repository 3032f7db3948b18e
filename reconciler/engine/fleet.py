"""Every app in every cluster of a config. Clusters are opened on first use, each on its own."""

import asyncio
from pathlib import Path

from reconciler.engine import siblings
from reconciler.engine.instance import Instance, Wish
from reconciler.engine.one_pass import run_pass
from reconciler.engine.planning import Mode, Surroundings
from reconciler.engine.repos import Repos
from reconciler.health.judge import Judge
from reconciler.kube.connection import Connection
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key
from reconciler.model.results import Result
from reconciler.model.tasks import cancel
from reconciler.plan.context import Siblings
from reconciler.plan.targets import Desired
from reconciler.settings.placement import (
    Slot,
    chosen_slots,
    clusters_of,
    record_namespace,
    slots_of,
)
from reconciler.settings.schema import AD_HOC, Config


class Fleet:
    def __init__(self, config: Config, state_dir: Path) -> None:
        self.config = config
        self.slots = chosen_slots(config)
        self.repos = Repos(state_dir)
        self.judge = Judge(config.health)
        self.instances: dict[Slot, Instance] = {}
        self._connections: dict[str, asyncio.Task[Connection]] = {}
        self._announced: dict[str, dict[Key, Slot]] = {}
        self._contested: dict[Slot, tuple[Desired, set[Key]]] = {}

    def set_apps(self, config: Config) -> set[Slot]:
        """Takes a config with the same clusters. Returns the slots that changed or went."""
        slots, before = chosen_slots(config), slots_of(self.config)
        stale = set(self.slots) - set(slots)
        stale |= {s for s in before if config.apps.get(s.app) != self.config.apps[s.app]}
        self.config, self.slots = config, slots
        for slot in stale:
            self.instances.pop(slot, None)
            self._contested.pop(slot, None)
        return stale

    async def connection(self, cluster: str) -> Connection:
        task = self._connections.get(cluster)
        if task is None or (task.done() and task.exception()):
            opening = Connection.open(self.config.clusters[cluster])
            task = self._connections[cluster] = asyncio.create_task(opening)
        return await asyncio.shield(task)

    async def instance(self, slot: Slot) -> Instance:
        if slot not in self.instances:
            connection = await self.connection(slot.cluster)
            if slot not in self.instances:
                app, namespace = self.config.apps[slot.app], record_namespace(self.config, slot)
                self.instances[slot] = Instance(app, connection, namespace, self.repos)
        return self.instances[slot]

    def dependencies(self, slot: Slot) -> list[Slot]:
        """A dependency counts in the same cluster if it is there, else in all of its own."""
        found = []
        for name in self.config.apps[slot.app].depends_on:
            clusters = clusters_of(self.config, self.config.apps[name])
            nearest = [slot.cluster] if slot.cluster in clusters else clusters
            found += [Slot(name, cluster) for cluster in nearest]
        return found

    async def run(self, slot: Slot, mode: Mode) -> Result:
        try:
            instance = await self.instance(slot)
        except ReconcilerError as error:
            return Result(slot.app, slot.cluster, dry_run=mode.dry_run, errors=error.problems)
        around = Surroundings(
            self.judge, lambda: self._siblings(slot), lambda wish: self._announce(slot, wish)
        )
        return await run_pass(instance, mode, around)

    async def _siblings(self, slot: Slot) -> Siblings:
        me = self.instances[slot]
        if AD_HOC in self.config.apps:
            return await siblings.look_at(me, await siblings.from_records(me), configured=False)
        others = [
            other
            for other in slots_of(self.config)
            if other.cluster == slot.cluster and other != slot
        ]
        return await siblings.look_at(me, [await self.instance(other) for other in others])

    def _announce(self, slot: Slot, wish: Wish) -> set[Key]:
        known, contested = self._contested.get(slot, (None, set()))
        if len(self.slots) > 1 and known is not wish.desired:
            first = self._announced.setdefault(slot.cluster, {})
            for key in known.targets.keys() - wish.desired.targets if known else ():
                if first.get(key) == slot:
                    del first[key]
            contested = {key for key in wish.desired.targets if first.setdefault(key, slot) != slot}
            self._contested[slot] = wish.desired, contested
        return contested

    async def close(self) -> None:
        self.repos.close()
        await cancel(*self._connections.values())
        for task in self._connections.values():
            if not task.cancelled() and not task.exception():
                await task.result().client.close()

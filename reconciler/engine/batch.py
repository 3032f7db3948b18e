"""One pass over each of some apps, side by side, with dependants after what they depend on."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from reconciler.apply.ledger import Progress
from reconciler.engine.fleet import Fleet
from reconciler.engine.gate import Gate
from reconciler.engine.planning import Mode
from reconciler.model.errors import Problem
from reconciler.model.objects import Manifest
from reconciler.model.results import Result
from reconciler.model.tasks import cancel
from reconciler.settings.placement import Slot


class Batch:
    def __init__(self, fleet: Fleet, mode: Mode, progress: Callable[[Slot], Progress]) -> None:
        self._fleet = fleet
        self._mode = mode
        self._progress = progress
        self._gates = {cluster: Gate() for cluster in fleet.config.clusters}
        self._passes: dict[Slot, asyncio.Task[Result]] = {}

    async def run(self, slots: list[Slot]) -> list[Result]:
        for slot in slots:
            # Git works while credentials are loaded.
            self._fleet.repos.prefetch(self._fleet.config.apps[slot.app])
            self._passes[slot] = asyncio.create_task(self._pass(slot))
        try:
            return await asyncio.gather(*self._passes.values())
        finally:
            await cancel(*self._passes.values())

    def _dependencies(self, slot: Slot) -> list[Slot]:
        return [other for other in self._fleet.dependencies(slot) if other in self._passes]

    async def _pass(self, slot: Slot) -> Result:
        for other in self._dependencies(slot):
            if (await self._passes[other]).errors and not self._mode.dry_run:
                problem = Problem(f"was not synced: it depends on {other.app}, which failed")
                return Result(slot.app, slot.cluster, errors=(problem,))
        earlier = self._yet_to_come(slot) if self._mode.dry_run else ()
        async with self._gates[slot.cluster].admit(self._progress(slot)) as progress:
            return await self._fleet.run(
                slot, replace(self._mode, earlier=earlier, progress=progress)
            )

    def _yet_to_come(self, slot: Slot) -> tuple[Manifest, ...]:
        """The objects of every dependency, direct or not, that has changes planned."""
        found: list[Manifest] = []
        visited, queue = set(), self._dependencies(slot)
        while queue:
            if (other := queue.pop()) in visited:
                continue
            visited.add(other)
            queue += self._dependencies(other)
            instance = self._fleet.instances.get(other)
            if self._passes[other].result().changes and instance and instance.last_good:
                found += instance.last_good.rendered.manifests
        return tuple(found)

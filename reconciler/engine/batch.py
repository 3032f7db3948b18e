"""One pass over each of some apps, side by side, with dependants after what they depend on."""

import asyncio
from collections.abc import Callable
from dataclasses import replace

from reconciler.apply.ledger import Progress
from reconciler.engine.endings import has_landed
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
        self._behind: set[Slot] = set()
        self._children: dict[Slot, list[Slot]] = {}

    async def run(self, slots: list[Slot]) -> list[Result]:
        for slot in slots:
            self._passes[slot] = asyncio.create_task(self._pass(slot))
        try:
            await asyncio.gather(*self._passes.values())
            # By now the children have been started too.
            in_order = [each for slot in slots for each in (slot, *self._children.get(slot, ()))]
            return [await self._passes[slot] for slot in in_order]
        finally:
            await cancel(*self._passes.values())

    def _dependencies(self, slot: Slot) -> list[Slot]:
        return [other for other in self._fleet.dependencies(slot) if other in self._passes]

    def _before(self, slot: Slot) -> list[Slot]:
        """Its dependencies, and the apps that only have to go first."""
        lineage = self._fleet.config.apps[slot.app].lineage
        first = [Slot(name, slot.cluster) for name in lineage.after] if lineage else []
        return [*self._dependencies(slot), *first]

    async def _pass(self, slot: Slot) -> Result:
        # The second round is for the children that those of the first have turned out to have.
        for _ in range(2):
            for other in self._before(slot):
                await self._passes[other]
        if not self._mode.dry_run and (left_out := self._left_out(slot)):
            self._behind.add(slot)
            return left_out
        earlier = self._yet_to_come(slot) if self._mode.dry_run else ()
        async with self._gates[slot.cluster].admit(self._progress(slot)) as progress:
            result = await self._fleet.run(
                slot, replace(self._mode, earlier=earlier, progress=progress)
            )
        self._children[slot] = self._fleet.children_of(slot)
        for child in self._children[slot]:
            self._passes[child] = asyncio.create_task(self._pass(child))
        return result

    def _left_out(self, slot: Slot) -> Result | None:
        """The result for an app that must not start, since a dependency has not landed."""
        skipped = Result(self._fleet.config.apps[slot.app].name, slot.cluster)
        results = {other: self._passes[other].result() for other in self._dependencies(slot)}
        behind = [r for other, r in results.items() if other in self._behind or not has_landed(r)]
        if not behind:
            return None
        cause = max(behind, key=lambda result: bool(result.errors))
        ending = "failed" if cause.errors else "is held"
        problem = Problem(f"not synced: it depends on {cause.app}, which {ending}")
        return (
            replace(skipped, errors=(problem,))
            if cause.errors
            else replace(skipped, warnings=(problem,))
        )

    def _yet_to_come(self, slot: Slot) -> tuple[Manifest, ...]:
        """The objects of every dependency, direct or not, that has changes planned."""
        found: list[Manifest] = []
        visited, queue = set(), self._before(slot)
        while queue:
            if (other := queue.pop()) in visited:
                continue
            visited.add(other)
            queue += self._before(other)
            instance = self._fleet.instances.get(other)
            if self._passes[other].result().changes and instance and instance.last_good:
                found += instance.last_good.rendered.manifests
        return tuple(found)

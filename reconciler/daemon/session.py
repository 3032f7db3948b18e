"""What the workers of a cluster share while the daemon is connected to it."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, replace

from reconciler.daemon.suspects import has_drifted
from reconciler.daemon.watches import Watches
from reconciler.engine.fleet import Fleet
from reconciler.engine.gate import Gate
from reconciler.engine.instance import Instance
from reconciler.engine.planning import Mode
from reconciler.model.errors import ReconcilerError
from reconciler.model.results import Result
from reconciler.settings.placement import Slot


@dataclass(frozen=True)
class Session:
    fleet: Fleet
    watches: Watches
    gate: Gate
    dry_run: bool
    owns: Callable[[Slot], bool]
    dead: Callable[[str], bool]

    async def run(self, slot: Slot, mode: Mode) -> Result:
        """An object whose next change is held is repaired from the revision that did land."""
        result = await self.fleet.run(slot, mode)
        instance = self.fleet.instances.get(slot)
        if mode.stay or mode.dry_run or instance is None:
            return result
        waiting = (change.key for change in result.held if not change.drift)
        if not any(has_drifted(key, instance, self.watches) for key in waiting):
            return result
        repaired = await self.fleet.run(slot, replace(mode, stay=True))
        last = await self.fleet.run(slot, mode)
        return replace(last, changes=(*result.made, *repaired.made, *last.changes))

    def sees_all_of(self, instance: Instance) -> bool:
        """Whether nothing but a commit can change what a pass finds without a watch telling us."""
        return instance.is_all_watchable() and all(map(self.watches.covers, instance.members))

    async def watch_members(self, instance: Instance) -> None:
        """A pass may have brought kinds that could not be watched before it."""
        with contextlib.suppress(ReconcilerError):
            unwatched = {key[:3]: key for key in instance.members if not self.watches.covers(key)}
            for key in unwatched.values():
                catalog = await instance.connection.discovery.catalog()
                if resource := catalog.preferred(key.group, key.kind):
                    await self.watches.fresh(resource, frozenset({key.namespace}))

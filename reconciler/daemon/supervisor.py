"""The workers, loops and triggers for one set of clusters. Apps may come and go while it runs."""

import asyncio
import contextlib
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from reconciler.daemon.cluster_loop import ClusterLoop, Shared
from reconciler.daemon.inventory import InventoryWriter
from reconciler.daemon.logs import log_result
from reconciler.daemon.memory import give_back_memory
from reconciler.daemon.observer import Observer
from reconciler.daemon.polling import Poller
from reconciler.daemon.triggers import on_change, on_schedule
from reconciler.daemon.worker import Why, Worker
from reconciler.engine.fleet import Fleet
from reconciler.engine.repos import RepoKey, Repos, repo_key
from reconciler.model.results import Result
from reconciler.model.tasks import cancel, grouped
from reconciler.settings.placement import Slot, dependency_groups, slots_of
from reconciler.settings.schema import App, Config
from reconciler.source.sources import is_live_folder

_SECONDS_BETWEEN_UNAFFECTED = 0.005


class Supervisor:
    def __init__(
        self, config: Config, state_dir: Path, observers: Iterable[Observer], *, dry_run: bool
    ) -> None:
        self.fleet = Fleet(config, Repos(state_dir))
        self.fleet.regrown = self._update_workers
        self.workers: dict[Slot, Worker] = {}
        self.dry_run = dry_run
        self.inventory = (
            InventoryWriter(self.fleet, writing=not dry_run) if config.inventory.path else None
        )
        self._state_dir = state_dir.resolve()
        self._observers = observers
        self._poller = Poller(self.fleet.repos, self._head_moved)
        self._groups: dict[str, str] = {}
        self._dependants: dict[Slot, list[Slot]] = {}
        self._triggers = contextlib.ExitStack()
        shared = Shared(self.fleet, self.workers, dry_run, self._group_of, self.poll, self._changed)
        self.cluster_loops = [ClusterLoop(cluster, shared) for cluster in config.clusters]

    def can_take(self, config: Config) -> bool:
        """Whether only apps or the schedule differ, so that connections and watches can stay."""
        lasting = ("clusters", "record_namespace", "health", "inventory")
        return all(getattr(config, name) == getattr(self.fleet.config, name) for name in lasting)

    def take(self, config: Config) -> None:
        self._update_workers(self.fleet.set_apps(config))
        self._doubt_families(self.workers)

    def _doubt_families(self, slots: Iterable[Slot], *, renders_too: bool = False) -> None:
        """A family's apps wait for its configured one, whose pass reads the definitions again."""
        if families := self.fleet.families:
            roots = {self.fleet.root_of(s) for s in slots if self.fleet.config.apps[s.app].expand}
            for root in roots:
                families.doubt(root, renders_too=renders_too)
                if root in self.workers:
                    self.workers[root].poke(Why.SOURCE)

    def _update_workers(self, stale: set[Slot]) -> None:
        config = self.fleet.config
        for slot in stale:
            self.workers.pop(slot, None)
        for slot in self.fleet.slots:
            if slot not in self.workers:
                self.workers[slot] = Worker(slot, self._blocker, self._report)
        configured = {name: app for name, app in config.apps.items() if not app.lineage}
        groups = dependency_groups(replace(config, apps=configured))
        self._groups = {s.app: groups[self.fleet.root_of(s).app] for s in self.fleet.slots}
        by_repo = grouped(config.apps.values(), repo_key)
        self._poller.shared = {key for key, apps in by_repo.items() if len(apps) > 1}
        self._dependants = {}
        for slot in self.fleet.slots:
            for dependency in self.fleet.dependencies(slot):
                self._dependants.setdefault(dependency, []).append(slot)
        self._set_triggers(config)
        for cluster_loop in self.cluster_loops:
            cluster_loop.apps_changed()
        self.tick()

    async def run(self) -> None:
        """Runs until it is cancelled."""
        self.take(self.fleet.config)
        parts = [
            *(cluster_loop.run() for cluster_loop in self.cluster_loops),
            *([self.inventory.run()] if self.inventory else []),
        ]
        tasks = [asyncio.create_task(part) for part in parts]
        try:
            await asyncio.gather(*tasks)
        finally:
            self._triggers.close()
            await cancel(*tasks)
            await self._poller.close()
            await self.fleet.close()

    async def wind_down(self, seconds: float) -> None:
        """Lets running passes finish their writes and save their records."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                for worker in self.workers.values():
                    worker.retire()
                while any(worker.busy for worker in self.workers.values()):
                    await asyncio.sleep(0.02)

    def poll(self, which: Callable[[App], bool] = lambda _: True) -> None:
        """Asks Git for news now."""
        self._poller.poll(filter(which, self.fleet.config.apps.values()))

    def tick(self) -> None:
        self.poll()
        for worker in self.workers.values():
            worker.tick()
        for cluster_loop in self.cluster_loops:
            cluster_loop.tick()
        if self.inventory:
            self.inventory.refresh()
        give_back_memory()

    def rerun(self) -> None:
        """A pass of every app from a fresh render, as key files may have changed too."""
        self.poll()
        self._doubt_families(self.workers, renders_too=True)
        for worker in self.workers.values():
            if worker.instance:
                worker.instance.forget_renders()
            worker.poke(Why.SOURCE)

    def _set_triggers(self, config: Config) -> None:
        self._triggers.close()
        self._triggers.enter_context(on_schedule(config, self.tick))
        folders = grouped(filter(is_live_folder, config.apps.values()), lambda app: app.repo)
        for folder, apps in folders.items():
            edited = partial(self._folder_changed, apps)
            self._triggers.enter_context(
                on_change(Path(folder), edited, self._matters, recursive=True)
            )

    def _matters(self, path: Path) -> bool:
        inventory = self.fleet.config.inventory.path
        ours = path.is_relative_to(self._state_dir) or (inventory and path == inventory.resolve())
        return not ours and ".git" not in path.parts

    def _folder_changed(self, apps: list[App]) -> None:
        self._poller.poll(apps)
        for key in set(map(repo_key, apps)):
            self._head_moved(key)

    def _head_moved(self, key: RepoKey) -> None:
        """Unaffected apps only take note of the new revision, after the others' turn."""
        advance, apps = self.fleet.repos.advances.pop(key, None), self.fleet.config.apps
        self._doubt_families(s for s in slots_of(self.fleet.config) if repo_key(apps[s.app]) == key)
        sharing = (
            worker for slot, worker in self.workers.items() if repo_key(apps[slot.app]) == key
        )
        for position, worker in enumerate(sharing):
            if advance and worker.ready and worker.instance and worker.instance.carry_over(advance):
                delay = 1 + position * _SECONDS_BETWEEN_UNAFFECTED
                asyncio.get_running_loop().call_later(delay, worker.poke, Why.RECHECK)
            else:
                worker.poke(Why.SOURCE)

    def _group_of(self, app: str) -> str:
        return self._groups.get(app, app)

    def _blocker(self, worker: Worker) -> Slot | None:
        dependencies = self.fleet.dependencies(worker.slot)
        return next(
            (
                slot
                for slot in dependencies
                if slot in self.workers and not self.workers[slot].ready
            ),
            None,
        )

    def _report(self, worker: Worker, before: Result | None) -> None:
        if worker.result and worker.result is not before:
            log_result(worker.result, before)
            for observer in self._observers:
                observer.finished(worker, worker.result, before)
        if self.inventory and not worker.busy:
            self.inventory.refresh([worker.slot.cluster])
        if worker.ready:
            for slot in self._dependants.get(worker.slot, ()):
                if self.workers[slot].blocked_by == worker.slot:
                    self.workers[slot].poke(Why.SOURCE)
        self._changed(worker)

    def _changed(self, worker: Worker) -> None:
        for observer in self._observers:
            observer.changed(worker)

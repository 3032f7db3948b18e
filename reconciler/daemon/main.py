"""The daemon's life: start, reload and stop. A bad config never replaces a good one."""

import asyncio
import contextlib
import signal
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from reconciler.daemon.logs import log
from reconciler.daemon.notify.announcements import Announcer
from reconciler.daemon.notify.events import Events
from reconciler.daemon.notify.notifications import Notifications, service_for
from reconciler.daemon.observer import Observer
from reconciler.daemon.probes import why_not_alive
from reconciler.daemon.supervisor import Supervisor
from reconciler.daemon.systemd import Systemd
from reconciler.daemon.triggers import on_change, on_rewrite
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.tasks import cancel
from reconciler.settings.placement import chosen_slots
from reconciler.settings.schema import Config
from reconciler.settings.secret_values import read_secret

if TYPE_CHECKING:
    from reconciler.daemon.server import Server

# With the release of Leases after it, a stop stays within ten seconds.
_GRACE = 3


class Daemon:
    def __init__(
        self,
        config: Config,
        read_config: Callable[[], Config],
        config_file: Path | None,
        state_dir: Path,
        *,
        dry_run: bool,
    ) -> None:
        self.config = config
        # Why the file on disk is not the config in force; empty when it is.
        self.config_problems: tuple[Problem, ...] = ()
        self._events, self._notifications = Events(), Notifications()
        self._announcer = Announcer(self._events.hear, self._notifications.hear)
        self.observers: list[Observer] = [self._announcer]
        self.supervisor = Supervisor(config, state_dir, self.observers, dry_run=dry_run)
        self.stopping = False
        self._systemd = Systemd()
        self._server: Server | None = None
        self._read_config = read_config
        self._config_file = config_file
        self._state_dir = state_dir
        self._requests: asyncio.Queue[str] = asyncio.Queue()
        self._running: asyncio.Task[None] | None = None

    async def run(self) -> None:
        """Returns after SIGTERM or SIGINT."""
        loop = asyncio.get_running_loop()
        for number, request in (
            (signal.SIGTERM, "stop"),
            (signal.SIGINT, "stop"),
            (signal.SIGHUP, "rerun"),
        ):
            loop.add_signal_handler(number, self._requests.put_nowait, request)
        async with contextlib.AsyncExitStack() as stack:
            stack.push_async_callback(self._close_server)
            await self._open_endpoints(self.config)
            if self._config_file:
                stack.enter_context(self._watching(self._config_file))
                looking = on_rewrite(self._config_file, self._ask_for_reload)
                stack.push_async_callback(cancel, asyncio.create_task(looking))
            self._start_supervisor()
            stack.push_async_callback(self._stop_supervisor)
            log.info("started", apps=len(self.config.apps), dry_run=self.supervisor.dry_run)
            informing = self._systemd.keep_informed(
                self._summary, lambda: not why_not_alive(self.supervisor)
            )
            stack.push_async_callback(cancel, asyncio.create_task(informing))
            self._systemd.ready()
            while (request := await self._requests.get()) != "stop":
                self._systemd.reloading()
                await self._reload()
                if request == "rerun":
                    self.supervisor.rerun()
                self._systemd.ready()
            self.stopping = True
            self._systemd.stopping()
            log.info("stopping")

    def _summary(self) -> str:
        workers = [worker for worker in self.supervisor.workers.values() if worker.is_ours]
        states = Counter(w.result.outcome.value if w.result else "starting" for w in workers)
        apps = ", ".join(f"{count} {state}" for state, count in sorted(states.items()))
        return f"Apps: {apps or 'none'}" + ("; the config is bad" if self.config_problems else "")

    async def _open_endpoints(self, config: Config) -> None:
        """The part of a config that can fail on this machine, so it goes first."""
        if webhook := config.webhook:
            read_secret("webhook.secret", webhook.secret_file, webhook.secret_env)
        for target in config.notifications:
            service_for(target)
        if config.listen and self._server is None:
            from reconciler.daemon.server import Server

            self._server = Server(self)
        if self._server:
            await self._server.listen(config.listen)
        self._notifications.take(config.notifications)

    async def _close_server(self) -> None:
        if self._server:
            await self._server.close()

    def _watching(self, file: Path) -> contextlib.AbstractContextManager[None]:
        """Editors rename over the file, and a ConfigMap's update shows only as one of `..data`."""

        def matters(path: Path) -> bool:
            return path.name in (file.name, "..data")

        folder = file.absolute().parent
        return on_change(folder, self._ask_for_reload, matters, recursive=False)

    def _ask_for_reload(self) -> None:
        self._requests.put_nowait("reload")

    def _start_supervisor(self) -> None:
        self._running = asyncio.create_task(self.supervisor.run())
        self._running.add_done_callback(self._supervisor_ended)

    def _supervisor_ended(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            self._requests.put_nowait("stop")

    async def _stop_supervisor(self) -> None:
        """A supervisor never ends by itself, so if it has, its exception ends the daemon."""
        if self._running:
            await self.supervisor.wind_down(_GRACE)
            await asyncio.gather(
                *(outbox.flush() for outbox in self._events.outboxes.values()),
                *(outbox.flush() for outbox in self._notifications.outboxes.values()),
            )
            await cancel(self._running)
            await asyncio.gather(*(outbox.close() for outbox in self._events.outboxes.values()))
            if not self._running.cancelled():
                self._running.result()

    async def _reload(self) -> None:
        try:
            config = await asyncio.to_thread(self._read_config)
            if config != self.config:
                await self._take(config)
                log.info("config reloaded", apps=len(config.apps))
            self.config_problems = ()
        except ReconcilerError as error:
            known, self.config_problems = self.config_problems, error.problems
            for problem in error.problems if error.problems != known else ():
                log.error("the config is bad, so the last good one stays", error=str(problem))

    async def _take(self, config: Config) -> None:
        chosen_slots(config)  # Raises for an app with no cluster, before anything has changed.
        if self.supervisor.can_take(config):
            await self._open_endpoints(config)
            self.supervisor.take(config)
        else:
            supervisor = Supervisor(
                config, self._state_dir, self.observers, dry_run=self.supervisor.dry_run
            )
            await self._open_endpoints(config)
            await self._stop_supervisor()
            self.supervisor = supervisor
            self._start_supervisor()
        self._announcer.keep_only(set(self.supervisor.fleet.slots))
        self.config = config

"""The daemon's life: start, reload and stop. A bad config never replaces a good one."""

import asyncio
import contextlib
import signal
from collections.abc import Callable
from pathlib import Path

from reconciler.daemon.crew import Crew, Observer
from reconciler.daemon.logs import log
from reconciler.daemon.triggers import on_change
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.tasks import cancel
from reconciler.settings.schema import Config

# With the release of Leases after it, a stop stays within ten seconds.
_GRACE = 4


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
        self.observers: list[Observer] = []
        self.crew = Crew(config, state_dir, self.observers, dry_run=dry_run)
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
            if self._config_file:
                stack.enter_context(self._watching(self._config_file))
            self._start_crew()
            stack.push_async_callback(self._stop_crew)
            log.info("started", apps=len(self.config.apps), dry_run=self.crew.dry_run)
            while (request := await self._requests.get()) != "stop":
                await self._reload()
                if request == "rerun":
                    self.crew.rerun()
            log.info("stopping")

    def _watching(self, file: Path) -> contextlib.AbstractContextManager[None]:
        """Editors rename over the file, and a ConfigMap's update shows only as one of `..data`."""

        def matters(path: Path) -> bool:
            return path.name in (file.name, "..data")

        folder = file.absolute().parent
        return on_change(
            folder, lambda: self._requests.put_nowait("reload"), matters, recursive=False
        )

    def _start_crew(self) -> None:
        self._running = asyncio.create_task(self.crew.run())
        self._running.add_done_callback(self._crew_ended)

    def _crew_ended(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            self._requests.put_nowait("stop")

    async def _stop_crew(self) -> None:
        """A crew never ends by itself, so if it has, its exception ends the daemon."""
        if self._running:
            await self.crew.wind_down(_GRACE)
            await cancel(self._running)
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
            self.config_problems = error.problems
            for problem in error.problems:
                log.error("the config is bad, so the last good one stays", error=str(problem))

    async def _take(self, config: Config) -> None:
        if self.crew.can_take(config):
            self.crew.take(config)
        else:
            crew = Crew(config, self._state_dir, self.observers, dry_run=self.crew.dry_run)
            await self._stop_crew()
            self.crew = crew
            self._start_crew()
        self.config = config

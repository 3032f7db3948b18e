"""The clock and the file system, as calls on the event loop."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.base import BaseTrigger
from apscheduler.triggers.interval import IntervalTrigger
from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

from reconciler.daemon.logs import log
from reconciler.settings.cron import cron_times
from reconciler.settings.schema import Config

# An editor's save, or a checkout, is many events. Act when they have stopped for this long.
_SETTLE = 0.15
_LOOK_EVERY = 2
# Our own reads are events too.
_WRITES = ("created", "modified", "moved", "deleted")


class _Cron(BaseTrigger):  # type: ignore[misc]
    """APScheduler's own cron counts weekdays from Monday, and reads day-or-weekday as "and"."""

    def __init__(self, schedule: str) -> None:
        self._schedule = schedule

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        # Times of one zone compare by their digits, which go back when summer time ends.
        return next(cron_times(self._schedule, now)).astimezone(UTC)


@contextlib.contextmanager
def on_schedule(config: Config, call: Callable[[], None]) -> Iterator[None]:
    async def job() -> None:  # A plain function would be run in a thread.
        call()

    trigger = (
        _Cron(config.schedule) if config.schedule else IntervalTrigger(seconds=config.interval)
    )
    scheduler = AsyncIOScheduler()
    scheduler.add_job(job, trigger, misfire_grace_time=None, coalesce=True)
    scheduler.start()
    try:
        yield
    finally:
        scheduler.shutdown(wait=False)


class _Debounced(FileSystemEventHandler):
    def __init__(self, call: Callable[[], None], matters: Callable[[Path], bool]) -> None:
        self._call = call
        self._matters = matters
        self._loop = asyncio.get_running_loop()
        self.timer: asyncio.TimerHandle | None = None

    def on_any_event(self, event: FileSystemEvent) -> None:
        paths = [Path(str(path)) for path in (event.src_path, event.dest_path) if path]
        touched_folder = event.is_directory and event.event_type == "modified"
        if event.event_type in _WRITES and not touched_folder and any(map(self._matters, paths)):
            self._loop.call_soon_threadsafe(self._restart_timer)

    def _restart_timer(self) -> None:
        if self.timer:
            self.timer.cancel()
        self.timer = self._loop.call_later(_SETTLE, self._call)


async def on_rewrite(file: Path, call: Callable[[], None]) -> None:
    """For a file whose folder tells nothing: a link's target, a bind mount, a network disk."""

    def stamp() -> object:
        with contextlib.suppress(OSError):
            status = file.stat()
            return status.st_ino, status.st_size, status.st_mtime_ns
        return None

    last = stamp()
    while True:
        await asyncio.sleep(_LOOK_EVERY)
        before, last = last, stamp()
        if last != before:
            call()


@contextlib.contextmanager
def on_change(
    folder: Path, call: Callable[[], None], matters: Callable[[Path], bool], *, recursive: bool
) -> Iterator[None]:
    """Where a folder cannot be watched, the schedule still notices its changes."""
    handler, observer = _Debounced(call, matters), Observer()
    try:
        observer.schedule(handler, str(folder), recursive=recursive)
        observer.start()
    except OSError as error:
        log.warning("cannot watch a folder", folder=str(folder), error=error.strerror)
    try:
        yield
    finally:
        observer.stop()
        if handler.timer:
            handler.timer.cancel()

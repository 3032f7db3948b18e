"""Runs a command's work against an open fleet, and closes it whatever happens."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from reconciler.cli.configure import Setup
from reconciler.engine.repos import Repos
from reconciler.settings.placement import chosen_slots

if TYPE_CHECKING:
    from reconciler.engine.fleet import Fleet

_Result = TypeVar("_Result")


def with_fleet(
    setup: Setup, work: Callable[["Fleet"], Awaitable[_Result]], *, prefetch: bool = False
) -> _Result:
    """With `prefetch`, Git is at work on the chosen apps while the engine is still imported."""

    async def main() -> _Result:
        repos = Repos(setup.state_dir)
        for slot in chosen_slots(setup.config) if prefetch else ():
            repos.prefetch(setup.config.apps[slot.app])
        from reconciler.engine.fleet import Fleet

        fleet = Fleet(setup.config, repos)
        try:
            return await work(fleet)
        finally:
            await fleet.close()

    return run_to_end(main())


def run_to_end(work: Coroutine[Any, Any, _Result]) -> _Result:
    """SIGTERM, like Ctrl-C, cancels the work, so that it lets go of its Lease."""

    async def main() -> _Result:
        task = asyncio.create_task(work)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        return await task

    # Unlike asyncio.run, this does not wait for threads that are stuck in a child process.
    try:
        return asyncio.new_event_loop().run_until_complete(main())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None

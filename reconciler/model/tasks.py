"""Running coroutines side by side, so that none outlives the call that started it."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# More requests at once than this only queue in the API server.
WIDTH = 32


async def cancel(*tasks: "asyncio.Future[Any]") -> None:
    """Stops tasks and waits until they have ended, whatever they end with."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def wait_for(event: asyncio.Event, seconds: float | None) -> bool:
    """Whether the event was set in time."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def each(
    items: Iterable[_Item], work: Callable[[_Item], Awaitable[_Result]], width: int = WIDTH
) -> list[_Result]:
    """The result for each item, in order. The first exception stops the rest and is raised."""
    todo = list(items)
    queue = enumerate(todo)
    results: dict[int, _Result] = {}

    async def drain() -> None:
        for index, item in queue:
            results[index] = await work(item)

    workers = [asyncio.create_task(drain()) for _ in todo[:width]]
    try:
        await asyncio.gather(*workers)
    finally:
        await cancel(*workers)
    return [results[index] for index in range(len(todo))]


def grouped(items: Iterable[_Item], key: Callable[[_Item], _Result]) -> dict[_Result, list[_Item]]:
    groups: dict[_Result, list[_Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups

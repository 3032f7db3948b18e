"""A slow pass makes room for another, unless overload is what makes it slow."""

import asyncio
import time

import pytest

from reconciler.apply.ledger import Progress
from reconciler.engine import gate


@pytest.mark.parametrize("overloaded", ["server", "event loop"])
def test_overload_admits_no_further_pass(monkeypatch, overloaded):
    for name, value in (("_PLACES", 1), ("_LONGEST_STAY", 0.01), ("_LATE", 0.02)):
        monkeypatch.setattr(gate, name, value)

    async def main():
        saturated = overloaded == "server"
        door = gate.Gate(lambda: saturated)

        async def enter():
            async with door.admit(Progress()):
                pass

        async with door.admit(Progress()):
            second = asyncio.create_task(enter())
            for _ in range(6):
                time.sleep(0.04 if overloaded == "event loop" else 0)  # The load itself.
                await asyncio.sleep(0.02 if saturated else 0)
            assert not second.done()
            saturated = False
            await asyncio.wait_for(second, 60)

    asyncio.run(main())

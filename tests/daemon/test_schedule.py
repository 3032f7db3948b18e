"""The cron schedule on the real scheduler, with its clock set to just before a turn."""

import asyncio
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from apscheduler.schedulers import base

from reconciler.daemon.triggers import _Cron, on_schedule
from reconciler.settings.schema import Config

PARIS = ZoneInfo("Europe/Paris")


@pytest.mark.parametrize(
    ("schedule", "turn"),
    [
        ("0 9 * * 0", "2027-01-03T08:00Z"),  # Sunday, in the machine's zone.
        ("0 9 15 * 1", "2027-01-04T08:00Z"),  # A Monday that is not the 15th.
        ("*/5 * * * *", "2027-10-31T00:55Z"),  # The last turn before the clocks go back.
    ],
)
def test_a_cron_schedule_fires(monkeypatch, schedule, turn):
    turn = datetime.fromisoformat(turn)
    moments = [turn - timedelta(seconds=0.05)]

    class Clock(datetime):
        @classmethod
        def now(cls, zone=UTC):
            return moments[-1].astimezone(zone)

    monkeypatch.setattr(base, "datetime", Clock)
    monkeypatch.setattr(base, "get_localzone", lambda: PARIS)

    async def main():
        fired = asyncio.Event()
        with on_schedule(Config(schedule=schedule, interval=3600), fired.set):
            moments.append(turn)
            await asyncio.wait_for(fired.wait(), 60)

    asyncio.run(main())


def test_the_next_turn_is_later_also_when_the_clocks_go_back():
    now = datetime(2027, 10, 31, 2, 55, tzinfo=PARIS)
    assert _Cron("*/5 * * * *").get_next_fire_time(None, now) > now

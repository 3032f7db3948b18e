"""Whether a commit may land now: a pause, or an app's sync windows, may say no."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from reconciler.model.tasks import grouped
from reconciler.record.state import Orders
from reconciler.settings.cron import cron_times
from reconciler.settings.schema import Window


def why_closed(orders: Orders, windows: tuple[Window, ...], now: datetime) -> str:
    if orders.pause and orders.pause.active:
        return f"the app is paused: {orders.pause.reason}".removesuffix(": ")
    if any(window.kind == "deny" and _is_open(window, now) for window in windows):
        return "a deny window is in force"
    allowing = grouped((w for w in windows if w.kind == "allow"), lambda w: w.imposed_by)
    if not all(any(_is_open(window, now) for window in group) for group in allowing.values()):
        return "no sync window is open"
    return ""


def next_change(orders: Orders, windows: tuple[Window, ...], now: datetime) -> datetime | None:
    """The first moment after `now` at which `why_closed` may give another answer."""
    moments = []
    for window in windows:
        start = _first_unfinished(window, now)
        moments.append(start if start > now else start + timedelta(seconds=window.duration))
    if orders.pause and orders.pause.until and orders.pause.until > now.timestamp():
        moments.append(datetime.fromtimestamp(orders.pause.until, UTC))
    return min(moments, default=None)


def _is_open(window: Window, now: datetime) -> bool:
    return _first_unfinished(window, now) <= now


def _first_unfinished(window: Window, now: datetime) -> datetime:
    """Its start. In UTC, where adding a duration is right across a change of the clocks."""
    earliest = (now - timedelta(seconds=window.duration)).astimezone(ZoneInfo(window.timezone))
    return next(cron_times(window.schedule, earliest)).astimezone(UTC)

"""Whether a commit may land now: a pause, or an app's sync windows, may say no."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from reconciler.record.state import Orders
from reconciler.settings.schema import Window


def why_closed(orders: Orders, windows: tuple[Window, ...], now: datetime) -> str:
    if orders.pause and orders.pause.active:
        return f"the app is paused: {orders.pause.reason}".removesuffix(": ")
    if any(window.kind == "deny" and _is_open(window, now) for window in windows):
        return "a deny window is in force"
    allowing = [window for window in windows if window.kind == "allow"]
    if allowing and not any(_is_open(window, now) for window in allowing):
        return "no sync window is open"
    return ""


def _is_open(window: Window, now: datetime) -> bool:
    from reconciler.settings.cron import cron_times

    earliest = (now - timedelta(seconds=window.duration)).astimezone(ZoneInfo(window.timezone))
    return next(cron_times(window.schedule, earliest)) <= now

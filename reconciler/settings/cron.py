"""Schedules as cron reads them: Sunday is 0 or 7, and a day or a weekday may match."""

from collections.abc import Iterator
from datetime import datetime

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}


def cron_times(schedule: str, after: datetime) -> Iterator[datetime]:
    """The times that follow `after`, in its time zone. Raises ValueError for a bad schedule."""
    from cronsim import CronSim, CronSimError

    expression = _SHORTHANDS.get(schedule.strip().lower(), schedule)
    # Tools disagree on whether a sixth field is the seconds or the year.
    if len(expression.split()) != 5:
        raise ValueError(
            f"{schedule!r} is not five cron fields, such as '*/5 * * * *', "
            f"or one of {', '.join(_SHORTHANDS)}"
        )
    try:
        return CronSim(expression, after)
    except CronSimError as error:
        raise ValueError(f"{schedule!r} is not a cron schedule: {str(error).lower()}") from None

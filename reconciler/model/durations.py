"""Durations as people write them: `90`, `30s`, `1h30m`, `250ms`."""

import re

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "": 1}
_NUMBER = r"\d{1,9}(?:\.\d+)?"
_WHOLE = re.compile(rf"{_NUMBER}|(?:{_NUMBER}(?:ms|[smhd]))+")
_PART = re.compile(rf"({_NUMBER})(ms|[smhd]|)")


def parse_duration(value: object) -> float:
    """Seconds. Raises ValueError for anything else."""
    text = str(value).replace(" ", "").lower()
    if not _WHOLE.fullmatch(text):
        raise ValueError(f"{value!r} is not a duration such as 30s, 5m or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))

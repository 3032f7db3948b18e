"""JSON as kubectl takes it: one value or several in a row, with all that YAML refuses in JSON."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

from reconciler.formats import limits
from reconciler.formats.scalars import as_json_number
from reconciler.formats.yaml_builder import duplicate_key

_NEXT_VALUE = re.compile(r"\S")
_SURROGATE_ESCAPE = re.compile(r"\\u[dD][89a-fA-F]")


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise duplicate_key(key)
            seen.add(key)
    return result


def _number(text: str) -> int | float:
    if not math.isfinite(float(text)):
        raise ValueError("JSON has no infinity or NaN; quote the value")
    return as_json_number(int(text) if text.lstrip("-").isdigit() else float(text))


_DECODER = json.JSONDecoder(
    object_pairs_hook=_mapping, parse_float=_number, parse_int=_number, parse_constant=_number
)


def json_values(text: str) -> Iterator[tuple[Any, int, int]]:
    """Each value with its start and end. Raises JSONDecodeError, or ValueError for a refusal."""
    if limits.surely_too_many_parts(text):
        raise ValueError(limits.TOO_MANY_PARTS)
    end = count = 0
    while match := _NEXT_VALUE.search(text, end):
        if (count := count + 1) > limits.MAX_OBJECTS:
            raise ValueError(limits.TOO_MANY)
        try:
            value, end = _DECODER.raw_decode(text, match.start())
        except RecursionError:
            raise ValueError(limits.TOO_DEEP) from None
        _check_depth(value)
        if _SURROGATE_ESCAPE.search(text, match.start(), end):
            try:
                json.dumps(value, ensure_ascii=False).encode()
            except UnicodeEncodeError:
                raise ValueError("a \\u escape is half of a surrogate pair") from None
        yield value, match.start(), end


def _check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(limits.MAX_DEPTH):
        if not level:
            return
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
    if level:
        raise ValueError(limits.TOO_DEEP)

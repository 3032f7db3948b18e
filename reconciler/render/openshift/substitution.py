"""`${NAME}` and `${{NAME}}`, replaced in one pass: what a value brings in is never read again."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import orjson

from reconciler.formats.limits import MAX_DEPTH, TOO_DEEP
from reconciler.model.objects import FieldPath

REFERENCE = re.compile(r"\$\{([a-zA-Z0-9_]+)\}")
_TYPED = re.compile(r"\$\{\{([a-zA-Z0-9_]+)\}\}")

MAX_INSERTED = 64 * 2**20  # Characters, in one instance of a Template.


def references(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, str]]:
    """Each parameter that a value or its keys refer to, with the path as it is written."""
    if isinstance(value, str):
        typed = _TYPED.fullmatch(value)
        yield from ((path, name) for name in ([typed[1]] if typed else REFERENCE.findall(value)))
    elif isinstance(value, dict):
        for key, child in value.items():
            yield from references(key, (*path, key))
            yield from references(child, (*path, key))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from references(child, (*path, index))


def substitute_text(text: str, values: Mapping[str, str]) -> str:
    if typed := _TYPED.fullmatch(text):
        return values.get(typed[1], text)
    return REFERENCE.sub(lambda match: values.get(match[1], match[0]), text)


def substitute_path(path: FieldPath, values: Mapping[str, str]) -> FieldPath:
    return tuple(substitute_text(step, values) if isinstance(step, str) else step for step in path)


def substitute(value: Any, values: Mapping[str, str]) -> Any:
    """Raises ValueError."""
    if isinstance(value, list):
        return [substitute(child, values) for child in value]
    if isinstance(value, dict):
        result = {substitute_text(k, values): substitute(v, values) for k, v in value.items()}
        if len(result) < len(value):
            keys = ", ".join(key for key in value if "${" in key)
            raise ValueError(f"two keys of one mapping become the same: see {keys}")
        return result
    if not isinstance(value, str) or "${" not in value:
        return value
    text = substitute_text(value, values)
    return _json_or_text(text) if _TYPED.fullmatch(value) else text


def check_growth(value: Any, values: Mapping[str, str]) -> None:
    """Raises ValueError before a long value is copied into very many places."""
    if sum(len(values.get(name, "")) for _, name in references(value)) > MAX_INSERTED:
        raise ValueError(f"its parameters would add more than {MAX_INSERTED >> 20} MiB of text")


def _json_or_text(text: str) -> Any:
    try:
        return _with_whole_numbers(orjson.loads(text), MAX_DEPTH)
    except orjson.JSONDecodeError:
        return text


def _with_whole_numbers(value: Any, room: int) -> Any:
    """oc prints 3.0 and 1e3 as integers, which is what the API server wants of them."""
    if room < 0:
        raise ValueError(f"a parameter's JSON is {TOO_DEEP}")
    if isinstance(value, dict):
        return {key: _with_whole_numbers(child, room - 1) for key, child in value.items()}
    if isinstance(value, list):
        return [_with_whole_numbers(child, room - 1) for child in value]
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**63
    return int(value) if whole else value

"""Paths into an object, as users type them: `spec.containers[0].env`, `labels["a.b/c"]`.

The writers return a copy that shares every untouched branch with the original.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TypeVar, cast

from reconciler.model.objects import FieldPath

_Tree = TypeVar("_Tree")
_STEP = re.compile(
    r"""\[(-?\d+)\] | \["([^"]*)"\] | \['([^']*)'\] | \[(\*|name=[^\]]+)\]
    | (?:^\.?|\.) ((?:\\.|[^.\[\]\\])+)""",
    re.VERBOSE,
)
_PLAIN = re.compile(r"[\w-]+")


def parse_path(text: str) -> FieldPath:
    """Raises ValueError for text that is no path."""
    steps: list[str | int] = []
    position = 0
    while position < len(text) or not steps:
        match = _STEP.match(text, position)
        if not match:
            raise ValueError(f"{text!r} is not a field path such as spec.containers[0].image")
        index, double, single, item, plain = match.groups()
        name = re.sub(r"\\(.)", r"\1", plain) if plain else double or single or item or ""
        steps.append(int(index) if index else name)
        position = match.end()
    return tuple(steps)


def format_path(path: FieldPath) -> str:
    return "".join(
        f".{step}"
        if isinstance(step, str) and _PLAIN.fullmatch(step)
        else f"[{json.dumps(step, ensure_ascii=False)}]"
        for step in path
    ).removeprefix(".")


def _has(value: Any, step: str | int) -> bool:
    if isinstance(step, int):
        return isinstance(value, list) and -len(value) <= step < len(value)
    return isinstance(value, dict) and step in value


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path, or None where any step is missing or of another type."""
    for step in path:
        if not _has(value, step):
            return None
        value = value[step]
    return value


def with_field(value: _Tree, path: FieldPath, new: Any) -> _Tree:
    """Sets a field, making missing mappings. Raises ValueError where the path cannot exist."""
    return cast(_Tree, _with_field(value, path, new))


def _with_field(value: Any, path: FieldPath, new: Any) -> Any:
    if not path:
        return new
    step = path[0]
    if value is None and isinstance(step, str):
        value = {}
    if not _has(value, step) and not (isinstance(step, str) and isinstance(value, dict)):
        raise ValueError(f"there is no place for {format_path(path)}")
    copy = value.copy()
    copy[step] = _with_field(dig(value, step), path[1:], new)
    return copy


def without_field(value: _Tree, path: FieldPath) -> _Tree:
    step = path[0]
    if not _has(value, step):
        return value
    copy: Any = cast(Any, value).copy()
    if len(path) == 1:
        del copy[step]
    else:
        copy[step] = without_field(copy[step], path[1:])
    return cast(_Tree, copy)


def leaves(value: Any, path: FieldPath = ()) -> Iterator[tuple[FieldPath, Any]]:
    """Every scalar in a value, with its path."""
    if isinstance(value, dict):
        for name, child in value.items():
            yield from leaves(child, (*path, name))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from leaves(child, (*path, index))
    else:
        yield path, value

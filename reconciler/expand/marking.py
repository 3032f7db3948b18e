"""Gives objects our options in place of the other tool's annotations. Bodies stay as they are."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from reconciler.expand.fields import unsupported
from reconciler.model.fields import dig
from reconciler.model.objects import FieldPath, Hook, Manifest, Obj
from reconciler.render.interface import Rendered


def with_options(manifest: Manifest, **options: Any) -> Manifest:
    given = dict(manifest.options)
    if "ignore" in options:
        options["ignore"] = (*given.get("ignore", ()), *options["ignore"])
    return replace(manifest, options=tuple((given | options).items())) if options else manifest


def is_within(path: FieldPath, starts: tuple[FieldPath, ...]) -> bool:
    return any(path[: len(start)] == start for start in starts)


def left_alone(manifest: Manifest) -> Manifest:
    """Dropped from the render, it would be pruned."""
    return replace(manifest, hook=Hook(frozenset()))


def each_object(rendered: Rendered, change: Callable[[Manifest], Manifest]) -> Rendered:
    return replace(rendered, manifests=tuple(map(change, rendered.manifests)))


def pointer_path(pointer: str, body: Obj) -> FieldPath:
    """A JSON pointer, whose digits are an index only where the object has a list."""
    if not pointer.startswith("/"):
        raise unsupported(f"the JSON pointer {pointer!r}, which names no field,")
    path: FieldPath = ()
    for step in pointer[1:].split("/"):
        is_index = step.isdecimal() and isinstance(dig(body, *path), list)
        path += (int(step) if is_index else step.replace("~1", "/").replace("~0", "~"),)
    return path


_JQ_STEP = re.compile(
    r"""\s*\|?\s*(?:
        \.(?P<name>[A-Za-z_]\w*) | \.?\["(?P<key>[^"\\]*)"\] | \."(?P<quoted>[^"\\]*)"
      | \.?\[(?P<index>\d+)\] | (?P<all>\.?\[\])
      | select\(\s*\.(?P<field>\w+)\s*==\s*"(?P<equals>[^"\\]*)"\s*\)
    )\??\s*""",
    re.VERBOSE,
)


def jq_paths(expression: str, body: Obj) -> list[FieldPath]:
    """The plain paths of jq, with `[]` and `select(.field == "text")`."""
    paths: list[FieldPath] = [()]
    position = 0
    while position < len(expression) or not position:
        if not (step := _JQ_STEP.match(expression, position)):
            raise unsupported(f"the jq expression {expression!r}")
        paths = [further for path in paths for further in _jq_step(step, path, dig(body, *path))]
        position = step.end()
    return [path for path in paths if path]


def _jq_step(step: re.Match[str], path: FieldPath, value: Any) -> Iterator[FieldPath]:
    if step["field"]:
        yield from [path] if dig(value, step["field"]) == step["equals"] else []
    elif step["all"]:
        inner = range(len(value)) if isinstance(value, list) else value
        yield from ((*path, name) for name in inner) if isinstance(value, list | dict) else ()
    else:
        name = step["name"] or step["key"] or step["quoted"] or ""
        yield (*path, int(step["index"]) if step["index"] else name)

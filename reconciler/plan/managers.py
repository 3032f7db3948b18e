"""Who owns which fields, read from an object's `managedFields`.

A field is a tuple of that format's own steps: `f:name` for a key of a mapping, `k:{json}` for a
list item with those key values, and `v:json` for a value in a set.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import orjson

from reconciler.kube.writes import MANAGER
from reconciler.model.fields import dig, without_field
from reconciler.model.objects import FieldPath, Obj

Field = tuple[str, ...]

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
# What the server fills in for a list item's key that a manifest leaves out.
_KEY_DEFAULTS = ("TCP", "")


def is_ours(entry: Obj) -> bool:
    return entry.get("manager") == MANAGER


def is_kubectl(entry: Obj) -> bool:
    """Written by a person, with kubectl or with OpenShift's `oc`."""
    return entry.get("manager", "").partition("-")[0] in ("kubectl", "oc")


def entries_of(obj: Obj) -> list[Obj]:
    return obj["metadata"].get("managedFields") or []


def fields_of(entry: Obj) -> set[Field]:
    return set(_walk(entry.get("fieldsV1") or {}, ()))


def owned(obj: Obj, by: Callable[[Obj], bool]) -> set[Field]:
    return {field for entry in entries_of(obj) if by(entry) for field in fields_of(entry)}


def _walk(node: Obj, field: Field) -> Iterator[Field]:
    if field and (not node or "." in node):
        yield field
    for step, child in node.items():
        if step != ".":
            yield from _walk(child, (*field, step))


def as_tree(fields: Iterable[Field]) -> Obj:
    """The `fieldsV1` form of a set of fields."""
    members = set(fields)
    root: Obj = {}
    for field in sorted(members):
        node = root
        for depth, step in enumerate(field):
            if field[:depth] in members:
                node.setdefault(".", {})
            node = node.setdefault(step, {})
    return root


def with_parents(fields: Iterable[Field]) -> set[Field]:
    return {field[:depth] for field in fields for depth in range(1, len(field) + 1)}


def has_key(item: Any, key: Obj) -> bool:
    return isinstance(item, dict) and all(
        item[name] == value if name in item else value in _KEY_DEFAULTS
        for name, value in key.items()
    )


def _step_into(value: Any, step: str) -> str | int | None:
    form, text = step[0], step[2:]
    if form == "f":
        return text if isinstance(value, dict) and text in value else None
    wanted = orjson.loads(text)
    for index, item in enumerate(value if isinstance(value, list) else ()):
        if has_key(item, wanted) if form == "k" else item == wanted:
            return index
    return None


def locate(obj: Obj, field: Field) -> FieldPath | None:
    """Where a field is in an object, or None when the object does not name it."""
    path: list[str | int] = []
    value: Any = obj
    for step in field:
        found = _step_into(value, step)
        if found is None:
            return None
        path.append(found)
        value = dig(value, found)
    return tuple(path)


def unnamed(fields: Iterable[Field], desired: Obj) -> set[Field]:
    return {field for field in fields if locate(desired, field) is None}


def stripped(obj: Obj, fields: Iterable[Field]) -> Obj:
    # Parents go first: an item that has lost its key could no longer be found.
    for field in sorted(fields, key=len):
        if path := locate(obj, field):
            obj = without_field(obj, path)
    return obj

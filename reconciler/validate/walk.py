"""One object against one schema: every fault, with its path. No message quotes a value.

The structure is walked here and not by jsonschema, because the server's rules for nulls, defaults
and unknown fields are not JSON Schema's.
"""

from dataclasses import dataclass
from enum import Enum
from functools import lru_cache
from typing import Any

from reconciler.model.errors import suggest
from reconciler.model.objects import FieldPath, Obj
from reconciler.validate.constraints import broken
from reconciler.validate.formats import FORMATS, fits_format
from reconciler.validate.shape import ANYTHING, Schema, Shape

_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    dict: "object",
    list: "array",
}
_NOUNS = {
    "string": "text",
    "boolean": "a boolean",
    "integer": "a whole number",
    "number": "a number",
    "object": "a mapping",
    "array": "a list",
}
_PATCH_DIRECTIVES = ("$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitiveList/")


class Extent(Enum):
    WHOLE = "whole"
    PART = "part"  # Nothing is required.
    TYPES = "types"  # Decoded by the server and then dropped.


class Cause(Enum):
    TYPE = "type"
    UNKNOWN_FIELD = "unknown field"
    VALUE = "value"


@dataclass(frozen=True, slots=True)
class Fault:
    path: FieldPath
    cause: Cause
    message: str
    remedy: str


def faults_in(body: Obj, schema: Schema, extent: Extent, applied: bool) -> list[Fault]:
    """`applied`: of a built-in kind, only server-side apply refuses repeated list keys."""
    walk = _Walk(schema, applied)
    walk.value(body, schema.shape, (), extent, ANYTHING)
    return walk.faults


class _Walk:
    def __init__(self, schema: Schema, applied: bool) -> None:
        self.faults: list[Fault] = []
        self._dropped = ("status",) if schema.drops_status else None
        self._custom = schema.custom
        self._unique_keys = applied or schema.custom

    def value(self, value: Any, shape: Shape, path: FieldPath, extent: Extent, up: Shape) -> None:
        type_ = _TYPES.get(type(value), "string")
        if shape.types and type_ not in shape.types and not _fits_as_number(value, shape):
            wanted = " or ".join(_NOUNS[name] for name in shape.types)
            message = f"must be {wanted}, not {_NOUNS[type_]}"
            self._add(path, Cause.TYPE, message, _type_remedy(type_, shape))
            return
        if type_ == "object":
            self._mapping(value, shape, path, extent, up)
        elif type_ == "array":
            self._list(value, shape, path, extent, up)
        elif shape.format in FORMATS and not fits_format(value, shape.format):
            message = f"must be {FORMATS[shape.format].description}"
            self._add(path, Cause.VALUE, message, "Correct the value.")
        if shape.constraints and extent is not Extent.TYPES:
            for below, message in broken(value, shape, extent is Extent.WHOLE):
                self._add(path + below, Cause.VALUE, message, "Correct the value, or its CRD.")

    def _mapping(
        self, value: Obj, shape: Shape, path: FieldPath, extent: Extent, up: Shape
    ) -> None:
        for name, child in value.items():
            known, below = shape.fields.get(name, shape.others), (*path, name)
            if extent is Extent.PART and name.startswith(_PATCH_DIRECTIVES):
                continue
            if known is None:
                self._add(below, Cause.UNKNOWN_FIELD, "unknown field", _place_for(name, shape, up))
            elif child is not None and known is not ANYTHING:
                inner = Extent.TYPES if below == self._dropped else extent
                self.value(child, known, below, inner, shape)
        for name in shape.required if extent is Extent.WHOLE else ():
            if value.get(name) is None and not self._may_be_empty(name, value, shape):
                self._add((*path, name), Cause.VALUE, "is required", "Add the field.")

    def _may_be_empty(self, name: str, value: Obj, shape: Shape) -> bool:
        known = shape.fields.get(name, ANYTHING)
        return known.default is not None or (self._custom and name in value and known.nullable)

    def _list(
        self, value: list[Any], shape: Shape, path: FieldPath, extent: Extent, up: Shape
    ) -> None:
        items = shape.items or ANYTHING
        for index, item in enumerate(value):
            if item is not None:
                self.value(item, items, (*path, index), extent, up)
            elif items.default is None and (shape.unique_by or not items.nullable):
                self._add((*path, index), Cause.VALUE, "is empty", "Remove the item or fill it in.")
        if shape.unique_by is not None and self._unique_keys and extent is not Extent.TYPES:
            self._repeats(value, shape.unique_by, items, path)

    def _repeats(
        self, value: list[Any], by: tuple[str, ...], items: Shape, path: FieldPath
    ) -> None:
        first: dict[str, int] = {}
        for index, item in enumerate(value if len(value) > 1 else ()):
            identity = _identity(item, by, items)
            if identity and first.setdefault(identity, index) != index:
                same = " and ".join(by) or "value"
                message = f"has the same {same} as item {first[identity]}"
                self._add((*path, index), Cause.VALUE, message, "Remove or rename one of them.")

    def _add(self, path: FieldPath, cause: Cause, message: str, remedy: str) -> None:
        self.faults.append(Fault(path, cause, message, remedy))


def _identity(item: Any, by: tuple[str, ...], items: Shape) -> str:
    """Empty for an item that lacks a key, which is another fault."""
    if not by:
        return repr(item)
    if not isinstance(item, dict):
        return ""
    keys = [
        items.fields.get(name, ANYTHING).default if item.get(name) is None else item[name]
        for name in by
    ]
    return "" if None in keys else repr(keys)


def _fits_as_number(value: Any, shape: Shape) -> bool:
    if type(value) is int:
        return "number" in shape.types
    return type(value) is float and value.is_integer() and "integer" in shape.types


def _type_remedy(found: str, shape: Shape) -> str:
    if "array" in shape.types:
        return "Start each item with '- '."
    if found in ("object", "array") or "object" in shape.types:
        return "Check the indentation, and any '- ' before it."
    if "string" in shape.types:
        return "Put the value in quotes."
    return "Write it without quotes." if found == "string" else "Correct the value."


@lru_cache(maxsize=1024)
def _place_for(name: str, shape: Shape, up: Shape) -> str:
    nearest = suggest(name, list(shape.fields))
    if nearest.startswith("Did you mean") and name not in up.fields:
        return nearest
    if name in up.fields:
        return "It is a field of the level above: check the indentation."
    for parent, child in shape.fields.items():
        if name in (child.items or child).fields:
            return f"It is a field of {parent}: check the indentation."
    return nearest or "Remove it."

"""What a CRD demands of a value beyond its type, checked by jsonschema.

The messages are ours, since jsonschema's quote the value, which may be a secret.
"""

import json
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import Any

from reconciler.model.objects import Obj
from reconciler.validate.formats import FORMATS, fits_format
from reconciler.validate.shape import Shape

_COMBINATIONS = ("allOf", "anyOf", "oneOf", "not")
_DEMANDS = {
    "enum": "must be one of {}",
    "pattern": "must match {}",
    "minimum": "must be at least {}",
    "maximum": "must be at most {}",
    "exclusiveMinimum": "must be more than {}",
    "exclusiveMaximum": "must be less than {}",
    "multipleOf": "must be a multiple of {}",
    "minLength": "must have a length of at least {}",
    "maxLength": "must have a length of at most {}",
    "minItems": "must have at least {} item(s)",
    "maxItems": "must have at most {} item(s)",
    "minProperties": "must have at least {} field(s)",
    "maxProperties": "must have at most {} field(s)",
    "anyOf": "must fit at least one of {}",
    "oneOf": "must fit exactly one of {}",
    "not": "must not fit {}",
    "required": "must have the fields {}",
    "type": "must be of type {}",
    "format": "must have the format {}",
}
_OF_A_VALUE = (_DEMANDS.keys() | {"allOf"}) - {"required", "type", "format"}
_OF_A_WHOLE = {*_COMBINATIONS, "minItems", "minProperties"}
_LONGEST_DEMAND = 300


def constraints_of(schema: Obj, nested: bool = False) -> Obj:
    """Known keywords only: jsonschema would follow a `$ref`, which CRDs may not have."""
    wanted = _DEMANDS.keys() if nested else _OF_A_VALUE
    found = {name: schema[name] for name in wanted if schema.get(name) not in (None, [], "")}
    if found.get("multipleOf") == 0:
        del found["multipleOf"]
    if found.get("type") not in ("string", "integer"):  # The two that int-or-string may name.
        found.pop("type", None)
    for name in ("allOf", "anyOf", "oneOf"):
        if schema.get(name):
            found[name] = [constraints_of(option or {}, True) for option in schema[name]]
    if "not" in found:
        found["not"] = constraints_of(schema["not"], True)
    if nested and schema.get("items"):
        found["items"] = constraints_of(schema["items"], True)
    if nested and schema.get("properties"):
        fields = schema["properties"].items()
        found["properties"] = {name: constraints_of(child or {}, True) for name, child in fields}
    return dict(sorted(found.items()))


def broken(value: Any, shape: Shape, whole: bool) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Each demand that a value fails, with the path from the value to the place."""
    demands = shape.constraints
    if not whole:
        demands = {name: demand for name, demand in demands.items() if name not in _OF_A_WHOLE}
    if isinstance(value, dict) or not demands.keys().isdisjoint((*_COMBINATIONS, "enum")):
        value = _as_stored(value, shape)
    for error in _validator().descend(value, demands):
        keyword = error.validator
        if keyword in ("minimum", "maximum") and error.schema.get(f"exclusive{keyword.title()}"):
            keyword = f"exclusive{keyword.title()}"
        demand = error.validator_value
        said = demand if isinstance(demand, str) else json.dumps(demand, ensure_ascii=False)
        if len(said) > _LONGEST_DEMAND:
            said = said[:_LONGEST_DEMAND] + "..."
        yield tuple(error.path), _DEMANDS[keyword].format(said)


def _as_stored(value: Any, shape: Shape | None) -> Any:
    """The server drops nulls and fills in defaults before it validates."""
    if shape and isinstance(value, list):
        return [_as_stored(item, shape.items) for item in value]
    if not shape or not isinstance(value, dict):
        return value
    stored = {name: f.default for name, f in shape.fields.items() if f.default is not None}
    for name, child in value.items():
        child_shape = shape.fields.get(name, shape.others)
        if child is not None or (child_shape and child_shape.nullable):
            stored[name] = _as_stored(child, child_shape)
    return stored


@cache
def _validator() -> Any:
    import jsonschema

    def pattern(_: Any, source: str, value: Any, __: Obj) -> Iterator[Exception]:
        if isinstance(value, str) and (regex := _regex(source)) and not regex.search(value):
            yield jsonschema.ValidationError("")

    def format_(_: Any, name: str, value: Any, __: Obj) -> Iterator[Exception]:
        if name in FORMATS and not fits_format(value, name):
            yield jsonschema.ValidationError("")

    def multiple_of(_: Any, step: float, value: Any, __: Obj) -> Iterator[Exception]:
        # The server allows for rounding: 0.3 is a multiple of 0.1.
        if type(value) in (int, float) and 1e-9 < value / step % 1 < 1 - 1e-9:
            yield jsonschema.ValidationError("")

    extend: Any = jsonschema.validators.extend
    own = {"pattern": pattern, "format": format_, "multipleOf": multiple_of}
    return extend(jsonschema.Draft4Validator, own)({})


@lru_cache(maxsize=4096)
def _regex(source: str) -> Any:
    """RE2 has Go's syntax, and takes linear time. None for a pattern that it refuses."""
    import re2  # type: ignore[import-untyped]

    options = re2.Options()
    options.log_errors = False
    try:
        return re2.compile(source, options)
    except re2.error:
        return None

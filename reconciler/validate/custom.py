"""The schemas of custom kinds, from CRDs that have themselves passed the type checks."""

from dataclasses import replace

from reconciler.model.fields import dig
from reconciler.model.objects import Obj
from reconciler.validate.constraints import constraints_of
from reconciler.validate.shape import ANYTHING, Schema, Shape, unique_by

_TEXT = Shape(("string",))
_TYPES = ("string", "integer", "number", "boolean", "object", "array")


def schema_of(version: Obj, metadata: Shape) -> Schema:
    """From one entry of a CRD's `spec.versions`."""
    source = dig(version, "schema", "openAPIV3Schema")
    shape = _shape(source, metadata) if source else Shape(others=ANYTHING)
    _make_resource(shape, metadata)
    return Schema(shape, dig(version, "subresources", "status") is not None, custom=True)


def _shape(schema: Obj, metadata: Shape, open_: bool = False) -> Shape:
    open_ = open_ or bool(schema.get("x-kubernetes-preserve-unknown-fields"))
    properties, others = schema.get("properties") or {}, schema.get("additionalProperties")
    shape = Shape(
        types=(schema["type"],) if schema.get("type") in _TYPES else (),
        format=schema.get("format") or "",
        nullable=bool(schema.get("nullable")) or not schema.get("type"),
        default=schema.get("default"),
        fields={name: _shape(child or {}, metadata) for name, child in properties.items()},
        required=tuple(filter(None, schema.get("required") or ())),
        # A list that keeps unknown fields keeps them in its items.
        items=_shape(schema["items"], metadata, open_) if schema.get("items") else None,
        unique_by=unique_by(schema),
        constraints=constraints_of(schema),
    )
    if isinstance(others, dict):
        shape.others = _shape(others, metadata)
    elif others or open_:
        shape.others = ANYTHING
    if schema.get("x-kubernetes-int-or-string"):
        shape.types = ("integer", "string")
    if shape.format == "quantity":  # Our own name for a format, which the server ignores in CRDs.
        shape.format = ""
    if schema.get("x-kubernetes-embedded-resource"):
        _make_resource(shape, metadata)
        shape.required = tuple(dict.fromkeys((*shape.required, "apiVersion", "kind")))
    return shape


def _make_resource(shape: Shape, metadata: Shape) -> None:
    """A resource has these three fields whatever its schema says, which may only narrow names."""
    stated = shape.fields.get("metadata", ANYTHING).fields
    names = {name: stated[name] for name in ("name", "generateName") if name in stated}
    shape.fields = {
        "apiVersion": _TEXT,
        "kind": _TEXT,
        **shape.fields,
        "metadata": replace(metadata, fields=metadata.fields | names),
    }

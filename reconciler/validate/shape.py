"""A schema, reduced to what the API server does with it. For built-in kinds and CRDs alike."""

from dataclasses import dataclass, field
from typing import Any

from reconciler.model.objects import Obj


@dataclass(slots=True, eq=False)
class Shape:
    """Filled in after it is made, since schemas refer to themselves; never changed after that."""

    types: tuple[str, ...] = ()  # JSON's names. Empty for a value of any type.
    format: str = ""
    nullable: bool = False
    default: Any = None

    fields: dict[str, "Shape"] = field(default_factory=dict)
    required: tuple[str, ...] = ()
    # What fields of any other name must look like. None where there may be none.
    others: "Shape | None" = None

    items: "Shape | None" = None
    # The fields that tell items apart; empty for a set; None where items may repeat.
    unique_by: tuple[str, ...] | None = None

    # JSON Schema keywords about the value: ranges, patterns, choices.
    constraints: Obj = field(default_factory=dict)


ANYTHING = Shape(nullable=True)
ANYTHING.others = ANYTHING.items = ANYTHING


@dataclass(frozen=True, slots=True)
class Schema:
    shape: Shape
    # The server ignores the status in a manifest, once it has decoded it.
    drops_status: bool = True
    custom: bool = False


def unique_by(schema: Obj) -> tuple[str, ...] | None:
    list_type = schema.get("x-kubernetes-list-type")
    if list_type == "map":
        return tuple(schema.get("x-kubernetes-list-map-keys") or ()) or None
    return () if list_type == "set" else None

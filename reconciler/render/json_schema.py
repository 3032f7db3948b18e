"""The JSON Schema of our document kinds. Others pass, since a file may mix them with ours."""

from typing import Any

from pydantic import TypeAdapter

from reconciler.model.objects import Obj
from reconciler.model.options import INSTRUCTION_API, PREFIX
from reconciler.render.openshift.spec import ProcessTemplateSpec
from reconciler.render.router.spec import RouterSpec

_TEXT = {"type": "string"}
_SOME_TEXT = {"type": "string", "minLength": 1}


def _given(name: str, value: Obj) -> Obj:
    return {"required": [name], "properties": {name: value}}


_SELECTION = {
    "type": "object",
    "properties": {
        "state": {"enum": ["absent", "stopped", "exists"]},
        "resource": _SOME_TEXT | {"description": "A kind, as kubectl takes it."},
        "name": _TEXT,
        "selector": {"type": ["string", "object"], "description": "Labels, or `app=web`."},
        "all": {"type": "boolean"},
        "namespace": _TEXT,
        "allNamespaces": {"type": "boolean"},
    },
    "required": ["state", "resource"],
    "oneOf": [
        _given("name", _SOME_TEXT),
        _given("selector", {"minLength": 1, "minProperties": 1}),
        _given("all", {"const": True}),
    ],
    "not": {"allOf": [_given("namespace", _SOME_TEXT), _given("allNamespaces", {"const": True})]},
}


def documents_schema() -> Obj:
    definitions: dict[str, Any] = {"Selection": _SELECTION}
    for kind, spec in (("ProcessTemplate", ProcessTemplateSpec), ("Router", RouterSpec)):
        definitions[kind] = TypeAdapter(spec).json_schema()
        definitions |= definitions[kind].pop("$defs", {})
    kinds = ["ProcessTemplate", "Router", "Selection"]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "reconciler documents",
        "if": {"type": "object", **_given("apiVersion", _TEXT | {"pattern": f"^{PREFIX}"})},
        "then": {
            "properties": {
                "apiVersion": {"const": INSTRUCTION_API},
                "kind": {"enum": kinds},
                "metadata": {"type": "object", **_given("name", _SOME_TEXT)},
                "spec": {},
            },
            "required": ["kind", "metadata"],
            "additionalProperties": False,
            "allOf": [*map(_spec_of, kinds)],
        },
        "$defs": {name: {**d, "additionalProperties": False} for name, d in definitions.items()},
    }


def _spec_of(kind: str) -> Obj:
    then = _given("spec", {"$ref": f"#/$defs/{kind}"})
    if kind == "Router":  # Each of its fields has a default.
        del then["required"]
    return {"if": _given("kind", {"const": kind}), "then": then}

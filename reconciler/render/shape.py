"""What an object needs before anything can be computed from it. The server checks the rest."""

from typing import Any

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, format_path
from reconciler.model.objects import Key, Obj, Origin
from reconciler.model.options import INSTRUCTION_API, PREFIX, State

_QUOTE = "Put the value in quotes."
_NOT_A_MANIFEST = "If this file is no manifest, name it in .reconcilerignore."


def check_shape(body: Obj, origin: Origin) -> None:
    _check_type(body, origin)
    metadata = body.get("metadata")
    if metadata is None:
        metadata = {}
    if not isinstance(metadata, dict):
        raise ReconcilerError("metadata must be a mapping", origin)
    for field in ("name", "namespace"):
        if not isinstance(metadata.get(field), str | None):
            raise ReconcilerError(f"metadata.{field} must be text", origin, remedy=_QUOTE)
    _check_name(body, metadata, origin)
    for field in ("labels", "annotations"):
        if (entries := metadata.get(field)) is not None:
            _check_texts(body, field, entries, origin)


def _check_type(body: Obj, origin: Origin) -> None:
    for field in ("kind", "apiVersion"):
        value = body.get(field)
        if isinstance(value, str) and value:
            continue
        if field == "apiVersion" and field not in body and is_absent(body):
            continue
        if field in body:
            raise ReconcilerError(f"{field} must be text and not empty", origin)
        typed = next((key for key in body if key.strip().lower() == field.lower()), None)
        remedy = f"Write {field}, not {typed}." if typed else f"Add it. {_NOT_A_MANIFEST}"
        raise ReconcilerError(f"the document has no {field}", origin, remedy=remedy)


def is_absent(body: Obj) -> bool:
    state = dig(body, "metadata", "annotations", PREFIX + "state")
    return str(state).strip().lower() == State.ABSENT


def _check_name(body: Obj, metadata: Obj, origin: Origin) -> None:
    name = metadata.get("name")
    if not name and (body.get("apiVersion") == INSTRUCTION_API or is_template(body)):
        return
    if not name and metadata.get("generateName"):
        remedy = "Give it a name: an object that is named anew on each pass cannot be tracked."
        raise ReconcilerError(f"{body['kind']} has generateName and no name", origin, None, remedy)
    if not name:
        remedy = "For a list, write `kind: List`." if "items" in body else "Add one."
        raise ReconcilerError(f"{body['kind']} has no metadata.name", origin, remedy=remedy)
    for field, value in (("name", name), ("namespace", metadata.get("namespace") or "")):
        # Either becomes one segment of a URL.
        if value in (".", "..") or "/" in value or "%" in value:
            raise ReconcilerError(f"metadata.{field} cannot be . or .. or hold / or %", origin)


def _check_texts(body: Obj, field: str, entries: Any, origin: Origin) -> None:
    if not isinstance(entries, dict):
        raise ReconcilerError(f"metadata.{field} must be a mapping", origin, Key.of(body))
    for name, value in entries.items():
        # A null removes the entry under the patch strategies.
        if not isinstance(value, str) and value is not None:
            path = format_path(("metadata", field, name))
            raise ReconcilerError(f"{path} must be text", origin, Key.of(body), _QUOTE)


def is_instruction(body: Obj, kind: str) -> bool:
    return body.get("kind") == kind and body.get("apiVersion") == INSTRUCTION_API


def is_template(body: Obj) -> bool:
    return body["kind"] == "Template" and body.get("apiVersion") in (
        "v1",
        "template.openshift.io/v1",
    )

"""Folds a Secret's `stringData` into `data`: the server would keep a key that left `stringData`."""

import base64
from dataclasses import replace
from typing import Any

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import format_path
from reconciler.model.objects import FieldPath, Key, Manifest, Obj


def is_core(body: Obj, *kinds: str) -> bool:
    return body["kind"] in kinds and body.get("apiVersion") == "v1"


def decode_base64(text: str) -> bytes:
    """As the server does it, line breaks ignored. Raises ValueError."""
    return base64.b64decode(text.replace("\n", "").replace("\r", ""), validate=True)


def fold_string_data(manifest: Manifest) -> Manifest:
    if not is_core(manifest.body, "Secret"):
        return manifest
    data, texts = text_entries(manifest, "data"), text_entries(manifest, "stringData")
    for name in data:
        binary_entry(manifest, "data", name)
    if "stringData" not in manifest.body:
        return manifest
    body = {field: value for field, value in manifest.body.items() if field != "stringData"}
    if texts:
        body["data"] = data | {
            name: text and base64.b64encode(text.encode()).decode() for name, text in texts.items()
        }
    # A volatile entry of `data` that `stringData` overrides is volatile no more.
    overridden = {("data", name) for name in texts}
    volatile = tuple(path for path in manifest.volatile_paths if path not in overridden)
    return replace(
        manifest,
        body=body,
        secret_paths=_moved(manifest.secret_paths, texts),
        volatile_paths=_moved(volatile, texts),
        text_keys=tuple(texts),
    )


def as_written(manifest: Manifest) -> Manifest:
    """With `stringData` back in its place, for people to read and to compare with other tools."""
    if not manifest.text_keys:
        return manifest
    body = dict(manifest.body)
    data = dict(body.pop("data"))
    encoded = {name: data.pop(name) for name in manifest.text_keys}
    texts = {name: value and decode_base64(value).decode() for name, value in encoded.items()}
    body |= {"data": data, "stringData": texts} if data else {"stringData": texts}
    return replace(manifest, body=body, text_keys=())


def text_entries(manifest: Manifest, field: str) -> dict[str, Any]:
    """A mapping of texts. A null stays, since the patch strategies remove a key with it."""
    entries = manifest.body.get(field)
    if not isinstance(entries, dict | None):
        raise _refusal(manifest, (field,), "must be a mapping")
    for name, value in (entries or {}).items():
        if not isinstance(value, str | None):
            raise _refusal(manifest, (field, name), "must be text", "Put the value in quotes.")
    return entries or {}


def binary_entry(manifest: Manifest, field: str, name: str) -> bytes:
    try:
        return decode_base64(manifest.body[field][name] or "")
    except ValueError:
        remedy = f"Encode it, or move it to {'stringData' if field == 'data' else 'data'}."
        raise _refusal(manifest, (field, name), "is not valid base64", remedy) from None


def _moved(paths: tuple[FieldPath, ...], texts: dict[str, Any]) -> tuple[FieldPath, ...]:
    moved: list[FieldPath] = []
    for path in paths:
        if path[:1] == ("stringData",):
            moved += [("data", name) for name in path[1:2] or texts]
        else:
            moved.append(path)
    return tuple(dict.fromkeys(moved))


def _refusal(manifest: Manifest, path: FieldPath, fault: str, remedy: str = "") -> ReconcilerError:
    message = f"{format_path(path)} {fault}"
    return ReconcilerError(message, manifest.origin, Key.of(manifest.body), remedy)

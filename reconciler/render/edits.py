"""Edits: small changes to rendered objects, from an app's config or a Router document.

An edit passes over objects that have no place for it, and is an error when all of them do, so
a rename in the repo cannot quietly switch one off.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from reconciler.model.errors import ReconcilerError, suggest
from reconciler.model.fields import dig, parse_path, with_field
from reconciler.model.objects import FieldPath, Key, Manifest, Origin
from reconciler.model.options import INSTRUCTION_API
from reconciler.render.interface import Rendered, Request
from reconciler.render.shape import is_absent
from reconciler.settings.schema import Edit

_TARGET_FIELDS = ["kind", "name", "namespace", "group", "apiVersion"]

# A field and its new value.
_Write = tuple[FieldPath, Any]


def apply_edits(rendered: Rendered, request: Request) -> Rendered:
    everything = (*rendered.manifests, *rendered.printed)
    done = edited(everything, request.app.edits, request.app.namespace or "")
    count = len(rendered.manifests)
    return replace(rendered, manifests=done[:count], printed=done[count:])


def edited(
    manifests: Sequence[Manifest],
    edits: Sequence[Edit],
    namespace: str,
    origin: Origin | None = None,
) -> tuple[Manifest, ...]:
    """Applies edits in order. `namespace` is that of the objects which name none."""
    result = tuple(manifests)
    for number, edit in enumerate(edits):
        try:
            result = _edit_all(result, edit, namespace)
        except ValueError as error:
            message = f"edits[{number}] ({edit.action} {edit.key}): {error}"
            raise ReconcilerError(message, origin) from None
    return result


def foreseen(manifest: Manifest, edits: Sequence[Edit], namespace: str) -> Manifest:
    """What the edits will make of one object. Their faults are reported when they really run."""
    for edit in edits:
        with suppress(ValueError):
            (manifest,) = _edit_all([manifest], edit, namespace)
    return manifest


def _edit_all(manifests: Sequence[Manifest], edit: Edit, namespace: str) -> tuple[Manifest, ...]:
    path = parse_path(edit.key)
    choosers = (edit.index is not None) + (edit.curr_value is not None)
    if choosers > (edit.action == "update"):
        raise ValueError("only update takes index or curr_value, and only one of the two")
    target = _parse_target(edit.target)
    chosen = [i for i, manifest in enumerate(manifests) if _is_target(manifest, target, namespace)]
    if not chosen:
        names = sorted({f"{m.body['kind']}/{Key.of(m.body).name}" for m in manifests})
        wanted = f"{target.get('kind', '*')}/{target.get('name', '*')}"
        raise ValueError(f"the target {wanted} matches no object. {suggest(wanted, names)}".strip())
    changed = {i: new for i in chosen if (new := _edit_one(manifests[i], edit, path))}
    if not changed:
        first = Key.of(manifests[chosen[0]].body)
        others = " or any other target" if len(chosen) > 1 else ""
        raise ValueError(f"matches nothing in {first}{others}. Correct the edit or remove it.")
    return tuple(changed.get(i, manifest) for i, manifest in enumerate(manifests))


def _parse_target(target: str | dict[str, str] | None) -> dict[str, str]:
    if isinstance(target, str):
        kind, _, name = target.partition("/")
        return {"kind": kind.strip(), "name": name.strip() or "*"}
    for name in target or ():
        if name not in _TARGET_FIELDS:
            raise ValueError(f"unknown target field {name!r}. {suggest(name, _TARGET_FIELDS)}")
    return target or {}


def _is_target(manifest: Manifest, target: dict[str, str], namespace: str) -> bool:
    key, api_version = Key.of(manifest.body), manifest.body.get("apiVersion", "")
    actual = {**key._asdict(), "namespace": key.namespace or namespace, "apiVersion": api_version}
    return api_version != INSTRUCTION_API and all(
        fnmatchcase(actual[name].lower(), pattern.lower()) for name, pattern in target.items()
    )


def _edit_one(manifest: Manifest, edit: Edit, path: FieldPath) -> Manifest | None:
    """None where the object has no place for the edit."""
    if is_absent(manifest.body) and path[0] != "metadata":
        return manifest  # It may be only a name, and its removal must not wait for a config change.
    place = _locate(manifest.body, path)
    if place is None:
        return None
    try:
        writes = _ACTIONS[edit.action](dig(manifest.body, *place), edit, place)
        return _written(manifest, writes) if writes is not None else None
    except ValueError as error:
        raise ValueError(f"{Key.of(manifest.body)} from {manifest.origin}: {error}") from None


def _locate(value: Any, path: FieldPath) -> FieldPath | None:
    """The path with every index counted from the start; None if a list item on it is missing."""
    steps: list[str | int] = []
    for step in path:
        if isinstance(step, int):
            if not isinstance(value, list) or not -len(value) <= step < len(value):
                return None
            step %= len(value)
        elif not isinstance(value, dict | None):
            return None
        steps.append(step)
        value = dig(value, step)
    return tuple(steps)


def _put(current: Any, edit: Edit, path: FieldPath) -> list[_Write]:
    return [(path, edit.value)]


def _append(current: Any, edit: Edit, path: FieldPath) -> list[_Write]:
    if not isinstance(current, list | None):
        raise ValueError("the field is not a list. Use put, or update for a mapping.")
    if edit.value is None:
        raise ValueError("there is no value to append")
    return [(path, [*(current or ()), *(edit.value if type(edit.value) is list else [edit.value])])]


def _update(current: Any, edit: Edit, path: FieldPath) -> list[_Write] | None:
    if edit.index is None and edit.curr_value is None:
        if not isinstance(current, dict | None) or not isinstance(edit.value, dict):
            raise ValueError("update merges two mappings, or needs index or curr_value for a list")
        return _merge(current or {}, edit.value, path)
    if not isinstance(current, list | None):
        raise ValueError("index and curr_value choose a list item, and the field is not a list")
    if edit.index is not None:
        item = _locate(current, (edit.index,))
        return [((*path, *item), edit.value)] if item else None
    found = [i for i, item in enumerate(current or ()) if _resembles(item, edit.curr_value)]
    if len(found) > 1:
        raise ValueError(f"curr_value matches {len(found)} items. Name more fields, or use index.")
    return [((*path, found[0]), edit.value)] if found else None


def _merge(current: dict[str, Any], new: dict[str, Any], path: FieldPath) -> list[_Write]:
    writes: list[_Write] = []
    for name, value in new.items():
        if isinstance(value, dict) and isinstance(current.get(name), dict):
            writes += _merge(current[name], value, (*path, name))
        else:
            writes.append(((*path, name), value))
    return writes


def _resembles(item: Any, wanted: Any) -> bool:
    if isinstance(item, dict) and isinstance(wanted, dict):
        return all(name in item and _resembles(item[name], part) for name, part in wanted.items())
    return bool(item == wanted)


_ACTIONS: dict[str, Callable[[Any, Edit, FieldPath], list[_Write] | None]] = {
    "put": _put,
    "append": _append,
    "update": _update,
}


def _written(manifest: Manifest, writes: list[_Write]) -> Manifest:
    body = manifest.body
    for path, value in writes:
        body = with_field(body, path, value)
    for path in (("apiVersion",), ("kind",), ("metadata", "name"), ("metadata", "namespace")):
        before, after = dig(manifest.body, *path), dig(body, *path)
        if after != before and not (isinstance(after, str) and after):
            raise ValueError(f"{'.'.join(path)} must stay text")
    # An overwritten field is no longer random, and one that is gone holds no secret.
    return replace(
        manifest,
        body=body,
        secret_paths=tuple(p for p in manifest.secret_paths if dig(body, *p) is not None),
        volatile_paths=tuple(
            p for p in manifest.volatile_paths if dig(body, *p) == dig(manifest.body, *p)
        ),
    )

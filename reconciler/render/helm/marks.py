"""Compares the runs of one render, to mark the fields that are random or made from a secret."""

import base64
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, leaves, with_field
from reconciler.model.objects import SECRET, FieldPath, Key, Manifest, Obj
from reconciler.render.cache import digest_of
from reconciler.render.helm.output import Objects, Slot
from reconciler.render.secret_fields import IDENTITY, with_secret_keys

Paths = dict[Slot, set[FieldPath]]

_IDENTITY = frozenset(IDENTITY)
_CONFIG = (SECRET, ("", "ConfigMap"))
_CHECKSUM = re.compile(r"[0-9a-f]{64}|[0-9a-f]{40}")
_STEADY = "Make it the same on every render, for example by setting a value of the chart."


@dataclass(frozen=True)
class Marks:
    random: Paths
    decrypted: Paths
    looked_up: Paths


def random_fields(objects: Objects, others: Iterable[Objects]) -> Paths:
    found: Paths = {slot: set() for slot in objects}
    for other in others:
        for slot in objects.keys() ^ other.keys():
            origin = {**objects, **other}[slot].origin
            raise ReconcilerError(f"whether this {slot[1]} exists is random", origin, None, _STEADY)
        for slot, manifest in objects.items():
            found[slot].update(_differences(_folded(manifest.body), _folded(other[slot].body)))
            if found[slot] & _IDENTITY and not manifest.hook:
                message = f"this {slot[1]} gets a new name on every render"
                raise ReconcilerError(message, manifest.origin, remedy=_STEADY)
    return found


def secret_fields(objects: Objects, disguised: Objects, random: Paths) -> Paths:
    """An object that the stand-ins did not give is secret in every field."""
    if disguised is objects:
        return {slot: set() for slot in objects}
    found: Paths = {}
    for slot, manifest in objects.items():
        body = _folded(manifest.body)
        other = _folded(disguised[slot].body) if slot in disguised else {}
        found[slot] = {
            path
            for path, value in leaves(body)
            if dig(other, *path) != value and path not in _IDENTITY
        } - random[slot]
    return found


def marked(objects: Objects, marks: Marks, live: Iterable[Obj], namespace: str) -> Objects:
    """`live` is what the chart looked up by name."""
    foreign = {_key(found, namespace): found for found in live}
    kept = {}
    for slot, manifest in objects.items():
        own = foreign.pop(_key(manifest.body, namespace), None)
        kept[slot] = marks.random[slot] | _taken_over(manifest, marks.looked_up[slot], own)
    checksum = _checksum(objects, marks, kept, foreign.values())
    manifests: Objects = {}
    for slot, manifest in objects.items():
        secret = (marks.random[slot] | marks.decrypted[slot] | marks.looked_up[slot]) - _IDENTITY
        body = _folded(manifest.body) if secret else manifest.body
        sums = {
            p for p in marks.random[slot] | marks.looked_up[slot] if checksum and _is_sum(body, p)
        }
        for path in sums:
            body = with_field(body, path, checksum)
        volatile = kept[slot] - sums
        manifests[slot] = replace(
            manifest, body=body, secret_paths=_ordered(secret), volatile_paths=_ordered(volatile)
        )
    return manifests


def mark_secret_keys(objects: Objects, disguised: Objects, sources: list[bytes]) -> set[str]:
    """Updates `objects`, and gives the keys that the chart made from a secret."""
    found: set[str] = set()
    for slot in objects.keys() & disguised.keys():
        if objects[slot].secret_paths:
            twin = _folded(disguised[slot].body)
            objects[slot], keys = with_secret_keys(objects[slot], twin, sources)
            found |= keys
    return found


def _key(body: Obj, namespace: str) -> Key:
    key = Key.of(body)
    return key._replace(namespace=key.namespace or namespace)


def _taken_over(manifest: Manifest, paths: set[FieldPath], own: Obj | None) -> set[FieldPath]:
    """Fields that an object copies from its live self, as a password that was drawn at install.

    They stay volatile, or the second pass would look like a changed render.
    """
    body = _folded(manifest.body)
    return {path for path in paths if own and dig(own, *path) == dig(body, *path)}


def _checksum(objects: Objects, marks: Marks, kept: Paths, foreign: Iterable[Obj]) -> str:
    """Replaces a pod's checksum over random config. Kept as it is, it would never roll the pod.

    What the chart summed is not known, so this sums all that is steady in what it might have.
    """
    config = [slot for slot, each in objects.items() if Key.of(each.body).group_kind in _CONFIG]
    if not any(kept[slot] for slot in config):
        return ""
    entries = [entry for found in foreign for entry in _entries(found, set())]
    for slot in config:
        if kept[slot] or marks.looked_up[slot]:
            entries += _entries(_folded(objects[slot].body), kept[slot])
    return digest_of(*sorted(entries))


def _entries(body: Obj, left_out: set[FieldPath]) -> Iterator[str]:
    for field in ("data", "binaryData"):
        for path, value in leaves(body.get(field) or {}, (field,)):
            if path not in left_out and (field,) not in left_out:
                yield repr((path, value))


def _is_sum(body: Obj, path: FieldPath) -> bool:
    in_pod = len(path) > 3 and path[-3:-1] == ("metadata", "annotations")
    return in_pod and bool(_CHECKSUM.fullmatch(str(dig(body, *path))))


def _differences(one: Any, other: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    if one == other:
        return
    if (
        isinstance(one, dict)
        and isinstance(other, dict)
        and (not path or one.keys() == other.keys())
    ):
        for key, child in one.items():
            yield from _differences(child, other.get(key), (*path, key))
    elif isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        for index, child in enumerate(one):
            yield from _differences(child, other[index], (*path, index))
    else:
        yield path


def _folded(body: Obj) -> Obj:
    """A Secret as the server returns it, so that a path means the same here and there."""
    texts, data = body.get("stringData"), body.get("data") or {}
    if (
        Key.of(body).group_kind != SECRET
        or not isinstance(texts, dict)
        or not isinstance(data, dict)
    ):
        return body
    if not all(isinstance(text, str | None) for text in texts.values()):
        return body
    encoded = {key: base64.b64encode((text or "").encode()).decode() for key, text in texts.items()}
    rest = {key: value for key, value in body.items() if key != "stringData"}
    return {**rest, "data": {**data, **encoded}}


def _ordered(paths: set[FieldPath]) -> tuple[FieldPath, ...]:
    return tuple(sorted(paths, key=repr))

"""Finds the fields that hold a secret value, so that every output can hide them."""

import base64
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, leaves
from reconciler.model.objects import HIDDEN, FieldPath, Key, Manifest, Obj
from reconciler.render.secret_data import is_core

# Every report names an object by these, so they are not secret merely because their file is.
IDENTITY: tuple[FieldPath, ...] = (
    ("apiVersion",),
    ("kind",),
    ("metadata", "name"),
    ("metadata", "namespace"),
)
_EVERYDAY_WORDS = {"true", "false", "null", "none", "yes", "no", "on", "off"}
# A shorter text turns up inside other words by chance.
_MIN_INSIDE_VALUE = 4
_MIN_INSIDE_KEY = 8


def telling(values: Iterable[Any]) -> frozenset[str]:
    """The values worth searching for. The rest are hidden only where they are known to be."""
    texts = (str(value) for value in values if value is not None)
    return frozenset(
        text
        for text in texts
        if len(text.strip()) >= _MIN_INSIDE_VALUE and text.strip().lower() not in _EVERYDAY_WORDS
    )


def with_secret_paths(manifest: Manifest, paths: Iterable[FieldPath]) -> Manifest:
    """A path inside another is dropped: it says nothing more, and may spell out a secret key."""
    every = dict.fromkeys((*manifest.secret_paths, *paths))
    outermost = tuple(p for p in every if not any(p[:end] in every for end in range(len(p))))
    return (
        manifest
        if outermost == manifest.secret_paths
        else replace(manifest, secret_paths=outermost)
    )


def secret_values(manifest: Manifest) -> Iterator[Any]:
    for path in manifest.secret_paths:
        yield from (value for _, value in leaves(dig(manifest.body, *path)))


def with_secret_keys(
    manifest: Manifest, twin: Obj, sources: Sequence[bytes]
) -> tuple[Manifest, frozenset[str]]:
    """Marks the mappings whose keys a template made from a secret, and gives those keys.

    `twin` was rendered with stand-ins. A key that `sources` spell out was only chosen by a secret.
    """
    made = [
        (path, key)
        for path, key in _replaced_keys(manifest.body, twin, ())
        if path and not any(key.encode() in source for source in sources)
    ]
    if not made:
        return manifest, frozenset()
    return with_secret_paths(manifest, (path for path, _ in made)), telling(k for _, k in made)


def _replaced_keys(real: Any, twin: Any, path: FieldPath) -> Iterator[tuple[FieldPath, str]]:
    if isinstance(real, dict) and isinstance(twin, dict):
        replaced = not twin.keys() <= real.keys()
        for key, child in real.items():
            if key in twin:
                yield from _replaced_keys(child, twin[key], (*path, key))
            elif replaced:
                yield path, key
    elif isinstance(real, list) and isinstance(twin, list):
        for index, (child, other) in enumerate(zip(real, twin, strict=False)):
            yield from _replaced_keys(child, other, (*path, index))


def mark_secrets(manifests: Sequence[Manifest], secrets: Iterable[str]) -> tuple[Manifest, ...]:
    """Marks each field that contains one of the secrets, plain or in base64."""
    usable = {text.strip() for text in secrets}
    usable = {text for text in usable if len(text) > 1 and text.lower() not in _EVERYDAY_WORDS}
    if not usable:
        return tuple(manifests)
    values: set[str] = set()
    keys: set[str] = set()
    for manifest in manifests:
        _collect(manifest.body, values, keys)
    values = _containing(values, usable)
    keys = _containing(keys, {text for text in usable if len(text) >= _MIN_INSIDE_KEY})
    return tuple(_marked(manifest, values, keys) for manifest in manifests)


def scrubbed(error: ReconcilerError, secrets: Iterable[str]) -> ReconcilerError:
    spellings = {
        form for text in telling(secrets) for form in (text.strip(), repr(text.strip())[1:-1])
    }
    if not spellings:
        return error
    pattern = re.compile(
        "|".join(map(re.escape, sorted(spellings, key=len, reverse=True))), re.IGNORECASE
    )
    return ReconcilerError.of(
        *(
            replace(
                problem,
                message=pattern.sub(HIDDEN, problem.message),
                remedy=pattern.sub(HIDDEN, problem.remedy),
                key=problem.key and Key(*(pattern.sub(HIDDEN, part) for part in problem.key)),
            )
            for problem in error.problems
        )
    )


def _collect(value: Any, values: set[str], keys: set[str]) -> None:
    if isinstance(value, dict):
        keys.update(value)
        value = list(value.values())
    for child in value:
        if isinstance(child, dict | list):
            _collect(child, values, keys)
        else:
            values.add(str(child))


def _containing(texts: set[str], secrets: set[str]) -> set[str]:
    """Searches all texts at once, so that the loop over them runs in C."""
    ordered = list(texts)
    joined = "\0".join(ordered)
    ends = list(accumulate(len(text) + 1 for text in ordered))
    found = set()
    for secret in secrets:
        short = len(secret) < _MIN_INSIDE_VALUE
        found |= texts & {base64.b64encode(secret.encode()).decode()}
        for needle in [secret] if short else [secret, *_in_base64(secret)]:
            at = joined.find(needle)
            while at >= 0:
                around = (
                    joined[max(at - 1, 0) : at],
                    joined[at + len(needle) : at + len(needle) + 1],
                )
                if not short or not any(map(str.isalnum, around)):
                    found.add(ordered[bisect_right(ends, at)])
                at = joined.find(needle, at + len(needle))
    return found


def _in_base64(secret: str) -> Iterator[str]:
    """The part of its encoding that does not depend on its neighbours, at each of three offsets."""
    data = secret.encode()
    for offset in range(3):
        encoded = base64.b64encode(bytes(offset) + data).decode()
        yield encoded[(offset * 8 + 5) // 6 : (offset + len(data)) * 8 // 6]


def _marked(manifest: Manifest, values: set[str], keys: set[str]) -> Manifest:
    body = manifest.body
    exempt = ("apiVersion", "kind", *(("data",) if is_core(body, "Secret") else ()))
    found: list[FieldPath] = []
    for field, value in body.items():
        if field not in exempt:
            _search(value, (field,), values, keys, found)
    return with_secret_paths(manifest, found) if found else manifest


def _search(
    value: Any, path: FieldPath, values: set[str], keys: set[str], found: list[FieldPath]
) -> None:
    if isinstance(value, dict) and not keys.isdisjoint(value):
        found.append(path)
    elif isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            _search(child, (*path, step), values, keys, found)
    elif str(value) in values:
        found.append(path)

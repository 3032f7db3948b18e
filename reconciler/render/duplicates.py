"""One object defined twice: identical copies are one object, and different ones are an error."""

from collections.abc import Iterable
from dataclasses import replace

import orjson

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import without_field
from reconciler.model.objects import Hook, Key, Manifest
from reconciler.render.problems import Problems


def without_duplicates(pairs: Iterable[tuple[Key, Manifest]]) -> list[tuple[Key, Manifest]]:
    """Keeps the order, all nameless instructions, and a chart's hooks for different events."""
    kept: list[tuple[Key, Manifest]] = []
    places: dict[tuple[Key, Hook | None], int] = {}
    problems = Problems()
    for key, manifest in pairs:
        place = places.setdefault((key, manifest.hook), len(kept))
        if place == len(kept) or not key.name:
            kept.append((key, manifest))
            continue
        with problems:
            kept[place] = key, _merged(key, kept[place][1], manifest)
    problems.check()
    return kept


def _merged(key: Key, first: Manifest, second: Manifest) -> Manifest:
    if _content(first) != _content(second):
        message = f"also defined, with different content, at {first.origin}"
        raise ReconcilerError(message, second.origin, key, "Remove or rename one of them.")
    return replace(
        first,
        secret_paths=tuple(dict.fromkeys(first.secret_paths + second.secret_paths)),
        volatile_paths=tuple(dict.fromkeys(first.volatile_paths + second.volatile_paths)),
    )


def _content(manifest: Manifest) -> bytes:
    """As JSON, because in Python True equals 1. The key has already settled the namespace."""
    body = without_field(manifest.body, ("metadata", "namespace"))
    return orjson.dumps(body, option=orjson.OPT_SORT_KEYS)

"""Merges a manifest over a live object locally, for when the server cannot do it for us.

How each list merges is read from the object's `managedFields`, so no schema is needed.
"""

from typing import Any

import orjson

from reconciler.model.objects import Obj
from reconciler.plan.managers import (
    Field,
    as_tree,
    has_key,
    is_ours,
    owned,
    stripped,
    unnamed,
    with_parents,
)


def overlay(live: Obj, desired: Obj, drop: set[Field]) -> Obj:
    tree = as_tree(owned(live, lambda _: True)) or None
    merged: Obj = _merge(stripped(live, drop), desired, tree)
    return merged


def left_git(live: Obj, desired: Obj) -> set[Field]:
    """Our fields that the manifest no longer names and nobody else holds.

    A parent goes with them, or the server's defaults would leave half a probe behind.
    """
    others = with_parents(owned(live, lambda entry: not is_ours(entry)))
    return unnamed(with_parents(owned(live, is_ours)), desired) - others


def _merge(live: Any, desired: Any, tree: Obj | None) -> Any:
    """An empty tree marks a value that is owned, and so replaced, as a whole."""
    if isinstance(desired, dict):
        merged = dict(live) if isinstance(live, dict) and (tree != {} or not desired) else {}
        for name, value in desired.items():
            if value is None:
                merged.pop(name, None)
            else:
                merged[name] = _merge(merged.get(name), value, (tree or {}).get(f"f:{name}"))
        return merged
    if isinstance(desired, list) and isinstance(live, list) and tree:
        return _merge_items(live, desired, tree)
    return desired


def _merge_items(live: list[Any], desired: list[Any], tree: Obj) -> list[Any]:
    keyed = [(orjson.loads(step[2:]), below) for step, below in tree.items() if step[0] == "k"]
    rest, merged = dict(enumerate(live)), []
    for item in desired:
        key, below = next(((k, below) for k, below in keyed if has_key(item, k)), (None, None))
        twins = (at for at, old in rest.items() if (has_key(old, key) if key else old == item))
        merged.append(_merge(rest.pop(next(twins, -1), None), item, below or None))
    # The manifest's items share out their places, so a partial patch moves no other item.
    queue = iter(merged)
    return [*(old if at in rest else next(queue) for at, old in enumerate(live)), *queue]

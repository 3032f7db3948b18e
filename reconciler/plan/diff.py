"""The fields that differ between two states of an object.

Items of a list are matched by `name` where they all have one, so that an insertion shows as one
change. Their step in a path is `name=web`.
"""

from collections.abc import Iterator
from typing import Any

from reconciler.model.digests import digest
from reconciler.model.fields import dig
from reconciler.model.objects import FieldPath, Obj
from reconciler.model.results import Edited, FieldChange

_BOOKKEEPING = ("managedFields", "resourceVersion", "generation", "uid", "creationTimestamp")
_SECTIONS = {("data",), ("binaryData",), ("metadata", "labels"), ("metadata", "annotations")}


def content(obj: Obj, *, with_status: bool = False) -> Obj:
    """An object without what changes by itself."""
    metadata = {name: v for name, v in obj["metadata"].items() if name not in _BOOKKEEPING}
    kept = {name: value for name, value in obj.items() if with_status or name != "status"}
    return {**kept, "metadata": metadata}


def item_steps(items: list[Any]) -> list[str] | None:
    names = [item.get("name") if isinstance(item, dict) else None for item in items]
    if all(isinstance(name, str) for name in names) and len(set(names)) == len(names):
        return [f"name={name}" for name in names]
    return None


def differences(before: Any, after: Any, path: FieldPath = ()) -> Iterator[FieldChange]:
    if before == after and _same_types(before, after):
        return
    if isinstance(before, dict) and isinstance(after, dict):
        yield from _between_mappings(before, after, path)
    elif isinstance(before, list) and isinstance(after, list):
        yield from _between_lists(before, after, path)
    else:
        yield FieldChange(path, Edited.CHANGED, before, after)


def _same_types(before: Any, after: Any) -> bool:
    """To Python 1 equals true, at any depth. To JSON it does not."""
    if isinstance(before, dict | list):
        return digest(before) == digest(after)
    return isinstance(before, bool) == isinstance(after, bool)


def _between_mappings(before: Obj, after: Obj, path: FieldPath) -> Iterator[FieldChange]:
    for name in {**before, **after}:
        here = (*path, name)
        if (name in before and name in after) or here in _SECTIONS:
            yield from differences(before.get(name, {}), after.get(name, {}), here)
        elif name in after:
            yield FieldChange(here, Edited.ADDED, after=after[name])
        else:
            yield FieldChange(here, Edited.REMOVED, before=before[name])


def _between_lists(before: list[Any], after: list[Any], path: FieldPath) -> Iterator[FieldChange]:
    old_steps, new_steps = item_steps(before), item_steps(after)
    if old_steps is not None and new_steps is not None:
        old = dict(zip(old_steps, before, strict=True))
        new = dict(zip(new_steps, after, strict=True))
        if [step for step in old if step in new] == [step for step in new if step in old]:
            yield from _between_mappings(old, new, path)
            return
    elif len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            yield from differences(pair[0], pair[1], (*path, index))
        return
    yield FieldChange(path, Edited.CHANGED, before, after)


def any_item(obj: Any, path: FieldPath) -> FieldPath:
    """A path that holds wherever list items move: an index becomes the item's name, or `*`."""
    steps: list[str | int] = []
    for step in path:
        if isinstance(step, int):
            names = item_steps(obj) if isinstance(obj, list) else None
            steps.append(names[step] if names and step < len(names) else "*")
        else:
            steps.append(step)
        obj = dig(obj, step)
    return tuple(steps)

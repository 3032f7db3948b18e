"""The fields of a write that depend on the live object: values to keep, and a stop to undo."""

from typing import Any

from reconciler.model.fields import dig, with_field, without_field
from reconciler.model.objects import FieldPath, Obj
from reconciler.model.options import STOPPED_ANNOTATION, State, Strategy
from reconciler.plan.diff import item_steps
from reconciler.plan.handover import REPLICAS_FIELD
from reconciler.plan.managers import is_ours, owned
from reconciler.plan.targets import REPLICAS, SUSPEND, Target, can_stop, stopped

_BEFORE_STOP: FieldPath = ("metadata", "annotations", STOPPED_ANNOTATION)


def carried(target: Target, body: Obj, live: Obj) -> Obj:
    """The body with live values wherever Git leaves a field to others."""
    for path in target.options.ignore:
        body = _keep_live(body, live, path, or_omit=True)
    for path in target.manifest.volatile_paths:
        body = _keep_live(body, live, path, or_omit=False)
    if dig(body, *REPLICAS) is None and REPLICAS_FIELD in owned(live, is_ours):
        # Left out of an apply, our field would be reset to 1 under the autoscaler's feet.
        body = _keep_live(body, live, REPLICAS, or_omit=True)
    return body


def across_stop(target: Target, body: Obj, live: Obj) -> Obj:
    """Notes the replica count on a stop, and restores it afterwards unless Git gives one."""
    path = can_stop(target.key)
    noted = dig(live, *_BEFORE_STOP)
    if path and target.options.state is State.STOPPED:
        body = stopped(target.key, body, target.manifest.origin)
        return with_field(body, _BEFORE_STOP, noted or str(dig(live, *REPLICAS) or 0))
    if not path or noted is None:
        return body
    ignored = any(path[: len(start)] == start for start in target.options.ignore)
    # A count above zero is newer than the noted one.
    if (ignored or dig(target.body, *path) is None) and (
        path == SUSPEND or not dig(live, *REPLICAS)
    ):
        count = int(noted) if noted.isdecimal() else 1
        body = with_field(body, path, False if path == SUSPEND else count)
    if target.options.strategy[0] in (Strategy.MERGE, Strategy.STRATEGIC_MERGE):
        return with_field(body, _BEFORE_STOP, None)
    return without_field(body, _BEFORE_STOP)


def born_stopped(target: Target, body: Obj) -> Obj:
    """An object that is created stopped starts with Git's count, or the server's default."""
    if target.options.state is not State.STOPPED:
        return body
    count = dig(target.manifest.body, *REPLICAS)
    return with_field(body, _BEFORE_STOP, "1" if count is None else str(count))


def _keep_live(wanted: Any, live: Any, path: FieldPath, *, or_omit: bool) -> Any:
    """`wanted` with the live value at a path. Without one, `or_omit` drops the wanted value."""
    if not path:
        return wanted if live is None and not or_omit else live
    if isinstance(live, list) and isinstance(wanted, list | None):
        return _keep_live_items(wanted or [], live, path, or_omit=or_omit) or wanted
    if not isinstance(wanted, dict | None) or isinstance(path[0], int):
        return wanted
    before = dig(wanted, path[0])
    after = _keep_live(before, dig(live, path[0]), path[1:], or_omit=or_omit)
    if after is before:
        return wanted
    return without_field(wanted, path[:1]) if after is None else with_field(wanted, path[:1], after)


def _keep_live_items(
    wanted: list[Any], live: list[Any], path: FieldPath, *, or_omit: bool
) -> list[Any]:
    """A step is an index in the manifest, `name=web` or `*`. A new item is written whole."""
    step, items = path[0], list(wanted)
    names = item_steps(live)
    by_name = dict(zip(names or (), live, strict=False))
    for index, item in enumerate(wanted):
        name = f"name={dig(item, 'name')}"
        # By name where it can, since an injected item shifts the others.
        twin = by_name.pop(name, None) if names else dig(live, index)
        if step in ("*", name, index, index - len(wanted)) and twin is not None:
            items[index] = _keep_live(item, twin, path[1:], or_omit=or_omit)
    only_live = [item for name, item in by_name.items() if path in ((name,), ("*",))]
    return items + only_live

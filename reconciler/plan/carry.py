"""The fields of a write that depend on the live object: values to keep, and a stop to undo."""

from typing import Any

from reconciler.model.fields import dig, with_field, without_field
from reconciler.model.objects import FieldPath, Obj
from reconciler.model.options import STOPPED_ANNOTATION, State, Strategy
from reconciler.plan.diff import item_steps
from reconciler.plan.handover import REPLICAS_FIELD
from reconciler.plan.managers import is_ours, owned
from reconciler.plan.targets import REPLICAS, SUSPEND, Target, can_stop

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
        return with_field(body, _BEFORE_STOP, noted or str(dig(live, *REPLICAS) or 0))
    if not path or noted is None:
        return body
    if dig(body, *path) is None:
        count = int(noted) if noted.isdecimal() else 1
        body = with_field(body, path, False if path == SUSPEND else count)
    by_merge = target.options.strategy[0] in (Strategy.MERGE, Strategy.STRATEGIC_MERGE)
    return with_field(body, _BEFORE_STOP, None) if by_merge else body


def born_stopped(target: Target, body: Obj) -> Obj:
    """An object that is created stopped starts with the server's default of one replica."""
    stopped = target.options.state is State.STOPPED
    return with_field(body, _BEFORE_STOP, "1") if stopped else body


def _keep_live(body: Obj, live: Obj, path: FieldPath, *, or_omit: bool) -> Obj:
    value = _counterpart(body, live, path)
    if value is None:
        return without_field(body, path) if or_omit else body
    named = dig(body, *path) is not None or path == REPLICAS
    return with_field(body, path, value) if named else body


def _counterpart(desired: Any, live: Any, path: FieldPath) -> Any:
    """The live value for a path in the manifest, also where an injected item has shifted it."""
    for step in path:
        desired, name = dig(desired, step), dig(desired, step, "name")
        if isinstance(step, int) and name and isinstance(live, list) and item_steps(live):
            live = next((item for item in live if item["name"] == name), None)
        else:
            live = dig(live, step)
    return live

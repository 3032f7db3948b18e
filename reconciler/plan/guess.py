"""What the server would probably make of a write, for plans that cannot use a dry run."""

from typing import Any

from reconciler.model.objects import Obj
from reconciler.plan.managers import Field
from reconciler.plan.overlay import left_git, overlay

_EMPTY: tuple[Any, ...] = (None, False, "", [], {})
_QUANTITY_SECTIONS = ("limits", "requests", "hard", "capacity", "default", "defaultRequest")


def guess(live: Obj, desired: Obj, drop: set[Field], *, edited: bool) -> Obj:
    """Unless the manifest was `edited`, what only live list items have is taken for defaults."""
    merged = overlay(live, desired, drop | left_git(live, desired))
    settled: Obj = _settle(live, merged, edited, quantity=False)
    return settled


def _settle(live: Any, merged: Any, edited: bool, *, quantity: bool) -> Any:
    if isinstance(live, dict) and isinstance(merged, dict):
        return {
            name: _settle(
                live.get(name), value, edited, quantity=quantity or name in _QUANTITY_SECTIONS
            )
            for name, value in merged.items()
            if name in live or value not in _EMPTY
        }
    if isinstance(live, list) and isinstance(merged, list) and len(live) == len(merged):
        return [
            _settle(old, new if edited else _filled(old, new), edited, quantity=False)
            for old, new in zip(live, merged, strict=True)
        ]
    return live if quantity and _same_amount(live, merged) else merged


def _filled(live: Any, merged: Any) -> Any:
    if not (isinstance(live, dict) and isinstance(merged, dict)):
        return merged
    return {**live, **{name: _filled(live.get(name), value) for name, value in merged.items()}}


def _same_amount(live: Any, merged: Any) -> bool:
    from kubernetes.utils import quantity

    parse: Any = quantity.parse_quantity
    try:
        return bool(parse(str(live)) == parse(str(merged)))
    except (ValueError, ArithmeticError):
        return False

"""Checks a definition against the fields that we support, so that none is ever ignored.

A shape is a type, a one-item list, a mapping of shapes, a tuple of allowed values, or one of the
markers below.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from reconciler.model.durations import parse_duration
from reconciler.model.errors import ReconcilerError, suggest
from reconciler.model.fields import dig, format_path
from reconciler.model.objects import FieldPath, Key, Obj, Origin

# Free-form content, or tuning of the other tool's controller that has no counterpart here.
ANY = object()
# Known, and refused unless it is empty or false.
UNSUPPORTED = object()
# A mapping of names to texts.
TEXTS = object()
DURATION = object()

_EXPECTED = {str: "text", bool: "true or false", int: "a whole number", dict: "a mapping"}


def check(value: Any, shape: Any, path: FieldPath = ("spec",)) -> None:
    """No message quotes a value, which may be secret."""
    if value is None or shape is ANY or (shape is UNSUPPORTED and not value):
        return
    if shape is UNSUPPORTED:
        raise unsupported(format_path(path))
    if isinstance(shape, dict) or shape is TEXTS:
        _check_mapping(value, shape, path)
    elif isinstance(shape, list):
        if not isinstance(value, list) or None in value:
            raise ReconcilerError(f"{format_path(path)} must be a list, with no empty item")
        for index, item in enumerate(value):
            check(item, shape[0], (*path, index))
    elif fault := _fault(value, shape):
        raise ReconcilerError(f"{format_path(path)} must be {fault}")


def _fault(value: Any, shape: Any) -> str:
    if shape is DURATION:
        try:
            parse_duration(value)
        except ValueError:
            return "a duration such as 5m"
        return ""
    if isinstance(shape, tuple):
        return "" if value in shape else f"{' or '.join(shape)}; nothing else is supported"
    return "" if isinstance(value, shape) else _EXPECTED[shape]


def _check_mapping(value: Any, shape: Any, path: FieldPath) -> None:
    check(value, dict, path)
    if shape is TEXTS:
        shape = dict.fromkeys(value, str)
    for name, child in value.items():
        if name not in shape:
            known = [field for field in shape if shape[field] is not UNSUPPORTED]
            message = f"{format_path((*path, name))} is not supported"
            raise ReconcilerError(message, remedy=suggest(name, known))
        check(child, shape[name], (*path, name))


@contextmanager
def located(origin: Origin, key: Key) -> Iterator[None]:
    """A problem that names no file or no object gets these."""
    try:
        yield
    except ReconcilerError as error:
        raise ReconcilerError.of(
            *(replace(p, origin=p.origin or origin, key=p.key or key) for p in error.problems)
        ) from None


def unsupported(what: str) -> ReconcilerError:
    remedy = "Remove it, or leave this app to the tool that it was written for."
    return ReconcilerError(f"{what} is not supported", remedy=remedy)


def spec_of(body: Obj, shape: Obj) -> Obj:
    check(body.get("spec"), shape)
    spec: Obj = without_nulls(body.get("spec") or {}, shape)
    return spec


def without_nulls(value: Any, shape: Any) -> Any:
    """As the API server drops them. In free-form content, such as values, a null has meaning."""
    if isinstance(shape, list):
        return [without_nulls(item, shape[0]) for item in value]
    if shape is TEXTS:
        return {name: text or "" for name, text in value.items()}
    if isinstance(shape, dict):
        return {k: without_nulls(v, shape[k]) for k, v in value.items() if v is not None}
    return value


def required(spec: Obj, *path: str, within: str = "spec") -> Any:
    if not (value := dig(spec, *path)):
        raise ReconcilerError(f"{within}.{'.'.join(path)} is missing", remedy="Add it.")
    return value


def same(shape: Any, names: str) -> Obj:
    return dict.fromkeys(names.split(), shape)


PATCH = {
    "patch": str,
    "target": same(str, "group version kind name namespace labelSelector annotationSelector"),
    "options": same(bool, "allowNameChange allowKindChange"),
}

"""Fills a dataclass from the `spec` of an instruction document. No message quotes a value."""

from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cache
from typing import Any, TypeVar, cast, get_args

from reconciler.model.errors import suggest
from reconciler.model.objects import FieldPath
from reconciler.settings.checks import Mistake
from reconciler.settings.nodes import shown
from reconciler.settings.shapes import choices, settings_of

Spec = TypeVar("Spec")

_TOP_LEVEL = ["apiVersion", "kind", "metadata", "spec"]
_WORDING = {
    "missing": "is required",
    "string_type": "must be text. Put the value in quotes.",
    "dict_type": "must be a mapping",
    "dataclass_type": "must be a mapping",
    "tuple_type": "must be a list",
}


def fill(body: dict[str, Any], section: type[Spec]) -> tuple[Spec | None, list[Mistake]]:
    """The spec, or None and what is wrong with the document."""
    from pydantic import ValidationError

    spec = {} if body.get("spec") is None else body["spec"]
    found = [
        Mistake((shown(name),), "unknown key", suggest(name[:80], _TOP_LEVEL))
        for name in body
        if name not in _TOP_LEVEL
    ]
    found += _unknown_keys(spec, section, ("spec",))
    try:
        filled: Spec = _adapter(cast(type, section)).validate_python(spec)
    except ValidationError as error:
        return None, found + _wrong_values(error.errors(), spec, section)
    return (None, found) if found else (filled, [])


@cache
def _adapter(section: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(section)


def _section_in(hint: Any) -> Any:
    return next(filter(is_dataclass, (hint, *get_args(hint))), None)


def _unknown_keys(value: Any, section: Any, path: FieldPath) -> Iterator[Mistake]:
    if section and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _unknown_keys(item, section, (*path, index))
    elif section and isinstance(value, dict):
        settings = settings_of(section)
        for name, child in value.items():
            if name in settings:
                yield from _unknown_keys(child, _section_in(settings[name].hint), (*path, name))
            else:
                yield Mistake((*path, shown(name)), "unknown key", suggest(name[:80], [*settings]))


def _wrong_values(errors: list[Any], spec: Any, section: Any) -> list[Mistake]:
    by_path: dict[FieldPath, Mistake] = {}
    for error in errors:
        path = _field_of(error["loc"], spec) if error["type"] != "missing" else error["loc"]
        message = _WORDING.get(error["type"]) or error["msg"].replace("Input should", "must")
        setting = settings_of(section).get(str(path[0])) if len(path) == 1 else None
        allowed = choices(setting.hint) if setting else []
        remedy = suggest(str(error["input"])[:80], allowed) if allowed else ""
        by_path.setdefault(path, Mistake(("spec", *path), message.partition(", unable")[0], remedy))
    # A union complains once for each alternative; the one that got furthest was meant.
    parents = {path[:-1] for path in by_path if path}
    return [mistake for path, mistake in by_path.items() if path not in parents]


def _field_of(location: FieldPath, value: Any) -> FieldPath:
    """Leaves out the steps that name an alternative of a union."""
    path: list[str | int] = []
    for step in location:
        if step in value if isinstance(value, dict) else isinstance(step, int):
            path.append(step)
            value = value[step]
    return tuple(path)

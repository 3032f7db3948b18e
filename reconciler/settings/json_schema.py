"""The config file's JSON Schema, for editors. It describes the file, not the loaded values."""

from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, get_args, get_origin

from reconciler.settings.schema import Config, Seconds, Texts
from reconciler.settings.shapes import alternatives, choices, settings_of

# An editor takes `ref: 1.10` for a number, where the loader keeps the text.
_TEXT = {"type": ["string", "number", "boolean"]}
_SIMPLE: dict[Any, dict[str, Any]] = {
    str: _TEXT,
    Path: {"type": "string"},
    bool: {"type": "boolean"},
    int: {"type": "integer"},
    float: {"type": "number"},
    Seconds: {
        "type": ["string", "number"],
        "exclusiveMinimum": 0,
        "description": "A duration such as 30s, 5m or 1h30m.",
    },
    Texts: {"anyOf": [_TEXT, {"type": ["array", "null"], "items": _TEXT}]},
}


def config_schema() -> dict[str, Any]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "reconciler config",
        **_describe(Config),
        "patternProperties": {"^x-": {}},
    }


def _describe(hint: Any, keyed: bool = False) -> dict[str, Any]:
    options, optional = alternatives(hint)
    if optional or len(options) > 1:
        return {"anyOf": [*map(_describe, options), *([{"type": "null"}] if optional else [])]}
    if is_dataclass(hint):
        return _section(hint, keyed)
    if get_origin(hint) is dict:
        values = _describe(get_args(hint)[1], keyed=True)
        return {"type": ["object", "null"], "additionalProperties": values}
    if get_origin(hint) is tuple:
        return {"type": ["array", "null"], "items": _describe(get_args(hint)[0])}
    return {"enum": list(choices(hint))} if choices(hint) else dict(_SIMPLE.get(hint, {}))


def _section(section: Any, keyed: bool) -> dict[str, Any]:
    settings = settings_of(section, keyed)
    return {
        "type": ["object", "null"],
        "properties": {
            name: _describe(setting.hint)
            | ({"default": setting.default} if isinstance(setting.default, str | int) else {})
            for name, setting in settings.items()
        },
        "required": [name for name, setting in settings.items() if setting.required],
        "additionalProperties": False,
    }

"""What the schema's types say about the file, for both the loader and the JSON Schema."""

from dataclasses import MISSING, dataclass, fields
from enum import Enum
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints


@dataclass(frozen=True)
class Setting:
    hint: Any
    default: Any

    @property
    def required(self) -> bool:
        return self.default is MISSING


@cache
def settings_of(section: Any, keyed: bool = False) -> dict[str, Setting]:
    """A dataclass's keys. One that is `keyed`, as an app is, takes its name from its key."""
    hints = get_type_hints(section, include_extras=True)
    return {
        field.name: Setting(
            hints[field.name],
            field.default if field.default_factory is MISSING else field.default_factory(),
        )
        for field in fields(section)
        if field.metadata.get("in_file", True) and not (keyed and field.name == "name")
    }


@cache
def alternatives(hint: Any) -> tuple[tuple[Any, ...], bool]:
    """The types that a hint allows, and whether None is one too."""
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    return tuple(option for option in options if option is not NoneType), NoneType in options


@cache
def choices(hint: Any) -> list[str]:
    if get_origin(hint) is Literal:
        return [choice for choice in get_args(hint) if isinstance(choice, str)]
    is_enum = isinstance(hint, type) and issubclass(hint, Enum)
    return [member.value for member in hint] if is_enum else []

"""Finds what a template made from its secrets, whatever filters they went through.

The template is rendered a second time with other values in their place. What changes is secret.
"""

import string
from collections.abc import Iterator
from typing import Any

from reconciler.model.objects import FieldPath

_NEXT = {
    char: alphabet[(index + 1) % len(alphabet)]
    for alphabet in (string.ascii_lowercase, string.ascii_uppercase, string.digits)
    for index, char in enumerate(alphabet)
}
_OPPOSITES = {"false": "true", "no": "yes", "off": "on"}


def stand_in(value: Any) -> Any:
    """Differs in length and in each letter and digit. Punctuation stays, so it parses alike."""
    if isinstance(value, bool):
        return not value
    if isinstance(value, int | float):
        return type(value)("1" + _shifted(str(abs(value)))) if abs(value) < 1e15 else 1
    if value is None or value.lower() in _OPPOSITES:
        return value and _OPPOSITES[value.lower()]
    text = _shifted(value)
    at = next((index for index, char in enumerate(text) if char.isalnum()), 0)
    return text[:at] + (text[at] if text[at : at + 1].isalnum() else "x") + text[at:]


def _shifted(text: str) -> str:
    return "".join(_NEXT.get(char, char) if char.isascii() else "x" for char in text)


def differences(real: Any, other: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    """A mapping whose keys changed counts as a whole, since a key may be the secret."""
    if (
        isinstance(real, dict)
        and isinstance(other, dict)
        and (real.keys() <= other.keys() or not path)
    ):
        for key, child in real.items():
            yield from differences(child, other.get(key), (*path, key))
    elif isinstance(real, list) and isinstance(other, list):
        for index, child in enumerate(real):
            yield from differences(
                child, other[index] if index < len(other) else None, (*path, index)
            )
    elif real != other or type(real) is not type(other):
        yield path

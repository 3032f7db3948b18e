"""Stand-ins for secret values.

A template can encode, cut or join a secret beyond recognition. Rendering once more with stand-ins
finds every field that it went into, and gives error messages that are safe to show.
"""

import secrets
import string
from typing import Any

_ALPHABETS = {
    letter: alphabet.replace(letter, "")
    for alphabet in (string.ascii_lowercase, string.ascii_uppercase, "123456789")
    for letter in alphabet
}
_ALPHABETS["0"] = "123456789"


def disguise(value: Any) -> Any:
    """The same shape, length and punctuation, so that a template takes the same path."""
    if isinstance(value, dict):
        return {key: disguise(child) for key, child in value.items()}
    if isinstance(value, list):
        return [disguise(child) for child in value]
    if isinstance(value, str):
        fake = "".join(map(_other, value))
        return fake if fake != value else "x" * len(value)
    if isinstance(value, int | float) and not isinstance(value, bool):
        return int(disguise(str(abs(int(value)))))
    return value


def _other(character: str) -> str:
    if character in _ALPHABETS:
        return secrets.choice(_ALPHABETS[character])
    return character if character.isascii() else "x"

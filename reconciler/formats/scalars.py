"""What an unquoted word means to kubectl: Go's YAML 1.1 rules, then a trip through JSON.

Every function raises ValueError with a message that never holds the text it was given.
"""

import base64
import math
import re
import struct
from decimal import Decimal

Scalar = str | int | float | bool | None

_WORDS: dict[str, Scalar] = {
    spelling: value
    for words, value in (("y yes true on", True), ("n no false off", False), ("~ null ", None))
    for word in words.split(" ")
    for spelling in (word, word.capitalize(), word.upper())
}
_NOT_FINITE = re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_INTEGER = re.compile(r"[-+]?(?:0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]+|0|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?")
_LOOSE_UNDERSCORE = re.compile(r"(?<![0-9])_|_(?![0-9])")
_INT64 = range(-(2**63), 2**63)
_STANDARD_TAG = "tag:yaml.org,2002:"
_TAG_TYPES = {"int": (int,), "float": (int, float), "bool": (bool,), "null": (type(None),)}


def _resolve(text: str) -> Scalar:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-." or (text[0] == "." and _LOOSE_UNDERSCORE.search(text)):
        return text
    digits = text.replace("_", "")
    if digits.startswith(("0b-", "0b+")):  # Go takes a sign after this prefix too.
        digits = f"{digits[2]}0b{digits[3:]}"
    if _INTEGER.fullmatch(digits):
        bare = digits.lstrip("+-")
        number = int(digits, 8 if bare[0] == "0" and bare.isdigit() else 0)
        if number in _INT64 or (bare == digits and number < 2**64):
            return number
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return float(digits)
    return text


def as_json_number(number: int | float) -> int | float:
    """Whole numbers are integers while they fit 64 bits, and floats beyond."""
    if isinstance(number, float) and number.is_integer():
        whole = int(Decimal(repr(number)))
        return whole if whole in _INT64 else number
    return float(number) if isinstance(number, int) and number not in _INT64 else number


def plain_value(text: str) -> Scalar:
    if _NOT_FINITE.fullmatch(text):
        raise ValueError("JSON has no infinity or NaN; quote the value")
    value = _resolve(text)
    return value if value is None or isinstance(value, str | bool) else as_json_number(value)


def plain_key(text: str) -> str:
    return key_of(_resolve(text))


def key_of(value: object) -> str:
    """JSON keys are text, so `80` becomes "80" and `on` becomes "true"."""
    if isinstance(value, str):
        return value
    if isinstance(value, int):
        return str(value).lower()
    if isinstance(value, float):
        return _float_key(value)
    if value is None:
        raise ValueError("a key is null; quote it")
    raise ValueError("a key is a list or mapping; quote any value that starts with {{")


def _float_key(value: float) -> str:
    """Go prints such a key with the fewest digits that identify a 32-bit float."""
    try:
        packed = struct.pack("<f", value)
        (single,) = struct.unpack("<f", packed)
        spellings = (f"{single:.{digits}e}" for digits in range(9))
        shortest = next(text for text in spellings if struct.pack("<f", float(text)) == packed)
    except OverflowError:
        return ".inf" if value > 0 else "-.inf"
    return f"{Decimal(shortest):f}" if -4 <= Decimal(shortest).adjusted() < 6 else shortest


def tagged_value(tag: str, text: str) -> Scalar:
    """Tags that kubectl does not know leave the text as it is."""
    name = tag.removeprefix(_STANDARD_TAG)
    if name == "binary":
        try:
            return base64.b64decode("".join(text.split()), validate=True).decode()
        except ValueError:
            raise ValueError("a !!binary value is not UTF-8 text in base64") from None
    if name not in _TAG_TYPES:
        return text
    if type(_resolve(text)) not in _TAG_TYPES[name]:
        raise ValueError(f"a value does not fit its tag !!{name}")
    return plain_value(text)

"""The formats of text and numbers that the server enforces and that can be checked exactly."""

import ipaddress
import re
from collections.abc import Callable
from typing import Any, NamedTuple


class Format(NamedTuple):
    of: type
    test: Callable[[Any], object]
    description: str


def _parses(parse: Callable[[str], object]) -> Callable[[str], bool]:
    def test(text: str) -> bool:
        try:
            parse(text)
        except ValueError:
            return False
        return True

    return test


def _is_base64(text: str) -> bool:
    joined = text.replace("\n", "").replace("\r", "")
    return len(joined) % 4 == 0 and bool(re.fullmatch("[A-Za-z0-9+/]*={0,2}", joined))


_QUANTITY = re.compile(
    r"(?=.)[+-]?[0-9]*(\.[0-9]*)?([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?",
)
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.IGNORECASE)

FORMATS = {
    "int32": Format(int, lambda n: -(2**31) <= n < 2**31, "a number that fits in 32 bits"),
    "int64": Format(int, lambda n: -(2**63) <= n < 2**63, "a number that fits in 64 bits"),
    "byte": Format(str, _is_base64, "base64"),
    "quantity": Format(
        str, lambda text: _QUANTITY.fullmatch(text.strip()), "a quantity such as 250m, 2 or 512Mi"
    ),
    "date-time": Format(str, _TIME.fullmatch, "a time such as 2030-01-31T12:00:00Z"),
    "ipv4": Format(str, _parses(ipaddress.IPv4Address), "an IPv4 address"),
    "ipv6": Format(str, _parses(ipaddress.IPv6Address), "an IPv6 address"),
}


def fits_format(value: Any, name: str) -> bool:
    """A format says nothing about values of another type."""
    known = FORMATS[name]
    return type(value) is not known.of or bool(known.test(value))

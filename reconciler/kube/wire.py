"""Request bodies and watch lines: the parts of the protocol that need no socket."""

import re
from typing import Any

import orjson

# The server reads an apply body as YAML, which refuses or rewrites some raw characters that JSON
# allows, and refuses surrogate escapes. So these are escaped and those above U+FFFF stay raw.
_UNSAFE_IN_YAML = re.compile("[\x7f-\uffff]")


def encode(body: Any) -> bytes:
    data = orjson.dumps(body)
    if data.isascii() and b"\x7f" not in data:
        return data
    return _UNSAFE_IN_YAML.sub(lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()


class Lines:
    """Splits a stream into lines of any length; aiohttp's own reader stops at 512 KiB."""

    def __init__(self) -> None:
        self._unfinished: list[bytes] = []

    def feed(self, chunk: bytes) -> list[bytes]:
        *whole, rest = chunk.split(b"\n")
        if whole:
            whole[0] = b"".join([*self._unfinished, whole[0]])
            self._unfinished.clear()
        self._unfinished.append(rest)
        return [line for line in whole if line]

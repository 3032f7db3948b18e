"""Bytes to text, and text to the pieces between `---` lines."""

import json
import re
from collections.abc import Iterator
from itertools import chain

from reconciler.formats import limits
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin

_SEPARATOR = re.compile(r"\n(?:%(?:YAML|TAG) .*\n){0,9}\ufeff?---(?=[\s#])")
_DIRECTIVES = re.compile(r"(?:(?:#.*)?\n)*+(?:%.*\n)++---")
_MARK_AT_START = re.compile(r"\A\ufeff|(?<=\A---\n)\ufeff")


def decode(data: bytes | str, file: str) -> str:
    """UTF-8, or the UTF-16 that PowerShell writes, without its byte-order mark."""
    if len(data) > limits.MAX_FILE_BYTES:
        raise ReconcilerError(limits.TOO_LARGE, Origin(file), remedy="Split it.")
    if isinstance(data, str):
        return data.removeprefix("\ufeff")
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        origin = Origin(file, data.count(b"\n", 0, error.start) + 1)
        raise ReconcilerError("not UTF-8 text", origin, remedy="Save it as UTF-8.") from None


def pieces(text: str) -> Iterator[tuple[str, int]]:
    """Each piece and its first line. kubectl, too, splits first and ends each with a line break."""
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text += "" if text.endswith("\n") else "\n"
    start, line = 0, 1
    directives = _DIRECTIVES.match(text)
    separators = _SEPARATOR.finditer(text, directives.end() if directives else 0)
    for end in chain((match.start() + 1 for match in separators), [len(text)]):
        piece = text[start:end]
        if piece.startswith("---#"):
            piece = "--- " + piece[3:]
        # Files joined with `cat` keep their byte-order marks.
        yield _MARK_AT_START.sub("", piece) if "\ufeff" in piece else piece, line
        start, line = end, line + piece.count("\n")

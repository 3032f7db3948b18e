"""Tells whether a chart can render differently from the same inputs, and makes it show that."""

import re
from collections.abc import Iterable, Iterator

from reconciler.render.helm.charts import SUBCHARTS

_ACTION = re.compile(
    rb"""\{\{(?:"(?:[^"\\\n]|\\.)*+"|`[^`]*+`|/\*.*?\*/|[^}]|\}(?!\}))*+\}\}""", re.DOTALL
)
_WORD = re.compile(rb"""\"(?:[^"\\\n]|\\.)*+"|`[^`]*+`|/\*.*?\*/|[.$]?\w+""", re.DOTALL)
_FUNCTIONS = re.compile(
    rb"(?<![\w.$])(rand(?:AlphaNum|Alpha|Ascii|Bytes|Numeric|Int)|shuffle|uuidv4|htpasswd|bcrypt"
    rb"|encryptAES|gen(?:PrivateKey|CA|SelfSignedCert|SignedCert)(?:WithKey)?|now|ago)\b"
)
# Two draws of these can be equal by chance.
_NARROW = {b"randInt", b"randNumeric", b"shuffle"}
_CLOCK = {b"now", b"ago"}
_TEMPLATE = re.compile(SUBCHARTS + "templates/")
# 400 days, 1 h, 1 min and 1 s, so that any format of a time shows the difference.
_LATER = b"(now.Add 34563661000000000)"


def _calls(texts: Iterable[bytes]) -> set[bytes]:
    return {
        name
        for text in texts
        if _FUNCTIONS.search(text)
        for action in _actions(text)
        for name in _FUNCTIONS.findall(action)
    }


def _actions(text: bytes) -> Iterator[bytes]:
    """In linear time on any file, whether or not it is a template."""
    return (piece.rpartition(b"}}")[0] for piece in text.split(b"{{")[1:])


def extra_runs(files: dict[str, bytes], values: bytes) -> int:
    """Values and other files count too, since `tpl` runs them."""
    calls = _calls([*files.values(), values])
    return 4 if calls & _NARROW else 1 if calls else 0


def needs_real_time(files: dict[str, bytes], values: bytes) -> bool:
    """Whether the clock is read where `later` cannot move it."""
    others = (data for path, data in files.items() if not _TEMPLATE.match(path))
    return bool(_calls([*others, values]) & _CLOCK) or b"ago" in _calls(files.values())


def later(files: dict[str, bytes]) -> dict[str, bytes]:
    """The chart with its clock put forward: two renders within a second would agree on a time."""

    def moved(action: re.Match[bytes]) -> bytes:
        return _WORD.sub(lambda word: _LATER if word[0] == b"now" else word[0], action[0])

    return {
        path: _ACTION.sub(moved, data)
        if _TEMPLATE.match(path) and b"now" in _calls([data])
        else data
        for path, data in files.items()
    }

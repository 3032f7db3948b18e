"""A commit, as history and reports show it."""

import re
from dataclasses import dataclass

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_LONGEST = 200


@dataclass(frozen=True, slots=True)
class Revision:
    id: str
    author: str = ""
    subject: str = ""


def parse_commit(commit: str, raw: bytes) -> Revision:
    headers, _, message = raw.decode(errors="replace").partition("\n\n")
    author = re.search(r"^author ([^<\n]*)", headers, re.MULTILINE)
    subject = message.lstrip().partition("\n")[0]
    return Revision(commit, _printable(author[1] if author else ""), _printable(subject))


def _printable(text: str) -> str:
    """Anyone who can commit writes this text, and it ends up on terminals."""
    return _CONTROL.sub(" ", text[:_LONGEST]).strip()

"""Parameter files, as `oc process --param-file` reads them.

Dotenv libraries differ from it where passwords are at stake: they expand `$NAME`, keep an
unquoted `#`, and read other escapes.
"""

import re

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin

# Up to the first `#` outside quotes. A quote that never closes takes the rest of the line.
_BEFORE_COMMENT = re.compile(r"""(?:[^#"']+|"(?:\\.|[^"\\])*+"?|'[^']*'?)*+""")
_ASSIGNMENT = re.compile(r"(?:export\s+)?([\w.-]+)\s*[=:](.*)")
_ESCAPES = {"n": "\n", "r": "\r"}


def parse_parameters(text: str, file: str) -> dict[str, str]:
    values = {}
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if not (statement := _BEFORE_COMMENT.findall(line)[0].strip()):
            continue
        if not (match := _ASSIGNMENT.fullmatch(statement)):
            # The line is not quoted: it may be the second half of a password or key.
            remedy = r'Write NAME=value, and a line break inside a value as "one\ntwo".'
            raise ReconcilerError("not a parameter", Origin(file, number), remedy=remedy)
        values[match[1]] = _unquoted(match[2].strip())
    return values


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] != value[-1] or value[0] not in "\"'":
        return value
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])

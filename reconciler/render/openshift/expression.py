"""The `from` of a `generate: expression` parameter: drawing a value, and recognising one.

This is no regular expression: `\\a` and `\\A` have meanings of their own, and all that is outside
a counted set is literal.
"""

import re
import secrets
import string
from dataclasses import dataclass

MAX_COUNT = 255  # As in OpenShift.
MAX_LENGTH = 65_536

# OpenShift orders ranges like this, so that a-Z is valid and A-z is not.
_ORDER = string.ascii_letters + string.digits
_CLASSES = {r"\w": _ORDER + "_", r"\d": string.digits, r"\a": _ORDER, r"\A": string.punctuation}
_COUNTED = re.compile(r"(?:\[((?:\\.|[^\[\]\\])++)\]|(\\[wdaA]))\{([0-9]+)\}")
_MEMBER = re.compile(r"\\.|[a-zA-Z0-9]-[a-zA-Z0-9]|.")
_LOOKS_RANDOM = re.compile(r"\[[^\[\]]+\]|\\[wdaA]|\{[0-9]")


@dataclass(frozen=True, slots=True)
class Expression:
    # The characters that each position of a value may have.
    positions: tuple[str, ...]

    @property
    def is_random(self) -> bool:
        return any(len(choices) > 1 for choices in self.positions)

    def draw(self) -> str:
        return "".join(map(secrets.choice, self.positions))

    def regex(self) -> str:
        return "".join(f"[{re.escape(choices)}]" for choices in self.positions)


def parse_expression(text: str) -> Expression:
    """Raises ValueError."""
    positions: list[str] = []
    end = 0
    for match in _COUNTED.finditer(text):
        if not 1 <= int(match[3]) <= MAX_COUNT:
            raise ValueError(f"the count in {match[0]} must be from 1 to {MAX_COUNT}")
        positions += [
            *text[end : match.start()],
            *[_alphabet(match[1] or match[2])] * int(match[3]),
        ]
        end = match.end()
        if len(positions) > MAX_LENGTH:
            raise ValueError(f"a generated value may have at most {MAX_LENGTH} characters")
    if not end and _LOOKS_RANDOM.search(text):
        # oc would make the expression itself the password.
        raise ValueError(f"{text} draws nothing: give a set and a count, such as [a-z0-9]{{16}}")
    return Expression((*positions, *text[end:]))


def _alphabet(members: str) -> str:
    found = ""
    for member in _MEMBER.findall(members):
        if member in _CLASSES:
            found += _CLASSES[member]
        elif len(member) == 3:
            if not (span := _ORDER[_ORDER.index(member[0]) : _ORDER.index(member[2]) + 1]):
                raise ValueError(f"the range {member} runs backwards")
            found += span
        elif len(member) == 2 and member[1].isalnum():
            raise ValueError(rf"{member} is not one of \w, \d, \a and \A")
        else:
            found += member[-1]
    return "".join(dict.fromkeys(found))

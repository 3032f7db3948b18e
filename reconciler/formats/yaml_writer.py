"""YAML that Go tools, PyYAML and YAML 1.2 parsers all read back as the same value."""

import re
from typing import Any

import yaml

from reconciler.formats.scalars import plain_value

# Numbers, dates and times of any dialect. Quoting one too many costs nothing.
_NUMBER_LIKE = re.compile(
    r"[-+]?(?:[0-9_.][-+0-9_.:eE]*|0[xXoObB][-+0-9a-fA-F_]+|\.(?i:inf|nan))"
    r"|[0-9]{4}-[0-9][0-9]?-[0-9][0-9]?[Tt\s].*"
)
# Parsers disagree on whether these are line breaks.
_NEEDS_ESCAPES = re.compile("[\r\x85\u2028\u2029\ufeff]")


def style_of(text: str) -> str | None:
    """The scalar style that keeps a text a text, or None where the emitter's choice will do."""
    if _NEEDS_ESCAPES.search(text):
        return '"'
    if "\n" in text:
        # Go's parser cannot find a block's indentation when its first line begins with a tab.
        return "|" if text[0] not in " \t\n" and not text.endswith("\n\n") else '"'
    if _NUMBER_LIKE.fullmatch(text) or not isinstance(plain_value(text), str):
        return '"'
    return None


class Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _represent_text(dumper: Dumper, text: str) -> yaml.Node:
    return dumper.represent_scalar("tag:yaml.org,2002:str", str.__str__(text), style_of(text))


Dumper.add_representer(str, _represent_text)
Dumper.add_multi_representer(str, _represent_text)


def dump(value: Any, *, sort_keys: bool = False) -> str:
    """One document in block style, with no anchors and no folded lines."""
    return yaml.dump(value, Dumper=Dumper, sort_keys=sort_keys, allow_unicode=True, width=-1)

"""Reads helm's messages."""

import re

# Parse and execution errors give a line of the template. A YAML error gives one of its output.
_PLACE = re.compile(
    r"(?:error at \(|template: |parse error on |^)([^\s:()]+/[^\s:()]+)(?::(\d+))?[:)]"
)
_NOISE = re.compile(
    r"^(?:level=|Use --debug|WARNING:|Hang tight|\.\.\.Unable to get).*$|^Error: ", re.MULTILINE
)
_UNSERVED = re.compile(r'no matches for kind "([^"]+)" in version "([^"]+)"')


def said(stderr: str) -> str:
    return " ".join(_NOISE.sub("", stderr).split())[:2000]


def place(message: str) -> tuple[str, int] | None:
    """The template, as helm names it, and its line."""
    match = _PLACE.search(message)
    return (match[1], int(match[2] or 0)) if match else None


def unserved_kinds(stderr: str) -> set[str]:
    """As `group/version/Kind`."""
    return {f"{api_version}/{kind}" for kind, api_version in _UNSERVED.findall(stderr)}

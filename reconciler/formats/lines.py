"""Where a field is in its file. Worked out on demand, so that ordinary reading pays nothing."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from yaml._yaml import CParser
from yaml.error import YAMLError
from yaml.events import CollectionEndEvent, MappingStartEvent, ScalarEvent, SequenceStartEvent

from reconciler.formats import limits
from reconciler.formats.json_reader import json_values
from reconciler.formats.scalars import plain_key
from reconciler.formats.text import decode, pieces
from reconciler.model.objects import FieldPath

# Escapes and tabs are all that keeps libyaml from reading JSON, and neither moves a line.
_NOT_YAML = re.compile(r"\\[u/\\]|[\t\x7f-\x9f\u2028\u2029]")
_JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[][{}]')


@dataclass(slots=True)
class _Place:
    line: int
    children: dict[str | int, "_Place"] = field(default_factory=dict)


class FieldLines:
    """Answers for one file that `read_documents` accepts, parsing only the documents asked for."""

    def __init__(self, data: bytes | str, file: str = "") -> None:
        text = decode(data, file)
        try:
            self._pieces = list(_json_pieces(text))
        except ValueError:
            self._pieces = list(pieces(text))
        self._objects: dict[int, dict[int, _Place]] = {}

    def line(self, start: int, path: FieldPath) -> int:
        """The line of a field, or of its nearest parent, in the object that begins at `start`."""
        index = bisect_right(self._pieces, start, key=lambda piece: piece[1]) - 1
        if index not in self._objects:
            self._objects[index] = _objects(*self._pieces[index]) if index >= 0 else {}
        place = self._objects[index].get(start, _Place(start))
        for step in path:
            if step not in place.children:
                break
            place = place.children[step]
        return place.line


def json_item_offsets(text: str) -> tuple[int, ...]:
    """For each mapping in the top-level `items` of one JSON value, the lines before it."""
    offsets = []
    depth = line = counted = 0
    key = ""
    for match in _JSON_TOKEN.finditer(text):
        token = match[0]
        if token == "{" and depth == 2 and key == '"items"':
            line, counted = line + text.count("\n", counted, match.start()), match.start()
            offsets.append(line)
        if token[0] != '"':
            depth += 1 if token in "[{" else -1
        elif depth == 1:
            key = token
    return tuple(offsets)


def _json_pieces(text: str) -> Iterator[tuple[str, int]]:
    line, counted = 1, 0
    for _, start, end in json_values(text):
        line, counted = line + text.count("\n", counted, start), start
        yield _NOT_YAML.sub(" ", text[start:end]), line


def _objects(text: str, first_line: int) -> dict[int, _Place]:
    """A piece's document and the items of its List, by the line they begin at."""
    events: Iterator[Any] = iter(CParser(text).get_event, None)
    with suppress(YAMLError, ValueError):
        for event in events:
            if isinstance(event, MappingStartEvent):
                root = _place(event, events, first_line, 0)
                items = root.children.get("items", _Place(0)).children.values()
                return {place.line: place for place in (root, *items)}
    return {}


def _place(start: Any, events: Iterator[Any], first_line: int, depth: int) -> _Place:
    if depth > limits.MAX_DEPTH:
        raise ValueError(limits.TOO_DEEP)
    place = _Place(first_line + start.start_mark.line)
    if not isinstance(start, MappingStartEvent | SequenceStartEvent):
        return place
    while not isinstance(event := next(events), CollectionEndEvent):
        child = _place(event, events, first_line, depth + 1)
        if isinstance(start, SequenceStartEvent):
            place.children[len(place.children)] = child
            continue
        child.children = _place(next(events), events, first_line, depth + 1).children
        if isinstance(event, ScalarEvent):
            place.children[event.value if event.style else plain_key(event.value)] = child
    return place

"""The hot loop: libyaml's events straight to dicts and lists, with no tree of nodes between."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from yaml._yaml import CParser
from yaml.events import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    SequenceStartEvent,
    StreamEndEvent,
)

from reconciler.formats import limits
from reconciler.formats.scalars import key_of, plain_key, plain_value, tagged_value

# What a tag such as `!vault` makes of its text. A ValueError is reported with the tag's line.
Tags = Mapping[str, Callable[[str], Any]]
# YAML's own name for the tag of an unquoted scalar. An entry for it replaces kubectl's rules.
UNQUOTED = "?"

_MERGE: Any = object()
_OPEN: Any = object()  # An anchor whose value is still being read.
_BYTES_PER_VALUE = 8


@dataclass(frozen=True, slots=True)
class Document:
    value: Any
    line: int
    # Where each entry of a top-level `items` list starts, counted from `line`.
    item_offsets: tuple[int, ...] = ()


class Refusal(Exception):
    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


class _Memo(dict[str, Any]):
    """Manifests repeat few words, and a hit here costs no Python call."""

    def __init__(self, compute: Callable[[str], Any]) -> None:
        self.compute = compute

    def __missing__(self, text: str) -> Any:
        value = self.compute(text)
        if len(text) <= 64:
            if len(self) > 20_000:
                self.clear()
            self[text] = value
        return value


def _key_memo(compute: Callable[[str], Any]) -> _Memo:
    return _Memo(lambda text: _MERGE if text == "<<" else compute(text))


_VALUES = _Memo(plain_value)
_KEYS = _key_memo(plain_key)


class Builder:
    """Builds the documents of one file, which share a budget for aliases. Lines count from 0."""

    def __init__(self, tags: Tags) -> None:
        self.tags = tags
        self.alias_bytes = self._alias_limit = 0
        self._values = _Memo(tags[UNQUOTED]) if UNQUOTED in tags else _VALUES
        self._keys = _key_memo(tags[UNQUOTED]) if UNQUOTED in tags else _KEYS
        self._anchors: dict[str, Any] = {}
        self._item_lines: list[int] = []
        self._events: Iterator[Any] = iter(())

    def documents(self, text: str) -> list[Document]:
        if limits.surely_too_many_parts(text):
            raise Refusal(limits.TOO_MANY_PARTS)
        allowed = self.alias_bytes + limits.MAX_ALIAS_RATIO * len(text)
        self._alias_limit = min(allowed, limits.MAX_ALIAS_BYTES)
        self._events = islice(iter(CParser(text).get_event, None), limits.MAX_DOCUMENT_PARTS)
        found = []
        for event in self._events:
            if type(event) is DocumentStartEvent:
                self._anchors, self._item_lines = {}, []
                first = self._next()
                value, line = self._node(first, 0), first.start_mark.line
                found.append(Document(value, line, tuple(at - line for at in self._item_lines)))
            elif type(event) is StreamEndEvent:
                return found
        raise Refusal(limits.TOO_MANY_PARTS)

    def _next(self) -> Any:
        for event in self._events:
            return event
        raise Refusal(limits.TOO_MANY_PARTS)

    def _node(self, event: Any, depth: int, lines: list[int] | None = None) -> Any:
        """Any value at all. `_mapping` takes short cuts for the usual ones."""
        kind = type(event)
        try:
            if kind is AliasEvent:
                return self._alias(event.anchor, depth)
            if event.anchor:
                self._anchors[event.anchor] = _OPEN
            value: Any
            if kind is MappingStartEvent:
                value = self._mapping(depth + 1)
            elif kind is SequenceStartEvent:
                value = self._sequence(depth + 1, lines)
            elif event.tag in self.tags:
                value = self.tags[event.tag](event.value)
            elif event.tag:
                value = tagged_value(event.tag, event.value)
            else:
                value = event.value if event.style else self._values[event.value]
        except ValueError as error:
            raise Refusal(str(error), event.start_mark.line) from None
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _sequence(self, depth: int, lines: list[int] | None) -> list[Any]:
        if depth > limits.MAX_DEPTH:
            raise ValueError(limits.TOO_DEEP)
        result: list[Any] = []
        for event in self._events:
            if type(event) is SequenceEndEvent:
                return result
            if lines is not None:
                lines.append(event.start_mark.line)
            result.append(self._node(event, depth))
        raise Refusal(limits.TOO_MANY_PARTS)

    def _mapping(self, depth: int) -> dict[str, Any]:
        if depth > limits.MAX_DEPTH:
            raise ValueError(limits.TOO_DEEP)
        result: dict[str, Any] = {}
        merged: set[str] | None = None
        events, keys, values = self._events, self._keys, self._values
        for start in events:
            kind = type(start)
            if kind is MappingEndEvent:
                return result
            try:
                if kind is ScalarEvent and not (start.tag or start.anchor):
                    key = start.value if start.style else keys[start.value]
                else:
                    key = key_of(self._node(start, depth))
                if key in result:
                    _allow_override(key, merged)
                event = next(events, None) or self._next()
                if key is _MERGE:
                    merged = _merge(result, self._node(event, depth), merged or set())
                elif type(event) is ScalarEvent and not (event.tag or event.anchor):
                    result[key] = event.value if event.style else values[event.value]
                else:
                    lines = self._item_lines if depth == 1 and key == "items" else None
                    result[key] = self._node(event, depth, lines)
            except ValueError as error:
                raise Refusal(str(error), start.start_mark.line) from None
        raise Refusal(limits.TOO_MANY_PARTS)

    def _alias(self, anchor: str, depth: int) -> Any:
        if anchor not in self._anchors:
            raise ValueError("an alias has no anchor; quote any value that starts with *")
        if self._anchors[anchor] is _OPEN:
            raise ValueError("an anchor contains itself")
        return self._copy(self._anchors[anchor], depth)

    def _copy(self, value: Any, depth: int) -> Any:
        self.alias_bytes += _BYTES_PER_VALUE + (len(value) if isinstance(value, str) else 0)
        if self.alias_bytes > self._alias_limit:
            raise ValueError("aliases expand beyond the limit; write the values out")
        if not isinstance(value, dict | list):
            return value
        if depth >= limits.MAX_DEPTH:
            raise ValueError(limits.TOO_DEEP)
        if isinstance(value, list):
            return [self._copy(item, depth + 1) for item in value]
        return {self._copy(key, 0): self._copy(item, depth + 1) for key, item in value.items()}


def duplicate_key(key: str) -> ValueError:
    hint = "is a --- missing above it?" if key in ("apiVersion", "kind") else "remove one"
    return ValueError(f"duplicate key {str(key)[:80]!r}; {hint}")


def _allow_override(key: str, merged: set[str] | None) -> None:
    if not merged or key not in merged:
        raise duplicate_key(key)
    merged.remove(key)


def _merge(result: dict[str, Any], value: Any, merged: set[str]) -> set[str]:
    """As in kubectl, `<<` overrides the keys above it. Gives the keys that only merges have set."""
    for source in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(source, dict):
            raise ValueError("<< takes a mapping or a list of mappings")
        merged.update(key for key in source if key not in result)
        result.update(source)
    return merged

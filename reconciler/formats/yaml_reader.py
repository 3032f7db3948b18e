"""YAML and JSON, meaning what they mean to kubectl, except that a duplicate key is refused.

Errors give file and line and never quote a value, which may be a secret.
"""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from json import JSONDecodeError
from typing import Any, Protocol

from yaml._yaml import CParser
from yaml.error import MarkedYAMLError
from yaml.reader import ReaderError

from reconciler.formats import limits
from reconciler.formats.json_reader import json_values
from reconciler.formats.lines import json_item_offsets
from reconciler.formats.text import decode, pieces
from reconciler.formats.yaml_builder import Builder, Document, Refusal, Tags
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin

__all__ = ["Document", "Memo", "gc_paused", "read_documents", "read_value"]

_JSON_START = re.compile(r"\s*[{\[]")
_ESCAPED_SLASH = re.compile(r"(?<!\\)(?:\\\\)*+\\/")
# The usual causes of a syntax error, by what stands near it.
_HINTS = {
    r"^<{7} ": "resolve the merge conflict",
    r"^```": "remove the Markdown fence",
    r"^\s{0,80}(?://|/\*).*\n\s{0,80}[\"{]": "JSON has no comments",
    r":\xa0|^ *\xa0|\xa0:": "replace the no-break space with a plain one",
    r"^ *\t": "indent with spaces, not tabs",
    r"^ *\{%|^ *\{\{": "only files ending in .j2 are templates",
}


class Memo(Protocol):
    """Remembers parsed pieces of files. Whoever passes one must not change what is read."""

    def get(self, text: str, /) -> list[Document] | None: ...

    def put(self, text: str, documents: list[Document], /) -> None: ...


@contextmanager
def gc_paused() -> Iterator[None]:
    """Parsing makes no cycles, and looking for them among its dicts takes a third of the time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


def read_documents(
    data: bytes | str, file: str, tags: Tags | None = None, memo: Memo | None = None
) -> list[Document]:
    """Every document that is not empty. Raises ReconcilerError."""
    text = decode(data, file)
    with gc_paused():
        if not _JSON_START.match(text):
            return _read_yaml(text, file, tags or {}, memo)
        try:
            return _read_json_once(text, file, memo)
        except JSONDecodeError as error:
            failure = ReconcilerError(f"not valid JSON: {error.msg}", Origin(file, error.lineno))
        try:
            return _read_yaml(text, file, tags or {}, memo)
        except ReconcilerError:
            if file.lower().endswith(".json"):
                raise failure from None
            raise


def read_value(data: bytes | str, file: str, tags: Tags | None = None) -> Any:
    """The only document of a file, or None when it is empty."""
    documents = read_documents(data, file, tags)
    if len(documents) > 1:
        origin = Origin(file, documents[1].line)
        raise ReconcilerError("a second document", origin, remedy="This file takes only one.")
    return documents[0].value if documents else None


def _read_json_once(text: str, file: str, memo: Memo | None) -> list[Document]:
    key = f"\0{text}"  # Apart from pieces of YAML, whose lines count from 0.
    documents = memo.get(key) if memo else None
    if documents is None:
        documents = _read_json(text, file)
        if memo:
            memo.put(key, documents)
    return documents


def _read_json(text: str, file: str) -> list[Document]:
    found: list[Document] = []
    line, counted = 1, 0
    try:
        for value, start, end in json_values(text):
            line, counted = line + text.count("\n", counted, start), start
            is_list = isinstance(value, dict) and isinstance(value.get("items"), list)
            if value is not None:
                found.append(
                    Document(value, line, json_item_offsets(text[start:end]) if is_list else ())
                )
    except JSONDecodeError:
        raise
    except ValueError as error:
        if str(error).startswith("duplicate"):
            _read_yaml_for_line(text, file, str(error))
        raise ReconcilerError(str(error), Origin(file)) from None
    return found


def _read_yaml_for_line(text: str, file: str, message: str) -> None:
    """The JSON decoder's refusals have no line. YAML's has one, if it stumbles at the same spot."""
    try:
        _read_yaml(text, file, {}, None)
    except ReconcilerError as error:
        if error.problems[0].message == message:
            raise error from None


def _read_yaml(text: str, file: str, tags: Tags, memo: Memo | None) -> list[Document]:
    builder = Builder(tags)
    found: list[Document] = []
    for count, (piece, line) in enumerate(pieces(text)):
        documents = memo.get(piece) if memo else None
        if documents is None:
            before = builder.alias_bytes
            documents = _parse(builder, piece, Origin(file, line))
            # What aliases expand counts against the file's budget each time.
            if memo and builder.alias_bytes == before:
                memo.put(piece, documents)
        found += [
            Document(document.value, document.line + line, document.item_offsets)
            for document in documents
            if document.value is not None
        ]
        # Empty documents cost time too.
        if len(found) > limits.MAX_OBJECTS or count > 2 * limits.MAX_OBJECTS:
            raise ReconcilerError(limits.TOO_MANY, Origin(file, line), remedy="Split the app.")
    return found


def _parse(builder: Builder, piece: str, start: Origin) -> list[Document]:
    try:
        documents = builder.documents(piece)
        if "\\/" in piece:
            _refuse_escaped_slash(piece)
        return documents
    except Refusal as refusal:
        message, offset = str(refusal), refusal.line
    except MarkedYAMLError as error:
        message, offset = _explain(error, piece, start.line)
    except ReaderError as error:
        message = "not valid YAML: a control character; write it as an escape in double quotes"
        offset = piece.encode().count(b"\n", 0, error.position)
    except UnicodeError:
        message, offset = "not valid YAML: broken Unicode", 0
    raise ReconcilerError(message, replace(start, line=start.line + offset))


def _explain(error: MarkedYAMLError, piece: str, first_line: int) -> tuple[str, int]:
    """libyaml's own phrases are fixed texts; only PyYAML's rendering of them quotes the input."""
    offset = error.problem_mark.line if error.problem_mark else 0
    if "nesting depth" in str(error.problem):
        return limits.TOO_DEEP, offset
    message = f"not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line != offset:
        message += f" {error.context} from line {first_line + error.context_mark.line}"
    nearby = "\n".join(piece.split("\n", offset + 2)[max(offset - 3, 0) : offset + 2])
    hints = (hint for cause, hint in _HINTS.items() if re.search(cause, nearby, re.MULTILINE))
    message = "; ".join([message, *islice(hints, 1)])
    return message, min(offset, piece.count("\n") - 1)


def _refuse_escaped_slash(piece: str) -> None:
    """libyaml has this escape, and kubectl's port of it does not."""
    event: Any
    for event in iter(CParser(piece).get_event, None):
        if getattr(event, "style", "") == '"' and _ESCAPED_SLASH.search(
            piece[event.start_mark.index : event.end_mark.index]
        ):
            raise Refusal("not valid YAML: write / in place of \\/", event.start_mark.line)

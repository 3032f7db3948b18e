"""Fills the dataclasses of schema.py from a file, by their types, and reports every mistake."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import TypeAdapter, ValidationError
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from reconciler.formats.yaml_reader import gc_paused
from reconciler.model.durations import parse_duration
from reconciler.model.errors import Problem, ReconcilerError, suggest
from reconciler.model.fields import format_path
from reconciler.model.objects import FieldPath, Origin
from reconciler.settings import nodes
from reconciler.settings.checks import mistakes
from reconciler.settings.repo_url import is_url
from reconciler.settings.schema import App, Config, Seconds, Texts
from reconciler.settings.shapes import alternatives, choices, settings_of

MAX_PROBLEMS = 200

_BAD: Any = object()  # In place of a value whose problem has been noted.
_Scalar = Callable[[ScalarNode], Any]
_adapter = cache(TypeAdapter)


def load_config(path: Path) -> Config:
    """Raises ReconcilerError with all the problems, in the order of their lines."""
    try:
        with path.open("rb") as file:
            data = file.read(nodes.MAX_BYTES + 1)
    except OSError as error:
        message = f"cannot read the config: {error.strerror}"
        raise ReconcilerError(message, Origin(str(path))) from None
    # Only the folder is resolved: a ConfigMap's files link into a folder that each update replaces.
    reader = _Reader(str(path), path.parent.resolve())
    with gc_paused():
        root = nodes.compose(data, str(path))
        config: Config = reader.value(root, Config, ()) if root else Config()
    if config is not _BAD:
        for where, message, remedy in mistakes(config, reader.lines.keys()):
            if not any(where[:length] in reader.failed for length in range(1, len(where) + 1)):
                reader.note(reader.line(where), where, message, remedy)
    if reader.problems:
        raise reader.error()
    return config


@dataclass
class _Reader:
    file: str
    folder: Path
    lines: dict[FieldPath, int] = field(default_factory=dict)
    failed: set[FieldPath] = field(default_factory=set)
    problems: dict[Problem, int] = field(default_factory=dict)

    def line(self, path: FieldPath) -> int:
        return self.lines.get(path) or (self.line(path[:-1]) if path else 0)

    def note(self, line: int, path: FieldPath, message: str, remedy: str = "") -> None:
        where = format_path(tuple(nodes.shown(s) if isinstance(s, str) else s for s in path))
        text = f"{where}: {message}" if where else message
        self.problems[Problem(text, Origin(self.file, line), remedy=remedy)] = line
        if len(self.problems) == MAX_PROBLEMS:
            more = Problem(f"stopped after {MAX_PROBLEMS} problems", Origin(self.file))
            raise ReconcilerError.of(*self.error().problems, more)

    def error(self) -> ReconcilerError:
        return ReconcilerError.of(*sorted(self.problems, key=self.problems.__getitem__))

    def value(self, node: Node, hint: Any, path: FieldPath, keyed: bool = False) -> Any:
        options, optional = alternatives(hint)
        if optional and nodes.is_null(node):
            return None
        hint = next((option for option in options if _fits(node, option)), options[0])
        try:
            if hint is Any:
                return self._free(node, path)
            if not _fits(node, hint):
                raise ValueError(f"must be {_EXPECTED[_node_kind(hint)]}")
            if is_dataclass(hint):
                return self._section(node, hint, path, keyed)
            if get_origin(hint) is dict:
                return self._mapping(node, get_args(hint)[1], path)
            if hint == Texts or get_origin(hint) is tuple:
                return self._list(node, str if hint == Texts else get_args(hint)[0], path)
            assert isinstance(node, ScalarNode)
            return self._scalar(nodes.typed_text(node), hint)
        except ValueError as error:
            self.note(nodes.line_of(node), path, str(error))
            self.failed.add(path)
            return _BAD

    def _entries(
        self, node: Node, path: FieldPath, read_key: _Scalar = nodes.typed_text
    ) -> dict[Any, tuple[int, Node]]:
        """Each key's line and value. The mapping's own keys win over those merged in by `<<`."""
        own: dict[Any, tuple[int, Node]] = {}
        merged: dict[Any, tuple[int, Node]] = {}
        for key, value in node.value if isinstance(node, MappingNode) else ():
            line = nodes.line_of(key)
            if not isinstance(key, ScalarNode):
                self.note(line, path, "a key is a list or mapping", "Quote what starts with {{.")
            elif nodes.is_merge(key):
                for source in value.value if isinstance(value, SequenceNode) else [value]:
                    if not isinstance(source, MappingNode):
                        self.note(line, path, "<< takes a mapping or a list of them")
                    merged = self._entries(source, path, read_key) | merged
            elif (name := read_key(key)) in own:
                self.note(line, (*path, key.value), f"duplicate key, first on line {own[name][0]}")
            else:
                own[name] = line, value
        return merged | own

    def _section(self, node: Node, section: Any, path: FieldPath, keyed: bool) -> Any:
        settings = settings_of(section, keyed)
        given: dict[str, Any] = {}
        entries = self._entries(node, path)
        for name, (line, child) in entries.items():
            where = (*path, name)
            if name not in settings:
                if path or not name.startswith("x-"):
                    self.note(line, where, "unknown key", suggest(name[:80], list(settings)))
                continue
            self.lines[where] = line
            setting = settings[name]
            if _is_unset(child, setting.hint, setting.default):
                self.note(line, where, "has no value", "Give one, or remove the key.")
                self.failed.add(where)
            elif (value := self.value(child, setting.hint, where)) is not _BAD:
                given[name] = value
        if missing := [name for name in settings if settings[name].required and name not in given]:
            for name in (name for name in missing if name not in entries):
                self.note(nodes.line_of(node), (*path, name), "is required")
            return _BAD
        if keyed and "name" in settings_of(section):
            given["name"] = path[-1]
        if section is App and given.get("repo"):
            given["repo"] = self._repo(given["repo"], (*path, "repo"))
        return section(**given)

    def _mapping(self, node: Node, hint: Any, path: FieldPath) -> dict[str, Any]:
        result = {}
        # A variable's name is as typed, but a Helm value's is as Helm would read it.
        as_kubectl = hint is Any and path[-1] != "vars"
        read_key = nodes.kubectl_key if as_kubectl else nodes.typed_text
        for name, (line, child) in self._entries(node, path, read_key).items():
            self.lines[*path, name] = line
            if hint is Any:
                result[name] = self._free(child, (*path, name), ansible=not as_kubectl)
            elif (value := self.value(child, hint, (*path, name), keyed=True)) is not _BAD:
                result[name] = value
        return result

    def _list(self, node: Node, hint: Any, path: FieldPath) -> tuple[Any, ...]:
        if nodes.is_null(node):
            return ()
        items = []
        for index, child in enumerate(node.value if isinstance(node, SequenceNode) else [node]):
            where = (*path, index) if child is not node else path
            self.lines[*path, index] = nodes.line_of(child)
            if child.value == "":
                self.note(nodes.line_of(child), where, "is empty")
            elif (item := self.value(child, hint, where)) is not _BAD:
                items.append(item)
        return tuple(items)

    def _free(self, node: Node, path: FieldPath, ansible: bool = False) -> Any:
        scalar = nodes.ansible_scalar if ansible else nodes.kubectl_scalar
        try:
            if isinstance(node, ScalarNode):
                return scalar(node)
            if isinstance(node, SequenceNode):
                return [self._free(n, (*path, i), ansible) for i, n in enumerate(node.value)]
            entries = self._entries(node, path, scalar if ansible else nodes.kubectl_key)
            return {k: self._free(n, (*path, str(k)), ansible) for k, (_, n) in entries.items()}
        except ValueError as error:
            self.note(nodes.line_of(node), path, str(error))
            return None

    def _scalar(self, text: str, hint: Any) -> Any:
        if hint is str:
            return text
        if hint is Path:
            return self._path(re.sub(r"\$\{(\w+)\}", _variable, text))
        if hint == Seconds:
            if (seconds := parse_duration(text)) <= 0:
                raise ValueError("must be longer than zero")
            return seconds
        if allowed := choices(hint):
            by_lower = {choice.lower(): choice for choice in allowed}
            if text.lower() not in by_lower:
                raise ValueError(f"{text[:80]!r} is not known. {suggest(text[:80], allowed)}")
            text = by_lower[text.lower()]
        try:
            return _adapter(hint).validate_python(text)
        except ValidationError as error:
            reason = error.errors()[0]["msg"].replace("Input should", "must").partition(", unable")
            raise ValueError("must be true or false" if hint is bool else reason[0]) from None

    def _path(self, text: str) -> Path:
        # A key pasted where its file's name belongs would be quoted by whoever fails to open it.
        if not text or not text.isprintable():
            raise ValueError("must be the name of a file or folder")
        try:
            return Path(os.path.normpath(self.folder / Path(text).expanduser()))
        except RuntimeError:
            raise ValueError("starts with ~, but that home folder is not known") from None

    def _repo(self, text: str, path: FieldPath) -> str:
        try:
            return text if is_url(text) else str(self._path(text))
        except ValueError as error:
            self.note(self.line(path), path, str(error))
            return text


_EXPECTED: dict[type[Node] | None, str] = {
    MappingNode: "a mapping of keys to values",
    SequenceNode: "a list",
    ScalarNode: "a single value; quote text that starts with [ or {",
    None: "a text or a list of texts",
}


@cache
def _node_kind(hint: Any) -> type[Node] | None:
    if is_dataclass(hint) or get_origin(hint) is dict:
        return MappingNode
    if hint == Texts:
        return None
    return SequenceNode if get_origin(hint) is tuple else ScalarNode


def _fits(node: Node, hint: Any) -> bool:
    kind = _node_kind(hint)
    return isinstance(node, kind or (ScalarNode, SequenceNode)) or nodes.is_null(node)


def _is_unset(node: Node, hint: Any, default: Any) -> bool:
    """A bare `apps:` means none. A bare `prune:` or `path:` must not quietly mean the default."""
    if not nodes.is_null(node) or hint is Any or alternatives(hint)[1]:
        return False
    return not is_dataclass(hint) and default not in ((), {})


def _variable(match: re.Match[str]) -> str:
    if not os.environ.get(match[1]):
        raise ValueError(f"the environment variable {match[1]} is not set")
    return os.environ[match[1]]

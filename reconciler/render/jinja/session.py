"""Renders a job's templates, with its secrets or with stand-ins for them."""

import ast
import os
import posixpath
import re
from collections.abc import Callable, MutableMapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jinja2
from jinja2.runtime import Context

from reconciler.formats import limits
from reconciler.formats.text import decode
from reconciler.model.errors import ReconcilerError, suggest
from reconciler.render import checkout
from reconciler.render.encrypted.documents import map_leaves
from reconciler.render.encrypted.vault import is_vault
from reconciler.render.jinja.dialect import BUILTIN, MARK_FILTER, PART_FILTER, Dialect, Tracer
from reconciler.render.jinja.filters import b64encode
from reconciler.render.jinja.job import Job, Outcome, Variable
from reconciler.render.jinja.reuse import state_of
from reconciler.render.jinja.stand_ins import stand_in

_HEADER = re.compile(r"#jinja2:(.*)\r?\n")
_HEADER_OPTION = re.compile(
    r"(?:trim|lstrip)_blocks|(?:block|variable|comment)_(?:start|end)_string"
)
_ONE_EXPRESSION = re.compile(r"\{\{-?((?:(?!\{\{|\}\}).)*?)-?\}\}", re.DOTALL)


@dataclass(frozen=True)
class _Lazy:
    get: Callable[[], Any]


class _LazyContext(Context):
    def resolve_or_missing(self, key: str) -> Any:
        value = super().resolve_or_missing(key)
        return value.get() if isinstance(value, _Lazy) else value


class Session(jinja2.BaseLoader):
    def __init__(self, job: Job, stand_ins: bool) -> None:
        self.job, self._stand_ins = job, stand_ins
        self.secrets: set[str] = set()  # Those that were used.
        self.loaded: set[str] = set()
        self.inputs: dict[str, str] = {}  # The state of each file that was read or looked for.
        self.used: set[str] = set()  # These two are for the last template, as in Outcome.
        self.parts: set[str] = set()
        self._values: dict[str, Any] = {}
        self._resolving: list[str] = []
        self._marks: list[tuple[int, int, int]] = []
        self._top, self._line = "", 1
        self._environment = environment = Dialect(self)
        environment.context_class = _LazyContext
        environment.join_path = self._include_path  # type: ignore[method-assign,assignment]
        environment.filters[MARK_FILTER] = self._mark
        environment.filters[PART_FILTER] = self._part
        environment.globals["lookup"] = self._lookup
        for name in job.variables:
            environment.globals[name] = _Lazy(lambda name=name: self._variable(name))  # type: ignore[misc]

    def render(self, file: str) -> Outcome:
        self._top, self._line, self._marks, self._values = file, 1, [], {}
        self.used, self.parts = set(), set()
        chunks, size = [], 0
        for chunk in self._environment.get_template(file).generate():
            chunks.append(chunk)
            size += len(chunk)
            self._line += chunk.count("\n")
            if size > limits.MAX_FILE_BYTES:
                raise ValueError(f"its output is {limits.TOO_LARGE}")
        return Outcome("".join(chunks), tuple(self._marks))

    def load(
        self,
        environment: jinja2.Environment,
        name: str,
        globals: MutableMapping[str, Any] | None = None,
    ) -> jinja2.Template:
        self.loaded.add(name)
        self._note(name)
        source = decode(checkout.read(self.job.root, self.job.root / name), name)
        if is_vault(source) and self._stand_ins:
            raise ValueError("an encrypted template has no stand-in")
        source = self._opened(source)
        if header := _HEADER.match(source):
            environment = environment.overlay(**_header_options(header[1]))
            start, end = environment.comment_start_string, environment.comment_end_string
            source = f"{start}\n{'+' * environment.trim_blocks}{end}{source[header.end() :]}"
        tree = Tracer().visit(environment.parse(source, name, name))
        tree.set_environment(environment)
        code = environment.compile(tree, name, name)
        return environment.template_class.from_code(environment, code, globals or {})

    @jinja2.pass_context
    def _mark(self, context: Context, place: tuple[int, int]) -> str:
        if context.name == self._top:
            self._marks.append((self._line, *place))
        return ""

    @jinja2.pass_context
    def _part(self, context: Context, names: Any) -> Any:
        """Of a list of names, the first that exists."""
        for name in names if isinstance(names, list) else [names]:
            with suppress(jinja2.TemplateNotFound):
                self.parts.add(self._include_path(name, context.name or self._top))
                return name
        return names

    def _variable(self, name: str) -> Any:
        if name in self._resolving:
            raise ValueError(f"the variable {name} is defined by itself")
        if name not in self._values:
            self._resolving.append(name)
            try:
                self._values[name] = map_leaves(self.job.variables[name], self._leaf)
            finally:
                self._resolving.pop()
        return self._values[name]

    def _leaf(self, leaf: Any) -> Any:
        if not isinstance(leaf, Variable):
            return leaf
        if leaf.secret:
            self.secrets.add(str(leaf.value))
            if self._stand_ins:
                return stand_in(leaf.value)
        if not leaf.templated:
            return leaf.value
        place = f"in the variable {self._resolving[-1]} of {leaf.file}"
        try:
            if whole := _ONE_EXPRESSION.fullmatch(leaf.value):
                return self._environment.compile_expression(whole[1], undefined_to_none=False)()
            return self._environment.from_string(leaf.value).render()
        except jinja2.UndefinedError as error:
            return self._environment.undefined(f"{error.message}, {place}")
        except jinja2.TemplateSyntaxError as error:
            raise ValueError(f"{error.message}, {place}; tag it !unsafe if it is text") from None

    def _note(self, name: str) -> None:
        if name not in self.inputs:
            self.inputs[name] = state_of(self.job.root, name)

    def _opened(self, text: str) -> str:
        if not is_vault(text):
            return text
        plain = self.job.vault.decrypt(text)
        data = plain.encode(errors="surrogateescape")
        # A binary file can reach a manifest only in base64.
        self.secrets.add(plain if data.decode(errors="replace") == plain else b64encode(plain))
        return str(stand_in(plain)) if self._stand_ins else plain

    def _include_path(self, name: str, parent: str, folder: str = "templates") -> str:
        """Beside the template, in its `templates` or `files` folder, or from the repo's root."""
        root, name = self.job.root, str(name)
        beside = root / posixpath.dirname(parent)
        checkout.resolve(root, beside, name)
        for base in (beside, beside / folder, root):
            if not os.path.relpath(base / name, root).startswith("../"):
                self._note(checkout.name_of(root, base / name))
                path = checkout.resolve(root, base, name)
                if os.path.lexists(path):
                    self.used.add(checkout.name_of(root, path))
                    return checkout.name_of(root, path)
        raise jinja2.TemplateNotFound(name, f"{name} is not beside {parent} or at the repo's root")

    @jinja2.pass_context
    def _lookup(self, context: Context, plugin: str, *names: str, **options: Any) -> str:
        plugin = plugin.removeprefix(BUILTIN)
        if plugin not in ("file", "template"):
            remedy = suggest(plugin, ["file", "template"])
            raise ReconcilerError(f"there is no lookup {plugin!r}", remedy=remedy)
        paths = [
            self._include_path(name, context.name or self._top, f"{plugin}s") for name in names
        ]
        if plugin == "file":
            return ",".join(self._file(path, **options) for path in paths)
        return ",".join(self._template(path, context, **options) for path in paths)

    def _file(self, name: str, rstrip: bool = True, lstrip: bool = False) -> str:
        data = checkout.read(self.job.root, self.job.root / name)
        text = self._opened(data.decode(errors="surrogateescape"))
        text = text.rstrip() if rstrip else text
        return text.lstrip() if lstrip else text

    def _template(self, name: str, context: Context, template_vars: Any = None) -> str:
        if template_vars:
            self.parts.add(name)
        return self._environment.get_template(name).render(context.get_all(), **template_vars or {})


def _header_options(text: str) -> dict[str, Any]:
    """Ansible's first line, such as `#jinja2: lstrip_blocks: True`."""
    options = {}
    for pair in text.split(","):
        name, _, value = map(str.strip, pair.partition(":"))
        if not _HEADER_OPTION.fullmatch(name):
            raise ValueError(f"the #jinja2: line cannot set {name!r}")
        options[name] = ast.literal_eval(value.capitalize() if value.isalpha() else value)
    return options

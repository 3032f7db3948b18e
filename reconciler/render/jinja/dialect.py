"""Jinja as Ansible sets it up, sandboxed, and with nothing that prints a wrong value quietly."""

from collections.abc import Callable, ItemsView, Iterator, KeysView, ValuesView
from functools import wraps
from typing import Any, NoReturn

from jinja2 import BaseLoader, StrictUndefined, nodes
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from reconciler.render.jinja.filters import FILTERS, TESTS

BUILTIN = "ansible.builtin."
MARK_FILTER = "_mark_line"
PART_FILTER = "_note_part"
_LAZY_FILTERS = (
    "batch",
    "items",
    "map",
    "reject",
    "rejectattr",
    "select",
    "selectattr",
    "slice",
    "unique",
)


class Missing(StrictUndefined):
    """`a.b.c | default(x)` works; any other use fails, inside a list too."""

    __slots__ = ()

    def __getattr__(self, name: str) -> "Missing":
        if name.startswith(("__", "jinja_", "unsafe_", "alters_")):
            raise AttributeError(name)
        return self

    def __getitem__(self, name: object) -> "Missing":  # type: ignore[override]
        return self

    def __repr__(self) -> NoReturn:
        self._fail_with_undefined_error()

    __index__ = __repr__


class Dialect(SandboxedEnvironment):
    """A template may change a list, as Ansible's do: each is given copies of its variables."""

    def __init__(self, loader: BaseLoader) -> None:
        super().__init__(
            loader=loader,
            undefined=Missing,
            finalize=_printable,
            trim_blocks=True,
            keep_trailing_newline=True,
            auto_reload=False,
            extensions=["jinja2.ext.do", "jinja2.ext.loopcontrols"],
        )
        # What differs on every render would be rewritten on every pass.
        del self.filters["random"], self.globals["lipsum"]
        self.filters |= {name: _listed(self.filters[name]) for name in _LAZY_FILTERS}
        self.filters |= FILTERS | {BUILTIN + name: each for name, each in FILTERS.items()}
        self.tests |= TESTS

    def getattr(self, obj: Any, attribute: str) -> Any:
        """`config.items` means the key, where there is one."""
        if isinstance(obj, dict) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)


class Tracer(NodeTransformer):
    """Makes a template report the lines that it writes, and the templates that are parts of it."""

    def __init__(self) -> None:
        self._buffered = False

    def visit_Output(self, node: nodes.Output) -> nodes.Output:
        marked: list[nodes.Expr] = []
        for child in node.nodes:
            if isinstance(child, nodes.TemplateData) and "\n" in child.data and not self._buffered:
                place = nodes.Const((child.lineno, child.data.count("\n")), lineno=child.lineno)
                marked.append(_through(MARK_FILTER, place))
            marked.append(child)
        node.nodes = marked
        return node

    def _visit_part(self, node: nodes.Include | nodes.Extends) -> nodes.Node:
        node.template = _through(PART_FILTER, node.template)
        return node

    def _visit_buffered(self, node: nodes.Node) -> nodes.Node:
        """Its text reaches the output later, if at all."""
        before, self._buffered = self._buffered, True
        self.generic_visit(node)
        self._buffered = before
        return node

    visit_Include = visit_Extends = _visit_part
    visit_Macro = visit_CallBlock = visit_FilterBlock = visit_AssignBlock = _visit_buffered


def _through(name: str, node: nodes.Expr) -> nodes.Expr:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def _printable(value: Any) -> Any:
    if isinstance(value, Iterator | ItemsView | KeysView | ValuesView | range | tuple):
        return list(value)
    if callable(value) and not hasattr(value, "_fail_with_undefined_error"):
        raise TypeError("a function cannot be printed; add () or, for a key, check its name")
    return "" if value is None else value


def _listed(function: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(function)(lambda *args, **options: list(function(*args, **options)))

"""A `Selection`: live objects chosen by name, by label or all at once, and a state for them."""

import re
from dataclasses import dataclass
from typing import Any

from reconciler.model.errors import ReconcilerError, suggest
from reconciler.model.objects import Key, Manifest, Obj
from reconciler.model.options import State
from reconciler.render.shape import is_instruction

_STATES = (State.ABSENT, State.STOPPED, State.EXISTS)
_NAMESPACE = re.compile(r"[a-z0-9-]*")
_FIELDS: dict[str, type | tuple[type, ...]] = {
    "state": str,
    "resource": str,
    "name": str,
    "selector": (str, dict),
    "all": bool,
    "namespace": str,
    "allNamespaces": bool,
}


@dataclass(frozen=True, slots=True)
class Selection:
    """With neither a name nor a selector it means every object, which must be asked for."""

    state: State
    resource: str
    name: str = ""
    selector: str = ""
    namespace: str = ""
    all_namespaces: bool = False


def is_selection(body: Obj) -> bool:
    return is_instruction(body, "Selection")


def parse_selection(manifest: Manifest) -> Selection:
    try:
        return _parse(manifest.body.get("spec"), Key.of(manifest.body).namespace)
    except ValueError as error:
        raise ReconcilerError(str(error), manifest.origin, Key.of(manifest.body)) from None


def _parse(spec: Any, own_namespace: str) -> Selection:
    if not isinstance(spec, dict) or not spec.get("state") or not spec.get("resource"):
        raise ValueError("spec needs a state and a resource")
    for name, value in spec.items():
        if name not in _FIELDS:
            raise ValueError(f"unknown field spec.{name}. {suggest(name, list(_FIELDS))}")
        if value is not None and not isinstance(value, _FIELDS[name]):
            raise ValueError(f"spec.{name} cannot be {value!r}")
    if spec["state"].lower() not in _STATES:
        raise ValueError(f"spec.state must be one of {', '.join(_STATES)}")
    selector = _selector_text(spec.get("selector") or "")
    if sum(map(bool, (spec.get("name"), selector, spec.get("all")))) != 1:
        raise ValueError("spec needs exactly one of a name, a selector with a label, or all: true")
    if spec.get("namespace") and spec.get("allNamespaces"):
        raise ValueError("spec has both namespace and allNamespaces")
    namespace = spec.get("namespace") or own_namespace
    if not _NAMESPACE.fullmatch(namespace):
        raise ValueError(f"{namespace!r} is not the name of a namespace")
    return Selection(
        State(spec["state"].lower()),
        spec["resource"],
        spec.get("name") or "",
        selector,
        namespace,
        bool(spec.get("allNamespaces")),
    )


def trimmed_selector(text: str) -> str:
    """Empty for any text that the server would read as "everything"."""
    return text.strip(" \t\r\n,\0")


def _selector_text(selector: str | Obj) -> str:
    if isinstance(selector, str):
        return trimmed_selector(selector)
    labels = selector["matchLabels"] or {} if selector.keys() == {"matchLabels"} else selector
    if not isinstance(labels, dict) or not all(isinstance(v, str) for v in labels.values()):
        raise ValueError("spec.selector must be text such as 'app=web', or labels with text values")
    if any(character in name + value for name, value in labels.items() for character in ",=!( "):
        raise ValueError("spec.selector holds a character that no label can have")
    return ",".join(f"{name}={value}" for name, value in labels.items())

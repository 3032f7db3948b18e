"""Post-build substitution. As in Flux, it works on each object's YAML text, so types can change."""

import fnmatch
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from reconciler.expand.fields import located, unsupported
from reconciler.expand.flux.marks import says
from reconciler.formats.yaml_reader import read_value
from reconciler.formats.yaml_writer import dump
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, leaves
from reconciler.model.objects import Key, Manifest
from reconciler.render.secret_fields import with_secret_paths

NAME = re.compile(r"[_A-Za-z][_A-Za-z0-9]*")
_START = re.compile(r"\$\$|\$\{")
_BRACES = re.compile(r"\$\{|\}")
_PARTS = re.compile(r"(#?)(\w+)(:[-=]|=|:|//|/#|/%|/|##|#|%%|%|\^\^|\^|,,|,|)(.*)", re.DOTALL)
_MAX_NESTING = 16
_CASES: dict[str, Callable[[str], str]] = {
    "^^": str.upper,
    ",,": str.lower,
    "^": lambda text: text[:1].upper() + text[1:],
    ",": lambda text: text[:1].lower() + text[1:],
}


def substituted(
    manifest: Manifest, variables: Mapping[str, str], secret: Collection[str]
) -> Manifest:
    """`secret` names the variables whose values must not be shown."""
    body = manifest.body
    text = dump(body)
    if "$" not in text or says(body, "substitute", "disabled"):
        return manifest
    with located(manifest.origin, Key.of(body)):
        text = expand(text, variables)
    try:
        result = read_value(text, manifest.origin.file)
    except ReconcilerError:
        result = None  # The parser's message may quote a value.
    if not isinstance(result, dict):
        message = "is not valid YAML once its variables are substituted"
        raise ReconcilerError(message, manifest.origin, Key.of(body), "Quote the values.")
    paths = [
        # A substituted key changes the path, so the deepest part that still exists is hidden.
        next(path[:end] for end in range(len(path), -1, -1) if dig(result, *path[:end]) is not None)
        for path, leaf in leaves(body)
        if any(name in secret for name in re.findall(r"\$\{#?(\w+)", f"{path}{leaf}"))
    ]
    return with_secret_paths(replace(manifest, body=result), paths)


def expand(text: str, variables: Mapping[str, str], depth: int = 0) -> str:
    if depth > _MAX_NESTING:
        raise ReconcilerError(f"variables nest more than {_MAX_NESTING} deep")
    parts, position = [], 0
    while start := _START.search(text, position):
        parts.append(text[position : start.start()])
        if start[0] == "$$":
            parts.append("$")
            position = start.end()
        else:
            end = _closing(text, start.end())
            parts.append(_value(text[start.end() : end], variables, depth))
            position = end + 1
    return "".join(parts) + text[position:]


def _closing(text: str, position: int) -> int:
    open_braces = 1
    for brace in _BRACES.finditer(text, position):
        open_braces += -1 if brace[0] == "}" else 1
        if not open_braces:
            return brace.start()
    raise ReconcilerError("a ${ is never closed", remedy="Write $${ to keep it as it is.")


def _value(expression: str, variables: Mapping[str, str], depth: int) -> str:
    parts = _PARTS.fullmatch(expression)
    if not parts or (parts[4] and not parts[3]):
        raise ReconcilerError("a ${...} is no variable", remedy="Write $${ to keep it as it is.")
    length, name, operator, rest = parts.groups()
    if operator in (":=", ":-", "="):
        return variables.get(name) or expand(rest, variables, depth + 1)
    if name not in variables:
        remedy = (
            f"Define it in postBuild, give a default with ${{{name}:=}}, or write $${{{name}}}."
        )
        raise ReconcilerError(f"the variable {name} is not defined", remedy=remedy)
    value = variables[name]
    if length or not operator:
        return str(len(value)) if length else value
    return _operated(value, operator, expand(rest, variables, depth + 1))


def _operated(value: str, operator: str, argument: str) -> str:
    if operator in _CASES:
        return _CASES[operator](value)
    if operator == ":":
        if not (numbers := re.fullmatch(r" ?(-?\d{1,9})(?::(\d{1,9}))?", argument)):
            raise unsupported("a ${name:...} that is neither a default nor a position")
        return value[int(numbers[1]) :][: int(numbers[2]) if numbers[2] else None]
    if operator[0] == "/":
        old, new, *_ = [
            p.replace("\\/", "/") for p in (*re.split(r"(?<!\\)/", argument, maxsplit=1), "")
        ]
        if operator == "/#":
            return new + value.removeprefix(old) if value.startswith(old) else value
        if operator == "/%":
            return value.removesuffix(old) + new if value.endswith(old) else value
        return value.replace(old, new, -1 if operator == "//" else 1)
    return _trimmed(value, operator, argument)


def _trimmed(value: str, operator: str, pattern: str) -> str:
    sizes = range(len(value) + 1)
    for size in reversed(sizes) if len(operator) == 2 else sizes:
        cut = size if operator[0] == "#" else len(value) - size
        gone, kept = (value[:cut], value[cut:])[:: 1 if operator[0] == "#" else -1]
        if fnmatch.fnmatchcase(gone, pattern):
            return kept
    return value

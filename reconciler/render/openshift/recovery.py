"""Reads generated values back out of live objects, so that adopting them rotates nothing.

The Template's objects come in with a marker in place of each unknown value. Each text with a
marker is compared with the text at the same place in the live object.
"""

import base64
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from reconciler.model.fields import dig, format_path, leaves
from reconciler.model.objects import SECRET, FieldPath, Key, Obj
from reconciler.model.options import APP_LABEL
from reconciler.render.openshift.expression import Expression

_MARKER = re.compile("\0(\\w+)\0")


def marker(name: str) -> str:
    return f"\0{name}\0"


def has_marker(text: str) -> bool:
    return "\0" in text


@dataclass
class Evidence:
    """What the live objects say about one parameter. Places are for messages."""

    places_by_value: dict[str, str] = field(default_factory=dict, repr=False)
    # Places that hold something, though not in the Template's shape; and who wrote them last.
    unreadable: dict[str, str | None] = field(default_factory=dict)


def marked_fields(body: Obj, unknown: Mapping[str, Expression]) -> list[tuple[FieldPath, str]]:
    return [(p, v) for p, v in leaves(body) if isinstance(v, str) and names_in(v, unknown)]


def gather(
    pairs: Iterable[tuple[Obj, Obj]], unknown: Mapping[str, Expression]
) -> dict[str, Evidence]:
    """Each pair is an object with markers, and a live one that it will replace."""
    evidence = {name: Evidence() for name in unknown}
    for body, live in pairs:
        for path, text in marked_fields(body, unknown):
            held = _held(body, live, path)
            found = _extract(text, held, unknown)
            place = f"{Key.of(live)} ({format_path(path)})"
            for name in names_in(text, unknown) if held else ():
                if name in found:
                    evidence[name].places_by_value.setdefault(found[name], place)
                else:
                    evidence[name].unreadable[place] = dig(live, "metadata", "labels", APP_LABEL)
    return evidence


def secret_text(secret: Obj | None, key: str) -> str | None:
    """One value of a live Secret."""
    data = dig(secret, "data", key)
    return base64.b64decode(data).decode(errors="replace") if data else None


def names_in(text: str, unknown: Mapping[str, Expression]) -> set[str]:
    names = set(_MARKER.findall(text))
    return names if names <= unknown.keys() else set()


def pattern_of(text: str, unknown: Mapping[str, Expression]) -> re.Pattern[str]:
    """Matches whatever a draw could make of a text with markers."""
    shape = {name: expression.regex() for name, expression in unknown.items()}
    return re.compile(_pattern(_MARKER.split(text), shape))


def _held(body: Obj, live: Obj, path: FieldPath) -> list[str | None]:
    """The live texts that may stand for a field. None is a variable that is set indirectly."""
    if Key.of(body).group_kind == SECRET and path[0] == "stringData":
        return [text] if (text := secret_text(live, str(path[-1]))) else []
    return list(_counterparts(body, live, path))


def _counterparts(wanted: Any, live: Any, path: FieldPath) -> Iterator[str | None]:
    if not path:
        if isinstance(live, str | int) and live != "":
            yield str(live)
    elif isinstance(step := path[0], str):
        if path == ("value",) and dig(live, "valueFrom"):
            yield None
        yield from _counterparts(wanted[step], dig(live, step), path[1:])
    elif isinstance(live, list):
        for item in _items_like(wanted, step, live, is_variable=path[1:] == ("value",)):
            yield from _counterparts(wanted[step], item, path[1:])


def _items_like(wanted: list[Any], index: int, live: list[Any], is_variable: bool) -> list[Any]:
    """Live lists may be in another order, so a position counts only where its neighbours agree."""
    if name := dig(wanted, index, "name"):
        same = [item for item in live if dig(item, "name") == name]
        return same if same or is_variable else live  # A container may have been renamed.
    if not isinstance(wanted[index], str):
        return live
    if index and live.count(before := wanted[index - 1]) == 1:
        return live[live.index(before) + 1 :][:1] + _others(wanted, index, live)
    return [item for item in live if item not in wanted]


def _others(wanted: list[Any], index: int, live: list[Any]) -> list[Any]:
    """Arguments such as --password=X, which say what they are wherever they stand."""
    prefix = wanted[index].partition("\0")[0]
    return [item for item in live if prefix and str(item).startswith(prefix)]


def _extract(
    text: str, held: list[str | None], unknown: Mapping[str, Expression]
) -> dict[str, str]:
    """Tries the whole text, then each line of it: the rest of a config file may have changed."""
    texts = [candidate for candidate in held if candidate is not None]
    if found := _only_match(text, texts, unknown):
        return found
    lines = [line.strip() for candidate in texts for line in candidate.splitlines()]
    for line in text.splitlines():
        if names_in(line, unknown):
            found |= _only_match(line.strip(), lines, unknown)
    return found


def _only_match(text: str, held: list[str], unknown: Mapping[str, Expression]) -> dict[str, str]:
    """The values that turn `text` into a live text, if there is just one such set."""
    parts = _MARKER.split(text)
    names = parts[1::2]
    shapes = [{name: unknown[name].regex() for name in names}]
    if len(set(names)) == 1:
        shapes.append({names[0]: ".+"})  # A person may have chosen the value.
    for shape in shapes:
        pattern = re.compile(_pattern(parts, shape), re.DOTALL)
        results = {match.groups() for live in held if (match := pattern.fullmatch(live))}
        if len(results) == 1:
            return dict(zip(shape, results.pop(), strict=True))
    return {}


def _pattern(parts: list[str], shape: dict[str, str]) -> str:
    pattern, seen = re.escape(parts[0]), set()
    for name, literal in zip(parts[1::2], parts[2::2], strict=True):
        pattern += f"(?P=_{name})" if name in seen else f"(?P<_{name}>{shape[name]})"
        pattern += re.escape(literal)
        seen.add(name)
    return pattern

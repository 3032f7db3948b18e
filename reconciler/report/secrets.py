"""The one place that hides secrets. Every result passes through it before anyone sees it.

Fields are hidden by where they are: a Secret's data, and the paths that the renderer or the record
name. Free text is searched for the values themselves, since servers and webhooks quote them.
"""

import base64
import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any
from urllib.parse import quote_plus

from reconciler.model.errors import Problem
from reconciler.model.fields import leaves
from reconciler.model.objects import HIDDEN, FieldPath, Key, Manifest, Obj
from reconciler.model.results import Edited, FieldChange
from reconciler.plan.diff import any_item, item_steps
from reconciler.plan.managers import LAST_APPLIED

# All else in a Secret is hidden, since a misspelt or misplaced `data` is as secret as the real one.
_ENVELOPE = ("apiVersion", "kind", "metadata", "type", "immutable")
_CONTENT = "*content"
# Annotations in which tools keep a copy of the whole object, or of a token.
_COPIES: tuple[FieldPath, ...] = tuple(
    ("metadata", "annotations", name)
    for name in (
        LAST_APPLIED,
        "kapp.k14s.io/original",
        "objectset.rio.cattle.io/applied",
        "openshift.io/token-secret.value",
    )
)
_QUOTED_BY_SERVER = re.compile(
    r'((?:Invalid|Unsupported|Duplicate) value: |Value:)("(?:\\.|[^"\\])*"|\S*[{\[].*[}\]]|[^:}]*)',
    re.DOTALL,
)
# A shorter value is hidden only as a whole word, and not in other objects' messages.
_DISTINCTIVE = 8
_ESCAPED_BY_GO = {ord(char): f"\\u{ord(char):04x}" for char in "<>&"}


def _is_secret(key: Key) -> bool:
    """Also with a mistyped kind or version, which `render` cannot know to refuse."""
    return key.kind.lower() in ("secret", "secrets") and "." not in key.group


def _patterns(key: Key, paths: Iterable[FieldPath]) -> tuple[FieldPath, ...]:
    return (*paths, *_COPIES, *([(_CONTENT, "*")] if _is_secret(key) else ()))


def _covered(value: Any, patterns: list[FieldPath]) -> bool:
    """A scalar may stand where a pattern expects a mapping or list."""
    return () in patterns or (("*",) in patterns and not isinstance(value, dict | list | None))


def _below(patterns: Iterable[FieldPath], step: str | int) -> list[FieldPath]:
    """What is left of each pattern one step down. A list may have gained or lost its names."""
    return [
        pattern[1:]
        for pattern in patterns
        if not pattern
        or pattern[0] in ("*", step)
        or (pattern[0] == _CONTENT and step not in _ENVELOPE)
        or (isinstance(step, int) and str(pattern[0]).startswith("name="))
    ]


def _children(value: Any) -> Iterable[tuple[str | int, Any]]:
    if isinstance(value, dict):
        return value.items()
    if isinstance(value, list):
        return zip(item_steps(value) or range(len(value)), value, strict=True)
    return ()


def _masked(value: Any, patterns: list[FieldPath]) -> Any:
    if _covered(value, patterns):
        return HIDDEN
    if not patterns or not isinstance(value, dict | list):
        return value
    children = {step: _masked(child, _below(patterns, step)) for step, child in _children(value)}
    return children if isinstance(value, dict) else list(children.values())


def _values_at(value: Any, patterns: list[FieldPath]) -> Iterator[str]:
    if _covered(value, patterns):
        yield from (str(leaf) for _, leaf in leaves(value) if leaf is not None)
    elif patterns:
        for step, child in _children(value):
            yield from _values_at(child, _below(patterns, step))


def _spellings(value: str) -> set[str]:
    """A value as it may be quoted: plain, encoded, decoded, escaped, or line by line."""
    texts = {value}
    with contextlib.suppress(ValueError):
        texts.add(base64.b64decode(value, validate=True).decode())
    texts |= {line.strip() for text in texts for line in text.splitlines() if len(line) > 12}
    texts |= {text.strip() for text in texts}
    escaped = {
        json.dumps(text, ensure_ascii=ascii)[1:-1] for text in texts for ascii in (True, False)
    }
    escaped |= {text.translate(_ESCAPED_BY_GO) for text in escaped}
    escaped |= {quote_plus(text, errors="replace") for text in texts}
    encoded = {base64.b64encode(text.encode(errors="replace")).decode() for text in texts}
    return {text for text in texts | escaped | encoded if len(text) > 1}


def _scrub(text: str, values: Iterable[str]) -> str:
    for value in sorted((value for value in values if value in text), key=len, reverse=True):
        if len(value) >= _DISTINCTIVE:
            text = text.replace(value, HIDDEN)
        else:
            text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", HIDDEN, text)
    return text


class Concealer:
    """Told of every object that a pass touches; looks inside only when it has text to clean."""

    def __init__(self, rendered_secrets: Iterable[str] = ()) -> None:
        spellings = (spelling for value in rendered_secrets for spelling in _spellings(value))
        self._rendered = {spelling for spelling in spellings if len(spelling) >= 4}
        self._objects: dict[Key, list[Obj]] = {}
        self._paths: dict[Key, list[FieldPath]] = {}
        self._distinctive: set[str] = set()
        # Learnt, and not yet searched for values.
        self._unread: set[Key] = set()

    def learn(self, key: Key, obj: Obj, paths: Iterable[FieldPath] = ()) -> None:
        self._objects.setdefault(key, []).append(obj)
        self._paths.setdefault(key, []).extend(paths)
        self._unread.add(key)

    def _is_sensitive(self, key: Key) -> bool:
        return _is_secret(key) or bool(self._paths.get(key))

    def _own(self, key: Key) -> set[str]:
        if not self._is_sensitive(key):
            return set()
        patterns = list(_patterns(key, self._paths.get(key, ())))
        values = (
            value for obj in self._objects.get(key, ()) for value in _values_at(obj, patterns)
        )
        return {spelling for value in values for spelling in _spellings(value)}

    def rendered(self, text: str) -> str:
        """Without decrypted, generated and looked-up values."""
        return _scrub(text, self._rendered)

    def text(self, text: str, about: Key | None = None) -> str:
        if not text:
            return text
        while self._unread:
            known = self._own(self._unread.pop())
            self._distinctive |= {value for value in known if len(value) >= _DISTINCTIVE}
        if about and self._is_sensitive(about):
            text = _QUOTED_BY_SERVER.sub(rf"\1{HIDDEN}", text)
        return _scrub(
            text, [*self._rendered, *self._distinctive, *(self._own(about) if about else ())]
        )

    def problem(self, problem: Problem) -> Problem:
        message = self.text(problem.message, problem.key)
        return replace(problem, message=message, remedy=self.rendered(problem.remedy))

    def fields(
        self, key: Key, changes: Iterable[FieldChange], *, past_unknown: bool = False
    ) -> tuple[FieldChange, ...]:
        """With `past_unknown`, no record says which old values were secret, so none is shown."""
        own = [value for value in self._own(key) if len(value) >= _DISTINCTIVE]
        values = [*self._rendered, *own]
        shown = []
        for change in changes:
            patterns = list(_patterns(key, self._paths.get(key, ())))
            path = []
            for step in change.path:
                # In a wholly secret mapping, a key that goes may be a secret we no longer know.
                path.append(HIDDEN if () in patterns and change.how is Edited.REMOVED else step)
                patterns = _below(patterns, step)
            before, after = (
                _scrubbed(_masked(value, patterns), values)
                for value in (change.before, change.after)
            )
            shown.append(
                FieldChange(
                    tuple(_scrubbed(path, [*self._rendered])),
                    change.how,
                    None if change.how is Edited.ADDED else HIDDEN if past_unknown else before,
                    None if change.how is Edited.REMOVED else after,
                )
            )
        return tuple(shown)

    def manifest(self, manifest: Manifest) -> Obj:
        paths = [any_item(manifest.body, path) for path in manifest.secret_paths]
        masked: Obj = _masked(manifest.body, list(_patterns(Key.of(manifest.body), paths)))
        return masked


def _scrubbed(value: Any, secrets: list[str]) -> Any:
    if not secrets:
        return value
    if isinstance(value, dict):
        return {_scrub(name, secrets): _scrubbed(child, secrets) for name, child in value.items()}
    if isinstance(value, list):
        return [_scrubbed(child, secrets) for child in value]
    return _scrub(value, secrets) if isinstance(value, str) else value

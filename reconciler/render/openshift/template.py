"""One Template, checked, and the objects that it gives for a set of values."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, format_path, leaves, with_field, without_field
from reconciler.model.objects import FieldPath, Manifest, Obj
from reconciler.render.openshift import substitution
from reconciler.render.openshift.legacy import with_group

_NAMESPACE = ("metadata", "namespace")
_LABELS = ("metadata", "labels")


@dataclass(frozen=True)
class Parameter:
    path: FieldPath
    value: str = field(repr=False)
    required: bool
    generate: str
    expression: str


@dataclass(frozen=True)
class Template:
    source: Manifest
    name: str
    parameters: dict[str, Parameter]
    # By their paths in the source.
    objects: dict[FieldPath, Obj]
    labels: dict[str, str] | None

    @cached_property
    def used(self) -> set[str]:
        parts = [*self.objects.values(), self.labels] if self.objects else []
        return {name for _, name in substitution.references(parts)}

    @cached_property
    def used_in_names(self) -> set[str]:
        names = [identity(body) for body in self.objects.values()]
        return {name for _, name in substitution.references(names)}

    def body(self, place: FieldPath, values: Mapping[str, str]) -> Obj:
        """One processed object. Raises ValueError."""
        body = substitution.substitute(self.objects[place], values)
        if self.labels is not None and isinstance(own := dig(body, *_LABELS) or {}, dict):
            text = substitution.substitute_text
            added = {text(name, values): text(value, values) for name, value in self.labels.items()}
            body = with_field(body, _LABELS, own | added)
        return with_group(body)

    def manifest(
        self, place: FieldPath, values: Mapping[str, str], secret: Collection[str]
    ) -> Manifest:
        """One processed object, with marks on the fields that `secret` parameters fill."""
        body = self.body(place, values)
        volatile = {
            n for n, p in self.parameters.items() if covers(self.source.volatile_paths, p.path)
        }

        def marks(
            inherited: tuple[FieldPath, ...], names: Collection[str]
        ) -> tuple[FieldPath, ...]:
            written = self._written_paths(place, inherited, names)
            moved = (substitution.substitute_path(path, values) for path in written)
            found = (leaf for path in moved for leaf in leaves(dig(body, *path), path))
            return tuple(dict.fromkeys(path for path, value in found if value is not None))

        return replace(
            self.source,
            body=body,
            secret_paths=marks(self.source.secret_paths, secret),
            volatile_paths=marks(self.source.volatile_paths, volatile),
        )

    def _written_paths(
        self, place: FieldPath, marked: tuple[FieldPath, ...], names: Collection[str]
    ) -> Iterator[FieldPath]:
        parts = (((), place, self.objects[place]), (_LABELS, ("labels",), self.labels))
        for prefix, start, part in parts:
            for path in marked:
                if path[: len(start)] == start[: len(path)]:
                    yield (*prefix, *path[len(start) :])
            if names:
                found = substitution.references(part, prefix)
                yield from (path for path, name in found if name in names)


def covers(marked: tuple[FieldPath, ...], path: FieldPath) -> bool:
    return any(path[: len(mark)] == mark for mark in marked)


def identity(body: Obj) -> Obj:
    """All that it takes to remove an object."""
    metadata = {
        name: text for name in ("name", "namespace") if (text := dig(body, "metadata", name))
    }
    return {"apiVersion": body.get("apiVersion"), "kind": body.get("kind"), "metadata": metadata}


def parse_template(source: Manifest) -> Template:
    body = source.body
    name = dig(body, "metadata", "name") or ""
    try:
        if body.get("objects") is None:
            # A misspelt key would otherwise prune all that the Template made.
            raise ValueError("has no objects. Write `objects: []` for none.")
        labels = _typed(body, ("labels",), dict)
        for label in labels or ():
            _typed(body, ("labels", label), str)
        texts = labels and {label: text or "" for label, text in labels.items()}
        return Template(source, name, _parameters(body), dict(_objects(body, ("objects",))), texts)
    except ValueError as error:
        raise ReconcilerError(f"Template {name}".strip() + f": {error}", source.origin) from None


_EXPECTED = {
    str: "text. Put the value in quotes.",
    bool: "true or false",
    list: "a list",
    dict: "a mapping",
}


def _typed(body: Obj, path: FieldPath, kind: type) -> Any:
    value = dig(body, *path)
    if value is not None and not isinstance(value, kind):
        raise ValueError(f"{format_path(path)} must be {_EXPECTED[kind]}")
    return value


def _parameters(body: Obj) -> dict[str, Parameter]:
    found = {}
    for index in range(len(_typed(body, ("parameters",), list) or ())):
        path = ("parameters", index)
        name, value, generate, expression = (
            _typed(body, (*path, key), str) or "" for key in ("name", "value", "generate", "from")
        )
        if not name:
            raise ValueError(f"{format_path(path)} has no name")
        required = bool(_typed(body, (*path, "required"), bool))
        found[name] = Parameter((*path, "value"), value, required, generate, expression)
    return found


def _objects(body: Obj, path: FieldPath) -> Iterator[tuple[FieldPath, Obj]]:
    for index in range(len(_typed(body, path, list) or ())):
        item = _typed(body, (*path, index), dict)
        if item is None:
            continue
        if item.get("kind") == "List":
            yield from _objects(body, (*path, index, "items"))
        elif substitution.REFERENCE.search(str(dig(item, *_NAMESPACE))):
            yield (*path, index), item
        else:
            yield (*path, index), without_field(item, _NAMESPACE)

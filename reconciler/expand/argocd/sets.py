"""An ApplicationSet as a child app that has no objects, and defines the Applications."""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reconciler.expand import kinds
from reconciler.expand.argocd.marks import FINALIZER
from reconciler.expand.argocd.repositories import place_of
from reconciler.expand.argocd.templating import filled, flattened, normalized
from reconciler.expand.fields import (
    ANY,
    TEXTS,
    UNSUPPORTED,
    located,
    required,
    same,
    spec_of,
    unsupported,
)
from reconciler.expand.globs import glob_matches
from reconciler.expand.pool import Scope
from reconciler.expand.recipe import Draft, Opener
from reconciler.formats.yaml_reader import read_value
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, without_field
from reconciler.model.objects import Key, Manifest, Obj, Origin
from reconciler.render import checkout
from reconciler.render.helm.values import merge
from reconciler.render.interface import Rendered, Request
from reconciler.settings.schema import App

MAX_ROWS = 2000
_PATHS = [{"path": str, "exclude": bool}]
_SIMPLE = {
    "list": {"elements": [dict], "elementsYaml": str, "template": UNSUPPORTED},
    "git": {
        **same(str, "repoURL revision pathParamPrefix"),
        **same(_PATHS, "directories files"),
        "values": TEXTS,
        "requeueAfterSeconds": ANY,
        "template": UNSUPPORTED,
    },
    "selector": {
        "matchLabels": TEXTS,
        "matchExpressions": [
            {"key": str, "operator": ("In", "NotIn", "Exists", "DoesNotExist"), "values": [str]}
        ],
    },
}
_MATRIX = {"matrix": {"generators": [_SIMPLE], "template": UNSUPPORTED}}
_SPEC = {
    **same(bool, "goTemplate applyNestedSelectors"),
    **same(ANY, "goTemplateOptions preservedFields"),
    "ignoreApplicationDifferences": UNSUPPORTED,
    "generators": [{**_SIMPLE, "matrix": {**_MATRIX["matrix"], "generators": [_SIMPLE | _MATRIX]}}],
    "template": {"metadata": dict, "spec": dict},
    "templatePatch": str,
    "strategy": {"type": ("AllAtOnce",)},
    "syncPolicy": {"preserveResourcesOnDeletion": bool, "applicationsSync": ("sync",)},
}


def translate(scope: Scope) -> Draft:
    spec = spec_of(scope.definition.manifest.body, _SPEC)
    required(spec, "template", "metadata", "name")
    places = {}
    for git in _git_generators(required(spec, "generators")):
        url, revision = git["repoURL"], git.get("revision", "")
        scope.check_source(url)
        places[url, revision] = place_of(url, revision, scope)
    recipe = Generation(spec, scope.key, scope.origin, places)
    return Draft(next(iter(places.values()), App()), recipe, awaits_children=True)


def _git_generators(generators: list[Obj]) -> Iterator[Obj]:
    for generator in generators:
        if (git := generator.get("git")) is not None:
            if "{{" in required(git, "repoURL", within="git") + git.get("revision", ""):
                raise unsupported("a parameter in a Git generator's repoURL or revision")
            yield git
        yield from _git_generators(dig(generator, "matrix", "generators") or [])


@dataclass(frozen=True)
class Generation:
    spec: Obj = field(repr=False)
    key: Key
    origin: Origin
    places: dict[tuple[str, str], App]

    @property
    def _go(self) -> bool:
        return bool(self.spec.get("goTemplate"))

    def make(self, request: Request, files_of: Opener) -> Rendered:
        with located(self.origin, self.key):
            rows = [row for each in self.spec["generators"] for row in self._rows(each, files_of)]
            tree = [self.spec["template"], self.spec.get("templatePatch", "")]
            made = [self._application(*pair) for pair in filled(tree, _few(rows), go=self._go)]
        return Rendered(tuple(made))

    def _application(self, template: Obj, patch: str) -> Manifest:
        body = merge(template, read_value(patch, "spec.templatePatch") or {})
        if not all(isinstance(dig(body, part), dict) for part in ("metadata", "spec")):
            raise ReconcilerError("the template, once patched, needs a metadata and a spec")
        if "{{" in str(body["metadata"].get("name")):
            raise ReconcilerError("no generator gives the parameters in the template's name")
        group, kind = kinds.APPLICATION
        # A patch cannot move an Application to another project.
        spec = merge(body["spec"], {"project": dig(template, "spec", "project")})
        metadata = {**body["metadata"], "namespace": self.key.namespace}
        preserved = dig(self.spec, "syncPolicy", "preserveResourcesOnDeletion")
        if not (preserved or metadata.get("finalizers")):
            metadata["finalizers"] = [FINALIZER]
        head = {"apiVersion": f"{group}/v1alpha1", "kind": kind}
        return Manifest({**head, "metadata": metadata, "spec": spec}, self.origin)

    def _rows(self, generator: Obj, files_of: Opener) -> list[Obj]:
        if len(generator.keys() - {"selector"}) != 1:
            raise ReconcilerError("each generator is exactly one of list, git and matrix")
        if "matrix" in generator:
            rows = self._matrix(generator["matrix"].get("generators", []), files_of)
        elif "git" in generator:
            rows = self._git(generator["git"], files_of)
        else:
            more = read_value(generator["list"].get("elementsYaml", ""), "elementsYaml")
            rows = [*generator["list"].get("elements", ()), *_mappings(more or [], "elementsYaml")]
        return [row for row in rows if _selected(flattened(row), generator.get("selector", {}))]

    def _matrix(self, pair: list[Obj], files_of: Opener) -> list[Obj]:
        """The second generator may use the first one's parameters."""
        if len(pair) != 2:
            raise ReconcilerError("a matrix combines exactly two generators")
        firsts = self._rows(pair[0], files_of)
        # A Git generator's `values` use its own parameters, and are filled later.
        values = dig(pair[1], "git", "values")
        second = without_field(pair[1], ("git", "values"))
        rows: list[Obj] = []
        for first, generator in zip(firsts, filled(second, firsts, go=self._go), strict=True):
            generator = merge(generator, {"git": {"values": values}} if values else {})
            rows += [merge(row, first) for row in self._rows(generator, files_of)]
            _few(rows)
        return rows

    def _git(self, git: Obj, files_of: Opener) -> list[Obj]:
        root = files_of(self.places[git["repoURL"], git.get("revision", "")])
        folders, files = _listing(root)
        prefix = git.get("pathParamPrefix")
        rows = [self._path_row(name, "", prefix) for name in _chosen(folders, git, "directories")]
        for name in _chosen(files, git, "files"):
            content = read_value(checkout.read(root, root / name), name) or {}
            at = self._path_row(posixpath.dirname(name) or ".", posixpath.basename(name), prefix)
            entries = _mappings(content if isinstance(content, list) else [content], name)
            rows += [entry | at for entry in entries]
        values = filled(git.get("values", {}), _few(rows), go=self._go)
        return [
            row | {"values": own} if own else row for row, own in zip(rows, values, strict=True)
        ]

    def _path_row(self, folder: str, file: str, prefix: str | None) -> Obj:
        names = {"basename": posixpath.basename(folder), **({"filename": file} if file else {})}
        names |= {f"{field}Normalized": normalized(name) for field, name in names.items()}
        segments = folder.split("/")
        row: Obj = {"path": {"path": folder, "segments": segments, **names}}
        if not self._go:
            row = {"path": folder, **{f"path.{field}": name for field, name in names.items()}}
            row |= {f"path[{index}]": segment for index, segment in enumerate(segments)}
        return {prefix: row} if prefix else row


def _few(rows: list[Obj]) -> list[Obj]:
    if len(rows) > MAX_ROWS:
        raise ReconcilerError(f"its generators give more than {MAX_ROWS:,} Applications")
    return rows


def _mappings(values: Any, name: str) -> list[Obj]:
    if not isinstance(values, list) or not all(isinstance(value, dict) for value in values):
        raise ReconcilerError(f"{name} must hold mappings of parameters")
    return values


def _listing(root: Path) -> tuple[list[str], list[str]]:
    """The repo's folders, but for hidden ones, and its files."""
    folders, files = [], []
    for current, subfolders, names in os.walk(root):
        subfolders[:] = sorted(set(subfolders) - {".git"})
        folder = Path(current).relative_to(root)
        if folder.parts and not any(part.startswith(".") for part in folder.parts):
            folders.append(folder.as_posix())
        files += [(folder / name).as_posix() for name in sorted(names)]
    return folders, files


def _chosen(names: list[str], git: Obj, field: str) -> list[str]:
    """An exclusion wins wherever it stands. For files, a star also matches a slash."""

    def named(name: str, exclude: bool) -> bool:
        return any(
            glob_matches(rule.get("path", ""), name, across_folders=field == "files")
            for rule in git.get(field, ())
            if rule.get("exclude", False) == exclude
        )

    return [name for name in names if named(name, False) and not named(name, True)]


def _selected(row: dict[str, str], selector: Obj) -> bool:
    for rule in selector.get("matchExpressions", ()):
        key, operator = rule.get("key"), rule.get("operator", "In")
        hit = row.get(key) in rule.get("values", ()) if operator.endswith("In") else key in row
        if hit != (operator in ("In", "Exists")):
            return False
    return bool(selector.get("matchLabels", {}).items() <= row.items())

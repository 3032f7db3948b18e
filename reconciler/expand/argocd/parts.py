"""One source of an Application: a folder of manifests, a kustomization or a chart."""

import os
import posixpath
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from reconciler.expand.charts import (
    ChartSource,
    Hidden,
    hidden,
    installed,
    is_packaged_crd,
    set_value,
    typed,
)
from reconciler.expand.fields import ANY, PATCH, TEXTS, UNSUPPORTED, required, same, unsupported
from reconciler.expand.globs import glob_matches
from reconciler.expand.marking import each_object, left_alone
from reconciler.expand.overlay import edited, existing, folder_in
from reconciler.expand.recipe import Opener
from reconciler.formats.text import decode
from reconciler.formats.yaml_reader import read_documents, read_value
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Obj, Origin
from reconciler.render import checkout
from reconciler.render.encrypted.ciphertext import may_be_encrypted
from reconciler.render.encrypted.documents import read_encrypted
from reconciler.render.files import render_text
from reconciler.render.helm.charts import Chart
from reconciler.render.helm.hooks import named_hook
from reconciler.render.helm.values import merge
from reconciler.render.interface import Rendered, Request, combine
from reconciler.render.kustomize.build import render_given
from reconciler.render.kustomize.inputs import read_kustomization
from reconciler.render.kustomize.renderer import kustomizations_in
from reconciler.render.plain import manifests_of
from reconciler.render.problems import Problems
from reconciler.settings.schema import App

_PINNED = same(UNSUPPORTED, "kubeVersion apiVersions")
SOURCE = {
    **same(str, "repoURL targetRevision path chart ref name"),
    "plugin": UNSUPPORTED,
    "directory": {"recurse": bool, **same(str, "include exclude"), "jsonnet": UNSUPPORTED},
    "helm": {
        **_PINNED,
        **same(str, "releaseName values namespace"),
        **same(bool, "ignoreMissingValueFiles skipCrds skipTests passCredentials"),
        "skipSchemaValidation": UNSUPPORTED,
        "version": ("v3",),
        "valueFiles": [str],
        "valuesObject": dict,
        "parameters": [{**same(str, "name value"), "forceString": bool}],
        "fileParameters": [same(str, "name path")],
    },
    "kustomize": {
        **_PINNED,
        **same(str, "namePrefix nameSuffix namespace"),
        **same(TEXTS, "commonLabels commonAnnotations"),
        **same(bool, "labelWithoutSelector labelIncludeTemplates ignoreMissingComponents"),
        **same(bool, "forceCommonLabels forceCommonAnnotations"),
        **same(UNSUPPORTED, "version commonAnnotationsEnvsubst"),
        **same([str], "images components"),
        "replicas": [{"name": str, "count": ANY}],
        "patches": [PATCH],
    },
}
_IMAGE = re.compile(r"(?:(?P<old>[^=]+)=)?(?P<name>.+?)(?::(?P<tag>[^:/@]+))?(?:@(?P<digest>.+))?")


@dataclass(frozen=True)
class Part:
    spec: Obj = field(repr=False)
    source: ChartSource
    # The Application's name and file.
    name: str
    file: str
    # The other sources, by their `ref`.
    references: dict[str, App]
    # `valuesObject` or `values`, with its secrets known.
    inline_values: Any = field(repr=False)

    def make(self, request: Request, files_of: Opener) -> Rendered:
        tool = self._tool()
        if self.source.remote:
            if tool not in ("", "helm"):
                raise ReconcilerError(f"a chart takes no {tool} settings", Origin(self.file))
            return self._chart(request, files_of)
        request = replace(request, root=files_of(self.source.place))
        folder = folder_in(request.root, self.source.path, Origin(self.file))
        for name in (".argocd-source.yaml", f".argocd-source-{self.name}.yaml"):
            if (folder / name).exists():
                raise unsupported(f"the file {checkout.name_of(request.root, folder / name)}")
        if tool in ("", "helm") and (folder / "Chart.yaml").is_file():
            return self._chart(request, files_of)
        if tool == "helm":
            raise ReconcilerError(f"there is no chart at {self.source.path}", Origin(self.file))
        if tool == "kustomize" or (not tool and kustomizations_in(folder)):
            return self._kustomization(folder, request)
        return _directory(folder, self.spec.get("directory", {}), request)

    def _tool(self) -> str:
        """The one that has settings. As in Argo CD, those that are empty or false do not count."""
        tools = [
            t for t in ("helm", "kustomize", "directory") if any(self.spec.get(t, {}).values())
        ]
        if len(tools) > 1:
            message = f"a source has settings for both {tools[0]} and {tools[1]}"
            raise ReconcilerError(message, Origin(self.file), remedy="Keep one of them.")
        return "".join(tools)

    def _kustomization(self, folder: Path, request: Request) -> Rendered:
        given = self.spec.get("kustomize", {})
        body, _, origin = read_kustomization(request.root, folder)
        plain = "namePrefix nameSuffix namespace commonAnnotations patches components"
        edits = {name: given.get(name) for name in plain.split()}
        if given.get("ignoreMissingComponents"):
            edits["components"] = existing(given.get("components", []), request.root, folder)
        if labels := given.get("commonLabels"):
            selectors = not given.get("labelWithoutSelector")
            templates = given.get("labelIncludeTemplates", False)
            edits["labels"] = [
                {"pairs": labels, "includeSelectors": selectors, "includeTemplates": templates}
            ]
        edits["images"] = [_image(text) for text in given.get("images", ())]
        edits["replicas"] = [
            {**entry, "count": typed(str(entry.get("count")))}
            for entry in given.get("replicas", ())
        ]
        return render_given(folder, edited(body, edits), Origin(origin.file), request)

    def _chart(self, request: Request, files_of: Opener) -> Rendered:
        given, chart = self.spec.get("helm", {}), self.source.load(request, files_of)
        values: Obj = {}
        for name in given.get("valueFiles", ()):
            if (data := self._file(name, chart, files_of)) is not None:
                for document in read_encrypted(decode(data, name), name, request.app):
                    values = merge(values, _mapping(document.value, name))
            elif not given.get("ignoreMissingValueFiles"):
                raise ReconcilerError(f"the values file {name} does not exist", Origin(self.file))
        values = merge(values, _inline(self.inline_values))
        for entry in given.get("parameters", ()):
            text = entry.get("value", "")
            value = text if entry.get("forceString") else typed(text)
            values = set_value(values, required(entry, "name", within="helm.parameters"), value)
        for entry in given.get("fileParameters", ()):
            name, path = (required(entry, f, within="fileParameters") for f in ("name", "path"))
            if (data := self._file(path, chart, files_of)) is None:
                raise ReconcilerError(f"the file {path} does not exist", Origin(self.file))
            values = set_value(values, name, decode(data, path))
        app = replace(request.app, namespace=given.get("namespace") or request.app.namespace)
        release = given.get("releaseName") or self.name
        rendered = installed(chart, release, values, replace(request, app=app))
        skip = given.get("skipCrds")
        return each_object(rendered, lambda m: left_alone(m) if skip and is_packaged_crd(m) else m)

    def _file(self, name: str, chart: Chart, files_of: Opener) -> bytes | None:
        """From `$ref/`, from the top of the repo with a leading slash, or else from the chart."""
        if "://" in name or "*" in name:
            raise unsupported("a URL or a pattern as a values file")
        place, start = self.source.place, "" if name.startswith("/") else self.source.path
        if name.startswith("$"):
            reference, _, name = name[1:].partition("/")
            if reference not in self.references:
                raise ReconcilerError(f"no source has the ref {reference}", Origin(self.file))
            place, start = self.references[reference], ""
        elif self.source.remote:
            return chart.files.get(posixpath.normpath(name.lstrip("/")))
        root = files_of(place)
        path = checkout.resolve(root, root / start, name.lstrip("/"))
        return checkout.read(root, path) if path.exists() else None


def _inline(values: Any) -> Obj:
    if isinstance(values, Hidden):
        try:
            return _mapping(hidden(read_value(values.value, "helm.values")), "helm.values")
        except ReconcilerError:
            raise ReconcilerError("helm.values is not a YAML mapping") from None
    return _mapping(
        read_value(values, "helm.values") if isinstance(values, str) else values, "helm.values"
    )


def _mapping(value: Any, name: str) -> Obj:
    if not isinstance(value, dict | None):
        raise ReconcilerError(f"{name} is not a YAML mapping")
    return value or {}


def _image(text: str) -> Obj:
    if not (parts := _IMAGE.fullmatch(text)):
        raise ReconcilerError("an entry of kustomize.images names no image")
    new = {"newName": parts["old"] and parts["name"], "newTag": parts["tag"]}
    new["digest"] = parts["digest"]
    return {"name": parts["old"] or parts["name"], **{k: v for k, v in new.items() if v}}


def _directory(folder: Path, given: Obj, request: Request) -> Rendered:
    include, exclude = given.get("include") or "*", given.get("exclude")
    problems, parts = Problems(), []
    for current, subfolders, files in os.walk(folder):
        subfolders[:] = sorted(set(subfolders) - {".git"}) if given.get("recurse") else []
        for path in (Path(current, name) for name in sorted(files)):
            within = path.relative_to(folder).as_posix()
            if (
                path.suffix in (".yaml", ".yml", ".json", ".jsonnet")
                and glob_matches(include, within, across_folders=True)
                and not (exclude and glob_matches(exclude, within, across_folders=True))
            ):
                with problems:
                    parts.append(_manifests(path, request))
    problems.check()
    return combine(parts)


def _manifests(path: Path, request: Request) -> Rendered:
    name, data = checkout.name_of(request.root, path), checkout.read(request.root, path)
    if path.suffix == ".jsonnet":
        raise unsupported(f"Jsonnet, as in {name},")
    if b"+argocd:skip-file-rendering" in data:
        return Rendered()
    if b"generateName" not in data or may_be_encrypted(data):
        return render_text(data, name, request.app)
    documents = [replace(d, value=named_hook(d.value, name)) for d in read_documents(data, name)]
    return Rendered(tuple(manifests_of(documents, name)))

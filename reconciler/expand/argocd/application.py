"""An Argo CD Application as a child app."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

from reconciler.expand.argocd import marks
from reconciler.expand.argocd.parts import SOURCE, Part
from reconciler.expand.argocd.projects import IN_CLUSTER, Project, project_of
from reconciler.expand.argocd.repositories import chart_of, place_of
from reconciler.expand.charts import ChartSource, values_at
from reconciler.expand.fields import (
    ANY,
    TEXTS,
    UNSUPPORTED,
    check,
    required,
    same,
    spec_of,
    unsupported,
)
from reconciler.expand.marking import each_object, jq_paths, pointer_path, with_options
from reconciler.expand.places import clean_path
from reconciler.expand.pool import Scope
from reconciler.expand.recipe import Draft, Opener
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import NAMESPACE, FieldPath, Key, Manifest, Obj, Origin
from reconciler.render.encrypted.documents import map_leaves
from reconciler.render.interface import Rendered, Request, combine
from reconciler.settings.schema import App

_SPEC = {
    **same(ANY, "info revisionHistoryLimit"),
    "project": str,
    "source": SOURCE,
    "sources": [SOURCE],
    "sourceHydrator": UNSUPPORTED,
    "destination": same(str, "server name namespace"),
    "syncPolicy": {
        "automated": same(bool, "enabled prune selfHeal allowEmpty"),
        "syncOptions": [str],
        "managedNamespaceMetadata": same(TEXTS, "labels annotations"),
        "retry": ANY,
    },
    "ignoreDifferences": [
        {
            **same(str, "group kind name namespace"),
            **same([str], "jsonPointers jqPathExpressions"),
            "managedFieldsManagers": UNSUPPORTED,
        }
    ],
}
_PAUSED = "argocd.argoproj.io/skip-reconcile"
_VARIABLE = re.compile(r"\$\$|\$\{(ARGOCD_\w+)\}|\$(ARGOCD_\w+)")


def translate(scope: Scope) -> Draft:
    body = scope.definition.manifest.body
    spec = spec_of(body, _SPEC)
    namespace = _destination(required(spec, "destination"))
    project = project_of(spec.get("project") or "default", scope)
    if project and namespace and not project.allows_namespace(namespace):
        raise ReconcilerError(f"the project {project.name} does not allow its destination")
    parts = _parts(spec, project, scope)
    automated, words = (dig(spec, "syncPolicy", f) for f in ("automated", "syncOptions"))
    if automated is not None and automated.get("enabled") is False:
        automated = None
    options = marks.sync_options(words or [])
    said = {word.lower() for word in words or ()}
    app = replace(
        _main_source(parts),
        namespace=namespace,
        approval="manual" if automated is None else "automatic",
        prune=bool(dig(automated, "prune")) and not said & {"prune=false", "prune=confirm"},
        self_heal=bool(dig(automated, "selfHeal")),
        strategy=tuple(map(str, options.get("strategy", ["apply"]))),
        recreate=options.get("recreate", False),
        windows=project.windows(scope.key.name, namespace or "") if project else (),
        wait_timeout=300,
    )
    paused = str(dig(body, "metadata", "annotations", _PAUSED)).lower() == "true"
    recipe = Sync(spec, scope.origin.file, parts)
    limits = (project,) if project else ()
    keep = "delete=false" in said or not _cascades(body)
    return Draft(app, recipe, awaits_children=True, suspended=paused, keep=keep, limits=limits)


def _cascades(body: Obj) -> bool:
    finalizers = dig(body, "metadata", "finalizers") or []
    check(finalizers, [str], ("metadata", "finalizers"))
    return any(name.partition("/")[0] == marks.FINALIZER for name in finalizers)


def _destination(destination: Obj) -> str | None:
    named = {
        f: destination[f].rstrip("/").removesuffix(":443") for f in IN_CLUSTER if destination.get(f)
    }
    if not named or any(value != IN_CLUSTER[field] for field, value in named.items()):
        raise ReconcilerError(
            "spec.destination is not the cluster that the parent is in, which is not supported",
            remedy="Make it an app of the config, with that cluster.",
        )
    return destination.get("namespace") or None


def _parts(spec: Obj, project: Project | None, scope: Scope) -> tuple[Part, ...]:
    listed: list[tuple[FieldPath, Obj]] = [
        (("spec", "sources", index), source) for index, source in enumerate(spec.get("sources", ()))
    ]
    located = []
    for at, source in listed or [(("spec", "source"), required(spec, "source"))]:
        url, revision = required(source, "repoURL", within="source"), source.get("targetRevision")
        scope.check_source(url)
        if project:
            project.check_source(url)
        if source.get("chart") or url.startswith("oci://"):
            where = chart_of(url, source.get("chart", ""), revision, scope)
        else:
            where = ChartSource(place_of(url, revision, scope), clean_path(source.get("path")))
        located.append((at, source, where))
    references = {s["ref"]: w.place for _, s, w in located if s.get("ref") and not w.remote}
    parts = tuple(
        Part(
            _with_variables(source, spec, scope),
            where,
            scope.key.name,
            scope.origin.file,
            references,
            values_at(scope.definition.manifest, *at, "helm", _values_field(source)),
        )
        for at, source, where in located
        if not source.get("ref") or source.get("path") or source.get("chart")
    )
    if not parts:
        raise ReconcilerError("no source has a path or a chart")
    return parts


def _values_field(source: Obj) -> str:
    return "valuesObject" if dig(source, "helm", "valuesObject") else "values"


def _with_variables(source: Obj, spec: Obj, scope: Scope) -> Obj:
    """Argo CD's build environment, in the fields that it is read in."""
    known = {
        "ARGOCD_APP_NAME": scope.key.name,
        "ARGOCD_APP_NAMESPACE": spec["destination"].get("namespace", ""),
        "ARGOCD_APP_PROJECT_NAME": spec.get("project", "default"),
        "ARGOCD_APP_SOURCE_PATH": source.get("path", ""),
        "ARGOCD_APP_SOURCE_REPO_URL": source["repoURL"],
        "ARGOCD_APP_SOURCE_TARGET_REVISION": source.get("targetRevision", ""),
    }

    def value_of(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name and name not in known:
            raise unsupported(f"the variable {name}")
        return str(known.get(name, "$"))

    def filled(leaf: Any) -> Any:
        return _VARIABLE.sub(value_of, leaf) if isinstance(leaf, str) else leaf

    for tool, name in (("helm", "parameters"), ("helm", "valueFiles"), ("kustomize", "images")):
        if given := dig(source, tool, name):
            source = {**source, tool: {**source[tool], name: map_leaves(given, filled)}}
    return source


def _main_source(parts: tuple[Part, ...]) -> App:
    """The repo whose commits are the app's revisions."""
    if in_git := [part.source for part in parts if not part.source.remote]:
        return in_git[0].app
    references = list(parts[0].references.values())
    return references[0] if references else parts[0].source.app


@dataclass(frozen=True)
class Sync:
    spec: Obj = field(repr=False)
    file: str  # The definition's.
    parts: tuple[Part, ...]

    def make(self, request: Request, files_of: Opener) -> Rendered:
        namespace = request.app.namespace or ""
        made = [part.make(request, files_of) for part in self.parts]
        rendered = replace(combine(made), manifests=_last_wins(made, namespace))
        rendered = replace(rendered, manifests=self._with_namespace(rendered.manifests, namespace))
        rendered = each_object(rendered, lambda m: replace(marks.on_every_sync(m), release=""))
        rendered = each_object(rendered, lambda manifest: self._ignoring(manifest, namespace))
        return marks.translated(rendered, request.app.name)

    def _with_namespace(self, manifests: tuple[Manifest, ...], name: str) -> tuple[Manifest, ...]:
        metadata = dig(self.spec, "syncPolicy", "managedNamespaceMetadata")
        if not metadata or any(Key.of(m.body) == (*NAMESPACE, "", name) for m in manifests):
            return manifests
        # Argo CD never deletes the namespace that it made.
        notes = {**metadata.get("annotations", {}), "reconciler.dev/prune": "false"}
        metadata = {**metadata, "name": name, "annotations": notes}
        body = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        return (Manifest(body, Origin(self.file)), *manifests)

    def _ignoring(self, manifest: Manifest, namespace: str) -> Manifest:
        body, key = manifest.body, Key.of(manifest.body)
        paths: list[FieldPath] = []
        for rule in self.spec.get("ignoreDifferences", ()):
            if (
                rule.get("group", "") in ("*", key.group)
                and rule.get("kind") in ("*", key.kind)
                and rule.get("name", "") in ("", key.name)
                and rule.get("namespace", "") in ("", key.namespace or namespace)
            ):
                paths += [pointer_path(pointer, body) for pointer in rule.get("jsonPointers", ())]
                paths += [p for jq in rule.get("jqPathExpressions", ()) for p in jq_paths(jq, body)]
        return with_options(manifest, ignore=paths) if paths else manifest


def _last_wins(made: list[Rendered], namespace: str) -> tuple[Manifest, ...]:
    def key_of(manifest: Manifest) -> Key:
        key = Key.of(manifest.body)
        return key._replace(namespace=key.namespace or namespace)

    last = {key_of(m): index for index, part in enumerate(made) for m in part.manifests}
    return tuple(m for i, part in enumerate(made) for m in part.manifests if last[key_of(m)] == i)

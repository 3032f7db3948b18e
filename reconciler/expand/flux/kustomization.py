"""A Flux Kustomization as a child app."""

import posixpath
from dataclasses import dataclass, field, replace
from pathlib import Path

from reconciler.expand.fields import ANY, PATCH, TEXTS, UNSUPPORTED, required, same, spec_of
from reconciler.expand.flux import artifacts, marks, sources
from reconciler.expand.flux.common import COMMON, IMAGE, health_rules, needs_of, with_common
from reconciler.expand.flux.scan import resources_in
from reconciler.expand.flux.substitution import NAME, substituted
from reconciler.expand.marking import each_object, is_within, with_options
from reconciler.expand.overlay import edited, existing, folder_in
from reconciler.expand.places import clean_path, secret_file
from reconciler.expand.pool import Scope
from reconciler.expand.recipe import Draft, Opener
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Key, Manifest, Obj, Origin
from reconciler.render.interface import Rendered, Request
from reconciler.render.kustomize.build import render_given
from reconciler.render.kustomize.inputs import read_kustomization
from reconciler.render.kustomize.renderer import kustomizations_in
from reconciler.render.problems import Problems
from reconciler.render.secret_fields import telling
from reconciler.render.shape import check_shape

_SPEC = {
    **COMMON,
    **same(str, "path namePrefix nameSuffix"),
    **same(bool, "prune wait force ignoreMissingComponents"),
    "retryInterval": ANY,
    "deletionPolicy": ("MirrorPrune", "Delete", "WaitForTermination", "Orphan"),
    **same(UNSUPPORTED, "patchesStrategicMerge patchesJson6902 buildMetadata"),
    "sourceRef": sources.REFERENCE,
    "patches": [PATCH],
    "images": [IMAGE],
    "components": [str],
    "healthChecks": [sources.REFERENCE],
    "ignore": [marks.IGNORE_RULE],
    "decryption": {
        "provider": ("sops",),
        "secretRef": sources.NAMED,
        "serviceAccountName": UNSUPPORTED,
    },
    "postBuild": {
        "substitute": TEXTS,
        "substituteFrom": [{"kind": ("ConfigMap", "Secret"), "name": str, "optional": bool}],
        "substituteStrategy": ("WithVariables", "Always"),
    },
}


def translate(scope: Scope) -> Draft:
    spec = spec_of(scope.definition.manifest.body, _SPEC)
    source = sources.key_of(spec.get("sourceRef", {}), scope)
    copies = artifacts.copies_for(source, scope) if source.kind == "ExternalArtifact" else ()
    repositories = [copy.source for copy in copies] or [sources.repository(source, scope)]
    variables, secret = _variables(spec.get("postBuild", {}), scope)
    waits = bool(spec.get("wait") or spec.get("healthChecks"))
    app = replace(
        repositories[0].place,
        path=(clean_path(spec.get("path")),),
        namespace=spec.get("targetNamespace"),
        prune=spec.get("prune", False),
        recreate=spec.get("force", False),
        wait=waits,
        sops_age_key_file=_age_keys(spec, scope),
    )
    ignore = None if copies else repositories[0].ignore
    return Draft(
        with_common(app, spec, scope),
        Build(spec, scope.origin.file, copies, ignore, variables, secret),
        needs_of(spec, scope),
        awaits_children=waits,
        suspended=spec.get("suspend", False) or any(each.suspended for each in repositories),
        keep=_keeps(spec),
        health=health_rules(spec),
        secrets=telling(variables[name] for name in secret),
    )


def _keeps(spec: Obj) -> bool:
    policy = spec.get("deletionPolicy", "MirrorPrune")
    deletes = spec.get("prune") if policy == "MirrorPrune" else policy != "Orphan"
    return spec.get("suspend") or not deletes


def _variables(settings: Obj, scope: Scope) -> tuple[dict[str, str], frozenset[str]]:
    """All of them, and the names of those that are secret."""
    found: dict[str, tuple[str, bool]] = {}
    for entry in settings.get("substituteFrom", ()):
        kind, name = (required(entry, f, within="substituteFrom") for f in ("kind", "name"))
        if data := scope.settings(kind, name, optional=entry.get("optional", False)):
            found |= {key: (text, data.is_secret(key)) for key, text in data.entries().items()}
    for key, text in settings.get("substitute", {}).items():
        path = ("spec", "postBuild", "substitute", key)
        found[key] = text, is_within(path, scope.definition.manifest.secret_paths)
    if bad := [name for name in found if not NAME.fullmatch(name)]:
        remedy = "A name has letters, digits and '_', and starts with no digit."
        raise ReconcilerError(f"{bad[0]!r} cannot name a variable", remedy=remedy)
    variables = {name: text.replace("\n", "") for name, (text, _) in found.items()}
    return variables, frozenset(name for name, (_, secret) in found.items() if secret)


def _age_keys(spec: Obj, scope: Scope) -> Path | None:
    """Without the Secret, as in a plan with no cluster, the configured app's key is used."""
    name = dig(spec, "decryption", "secretRef", "name")
    if not (found := name and scope.settings("Secret", name, optional=True)):
        return None
    return secret_file("\n".join(v for k, v in found.entries().items() if k.endswith(".agekey")))


@dataclass(frozen=True)
class Build:
    spec: Obj = field(repr=False)
    file: str  # The definition's.
    copies: tuple[artifacts.Copy, ...]
    source_ignore: str | None
    variables: dict[str, str] = field(repr=False)
    secret_variables: frozenset[str]

    def make(self, request: Request, files_of: Opener) -> Rendered:
        rendered = self._assembled(request, files_of) if self.copies else self._built(request)
        problems, manifests = Problems(), []
        for manifest in rendered.manifests:
            with problems:
                manifests.append(self._finished(manifest, request.app.namespace or ""))
        problems.check()
        warnings = (*rendered.warnings, *self._foreign_checks(manifests))
        return marks.translated(replace(rendered, manifests=tuple(manifests), warnings=warnings))

    @property
    def _checked(self) -> list[tuple[str, str]]:
        return [(c.get("kind", ""), c.get("name", "")) for c in self.spec.get("healthChecks", ())]

    def _foreign_checks(self, manifests: list[Manifest]) -> list[Problem]:
        own = {(key.kind, key.name) for key in (Key.of(manifest.body) for manifest in manifests)}
        message = "healthChecks names {} {}, which is awaited only if a child app holds it"
        foreign = (check for check in self._checked if check not in own)
        return [Problem(message.format(*check), Origin(self.file)) for check in foreign]

    def _assembled(self, request: Request, files_of: Opener) -> Rendered:
        with artifacts.assembled(self.copies, files_of) as (root, names):

            def in_repo(origin: Origin) -> Origin:
                return Origin(names.get(posixpath.normpath(origin.file), origin.file), origin.line)

            try:
                rendered = self._built(replace(request, root=root))
            except ReconcilerError as error:
                moved = (replace(p, origin=p.origin and in_repo(p.origin)) for p in error.problems)
                raise ReconcilerError.of(*moved) from None
        return each_object(rendered, lambda m: replace(m, origin=in_repo(m.origin)))

    def _built(self, request: Request) -> Rendered:
        spec, root, origin = self.spec, request.root, Origin(self.file)
        folder = folder_in(root, request.app.path[0], origin)
        if kustomizations_in(folder):
            body, _, found_at = read_kustomization(root, folder)
            origin = Origin(found_at.file)
        else:
            body = {"resources": resources_in(root, folder, self.source_ignore)}
        components = spec.get("components", [])
        if spec.get("ignoreMissingComponents"):
            components = existing(components, root, folder)
        if body == {"resources": []} and not components:
            return Rendered()
        edits = {name: spec.get(name) for name in ("namePrefix", "nameSuffix", "patches", "images")}
        edits |= {"namespace": spec.get("targetNamespace"), "components": components}
        return render_given(folder, edited(body, edits), origin, request)

    def _finished(self, manifest: Manifest, namespace: str) -> Manifest:
        spec = self.spec
        if self.variables or dig(spec, "postBuild", "substituteStrategy") == "Always":
            manifest = substituted(manifest, self.variables, self.secret_variables)
            check_shape(manifest.body, manifest.origin)
        manifest = marks.with_metadata(manifest, spec.get("commonMetadata", {}))
        key = Key.of(manifest.body)
        if not spec.get("wait") and (key.kind, key.name) not in self._checked:
            manifest = with_options(manifest, wait=False)
        return marks.ignoring(manifest, spec.get("ignore", []), namespace)

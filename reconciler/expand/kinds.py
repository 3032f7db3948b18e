"""Which objects belong to Flux or Argo CD, and so are read by us in place of being applied."""

from collections.abc import Sequence
from dataclasses import replace
from difflib import get_close_matches
from unicodedata import normalize

from reconciler.model.errors import Problem, ReconcilerError, suggest
from reconciler.model.fields import dig
from reconciler.model.objects import NAMESPACE, Key, Manifest
from reconciler.render.interface import Rendered

SOURCES = "source.toolkit.fluxcd.io"
KUSTOMIZATION = ("kustomize.toolkit.fluxcd.io", "Kustomization")
HELM_RELEASE = ("helm.toolkit.fluxcd.io", "HelmRelease")
ARTIFACT_GENERATOR = ("source.extensions.fluxcd.io", "ArtifactGenerator")
APPLICATION = ("argoproj.io", "Application")
APPLICATION_SET = ("argoproj.io", "ApplicationSet")
PROJECT = ("argoproj.io", "AppProject")

# The kinds that become apps, with the word that stands for each in an app's name.
APPS = {KUSTOMIZATION: "ks", HELM_RELEASE: "hr", APPLICATION: "app", APPLICATION_SET: "set"}
_SOURCE_KINDS = "GitRepository HelmRepository HelmChart OCIRepository Bucket ExternalArtifact"
_KNOWN = (*APPS, PROJECT, ARTIFACT_GENERATOR, *((SOURCES, kind) for kind in _SOURCE_KINDS.split()))
_READ = (SOURCES, KUSTOMIZATION[0], HELM_RELEASE[0], ARTIFACT_GENERATOR[0])
_FLUX_ONLY = ("notification.toolkit.fluxcd.io", "image.toolkit.fluxcd.io")


def peer_of(group: str, kind: str) -> str:
    """The value of `expand` under which the kind is not applied; empty for any other."""
    if group in (*_READ, *_FLUX_ONLY):
        return "flux"
    return "argocd" if (group, kind) in (APPLICATION, APPLICATION_SET, PROJECT) else ""


def split(rendered: Rendered, peers: Sequence[str]) -> Rendered:
    """Moves the definitions out of the objects, and drops the other tool's own installation."""
    objects: list[Manifest] = []
    definitions: list[Manifest] = []
    warnings: dict[object, Problem] = {}
    for manifest in rendered.manifests:
        key = Key.of(manifest.body)
        _refuse_misspelt(key, manifest, peers)
        peer = peer_of(*key.group_kind)
        if peer in peers and key.group in _FLUX_ONLY:
            message = "is left out: only Flux's own controllers act on it"
            warnings[key] = Problem(message, manifest.origin, key)
        elif peer in peers:
            definitions.append(manifest)
        elif (tool := _part_of(manifest)) in peers and key.group_kind != NAMESPACE:
            # Applied, it would start the controllers again, and they would fight with us.
            message = f"the objects labelled as part of {tool} itself are left out"
            warnings.setdefault(tool, Problem(message, manifest.origin))
        else:
            objects.append(manifest)
    return replace(
        rendered,
        manifests=tuple(objects),
        definitions=tuple(definitions),
        warnings=(*rendered.warnings, *warnings.values()),
    )


def _refuse_misspelt(key: Key, manifest: Manifest, peers: Sequence[str]) -> None:
    """It would define nothing, and its app would seem to have left Git."""
    known = [kind for group, kind in _KNOWN if group == key.group]
    if not known or key.kind in known or peer_of(key.group, known[0]) not in peers:
        return
    # Argo's other projects, such as Rollouts, share its group.
    if key.group in _READ or get_close_matches(normalize("NFKC", key.kind).title(), known, 1, 0.8):
        message = f"{key.group} has no kind {key.kind}"
        raise ReconcilerError(message, manifest.origin, remedy=suggest(key.kind, known))


def _part_of(manifest: Manifest) -> str:
    body = manifest.body
    return str(dig(body, "metadata", "labels", "app.kubernetes.io/part-of"))

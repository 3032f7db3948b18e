"""The marks by which Flux, Argo CD and Helm say "this is mine" and "never delete this"."""

from collections.abc import Mapping

from reconciler.model.fields import dig
from reconciler.model.objects import Key, Obj
from reconciler.model.options import PREFIX
from reconciler.plan.managers import Field, entries_of, is_ours

TOOL_MANAGERS = ("kustomize-controller", "helm-controller", "argocd-controller", "helm")

_ARGO_ID = "argocd.argoproj.io/tracking-id"
_ARGO_LABEL = "app.kubernetes.io/instance"
_OWNERS = (
    ("labels", "kustomize.toolkit.fluxcd.io/name", "Flux Kustomization"),
    ("labels", "helm.toolkit.fluxcd.io/name", "Flux HelmRelease"),
    ("annotations", _ARGO_ID, "Argo CD application"),
    ("annotations", "meta.helm.sh/release-name", "Helm release"),
)
_COMPANIONS = (
    ("labels", "kustomize.toolkit.fluxcd.io/namespace"),
    ("labels", "helm.toolkit.fluxcd.io/namespace"),
    ("annotations", "argocd.argoproj.io/installation-id"),
    ("annotations", "meta.helm.sh/release-namespace"),
)
# What adoption removes, so that the other tool no longer counts the object as its own.
OWNER_FIELDS: frozenset[Field] = frozenset(
    ("f:metadata", f"f:{mark[0]}", f"f:{mark[1]}") for mark in (*_OWNERS, *_COMPANIONS)
)

_KEEP = {
    PREFIX + "prune": {"false"},
    "kustomize.toolkit.fluxcd.io/prune": {"disabled"},
    "kustomize.toolkit.fluxcd.io/reconcile": {"disabled"},
    "kustomize.toolkit.fluxcd.io/ssa": {"ignore"},
    "argocd.argoproj.io/sync-options": {"prune=false", "delete=false"},
    "helm.sh/resource-policy": {"keep"},
}
# With these, the other tool answers the deletion of its own object by deleting a whole app.
_CASCADES = ("finalizers.fluxcd.io", "resources-finalizer.argocd.argoproj.io")
_CONFIRM = {"argocd.argoproj.io/sync-options": {"prune=confirm"}}


def managing_tool(obj: Obj) -> str:
    """Such as "Helm release web". A mark that we applied ourselves came from Git, and is void."""
    metadata = obj["metadata"]
    for section, name, tool in _OWNERS:
        value = (metadata.get(section) or {}).get(name)
        if value and name == _ARGO_ID:
            value = _argo_application(value, Key.of(obj))
        if value and not _applied_by_us(obj, section, name):
            return f"{tool} {value}"
    if any(entry.get("manager") == "argocd-controller" for entry in entries_of(obj)):
        application = dig(metadata, "labels", _ARGO_LABEL)
        if application and dig(metadata, "annotations", _ARGO_ID) is None:
            return f"Argo CD application {application}"
    return ""


def _argo_application(tracking_id: str, key: Key) -> str:
    """A tracking id that a controller copied names another object."""
    application, _, rest = tracking_id.partition(":")
    names_it = rest.startswith(f"{key.group}/{key.kind}:") and rest.endswith(f"/{key.name}")
    return application if names_it else ""


def _applied_by_us(obj: Obj, section: str, name: str) -> bool:
    field = ("fieldsV1", "f:metadata", f"f:{section}", f"f:{name}")
    return any(is_ours(entry) and dig(entry, *field) is not None for entry in entries_of(obj))


def _find(marks: Mapping[str, set[str]], obj: Obj) -> str:
    for section in ("annotations", "labels"):
        for name, values in marks.items():
            text = dig(obj, "metadata", section, name) or ""
            if values & set(text.lower().replace(" ", "").split(",")):
                return f"{name}: {text}"
    return ""


def keep_mark(obj: Obj) -> str:
    """The mark, ours or another tool's, that forbids deleting the object."""
    return _find(_KEEP, obj)


def confirm_mark(obj: Obj) -> str:
    finalizers = dig(obj, "metadata", "finalizers") or ()
    cascading = (f"with the finalizer {name}" for name in finalizers if name.startswith(_CASCADES))
    return _find(_CONFIRM, obj) or next(cascading, "")


def expand_hint(group: str, kind: str) -> str:
    """For a kind that the cluster lacks, and that `expand` would make unnecessary."""
    argo = group == "argoproj.io" and kind.startswith("App")
    peer = "flux" if group.endswith(".fluxcd.io") else "argocd" if argo else ""
    return peer and f"To run it without its controller, set expand: [{peer}] (--expand {peer})."

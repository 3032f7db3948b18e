"""Rendered objects, resolved against one cluster: their kind, namespace, state and digest."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from reconciler.kube.discovery import Catalog, Resource, is_built_in
from reconciler.model.digests import digest
from reconciler.model.errors import Problem, ReconcilerError, suggest
from reconciler.model.fields import dig, with_field, without_field
from reconciler.model.objects import CRD, JOB, FieldPath, Key, Manifest, Obj, Origin, group_of
from reconciler.model.options import (
    APP_LABEL,
    OWNER_ANNOTATION,
    STOPPED_ANNOTATION,
    Options,
    State,
    Strategy,
    options_of,
)
from reconciler.plan.managers import LAST_APPLIED
from reconciler.plan.order import Rank, rank_of
from reconciler.plan.other_tools import expand_hint
from reconciler.render.duplicates import without_duplicates
from reconciler.render.problems import placed
from reconciler.render.selection import is_selection

REPLICAS: FieldPath = ("spec", "replicas")
SUSPEND: FieldPath = ("spec", "suspend")
_STOP_FIELDS = {
    ("apps", "Deployment"): REPLICAS,
    ("apps", "StatefulSet"): REPLICAS,
    ("apps", "ReplicaSet"): REPLICAS,
    ("", "ReplicationController"): REPLICAS,
    ("apps.openshift.io", "DeploymentConfig"): REPLICAS,
    JOB: SUSPEND,
    ("batch", "CronJob"): SUSPEND,
}
# A manifest exported from a cluster carries these. They describe that one object, not a wish.
_SERVER_METADATA = frozenset(
    {"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"}
    | {"deletionTimestamp", "deletionGracePeriodSeconds", "namespace"}
)
_EXPORTED_MARKS = (
    ("labels", APP_LABEL),
    *(("annotations", name) for name in (OWNER_ANNOTATION, STOPPED_ANNOTATION, LAST_APPLIED)),
)
_PATCHES = (Strategy.STRATEGIC_MERGE, Strategy.MERGE, Strategy.JSON)


@dataclass(frozen=True, slots=True)
class Target:
    key: Key
    resource: Resource
    manifest: Manifest
    options: Options
    body: Obj
    digest: str
    # The app's own CRD for this kind, which the cluster may not have yet.
    crd: Key | None = None

    @property
    def rank(self) -> Rank:
        return rank_of(self.key, self.options.wave)

    @property
    def may_borrow(self) -> bool:
        """Whether an object that someone else made stays theirs."""
        return self.options.state is State.ONCE or all(s in _PATCHES for s in self.options.strategy)

    def problem(self, message: str, remedy: str = "") -> Problem:
        return Problem(message, self.manifest.origin, self.key, remedy)


@dataclass(frozen=True, slots=True)
class Desired:
    targets: dict[Key, Target] = field(default_factory=dict)
    selections: tuple[Manifest, ...] = ()
    # Also in `targets`, except that several hooks, for different events, may share a key.
    hooks: tuple[Target, ...] = ()


def resolve(
    manifests: Iterable[Manifest],
    catalog: Catalog,
    defaults: Options,
    namespace: str,
    earlier: Iterable[Manifest] = (),
    before: Iterable[Target] = (),
) -> Desired:
    """`earlier` are objects of other apps that will be applied first, and may define kinds.

    Targets from `before`, which had the same catalog and settings, serve unchanged manifests.
    """
    known = {id(t.manifest.body): t for t in before if is_built_in(t.key.group)}
    manifests = list(manifests)
    defined = _defined_kinds([*earlier, *manifests])
    targets: list[Target] = []
    problems: list[Problem] = []
    for manifest in manifests:
        if is_selection(manifest.body):
            continue
        if (same := known.get(id(manifest.body))) and same.manifest == manifest:
            targets.append(same)
            continue
        try:
            options = options_of(manifest, defaults)
            resource, crd = _resource(manifest, options, catalog, defined)
            if resource:
                targets.append(make_target(manifest, resource, options, namespace, crd))
        except ReconcilerError as error:
            problems += placed(error, manifest.origin).problems
    if problems:
        raise ReconcilerError.of(*problems)
    by_key = {target.key: target for target in targets}
    if len(by_key) < len(targets):
        without_duplicates((target.key, target.manifest) for target in targets)
    selections = tuple(manifest for manifest in manifests if is_selection(manifest.body))
    return Desired(by_key, selections, tuple(t for t in targets if t.manifest.hook))


def make_target(
    manifest: Manifest, resource: Resource, options: Options, namespace: str, crd: Key | None = None
) -> Target:
    metadata = manifest.body["metadata"]
    namespace = (metadata.get("namespace") or namespace) if resource.namespaced else ""
    key = Key(resource.group, resource.kind, namespace, metadata["name"])
    body = {**manifest.body, "apiVersion": resource.api_version, "kind": resource.kind}
    body["metadata"] = _wished_metadata(metadata, namespace)
    if resource.has_status:
        body.pop("status", None)
    if key.kind == "ClusterRole" and body.get("aggregationRule"):
        body.pop("rules", None)  # A controller fills them, and would be fought on every pass.
    if options.state is State.STOPPED:
        body = stopped(key, body, manifest.origin)
    steady = body
    for path in reversed(manifest.volatile_paths):
        steady = without_field(steady, path)
    treatment = (options.state, options.strategy, options.ignore, options.wave, options.prune)
    return Target(
        key,
        resource,
        manifest,
        options,
        body,
        digest([steady, treatment, manifest.secret_paths]),
        crd,
    )


def state_problems(manifests: Iterable[Manifest], defaults: Options) -> list[Problem]:
    """What is wrong with the states, as far as that needs no cluster."""
    problems: list[Problem] = []
    for manifest in manifests:
        try:
            stops = options_of(manifest, defaults).state is State.STOPPED
            if stops and not is_selection(manifest.body):
                stop_field(Key.of(manifest.body), manifest.origin)
        except ReconcilerError as error:
            problems += error.problems
    return problems


def can_stop(key: Key) -> FieldPath | None:
    return _STOP_FIELDS.get(key.group_kind)


def stop_field(key: Key, origin: Origin | None = None) -> FieldPath:
    if (path := can_stop(key)) is None:
        kinds = ", ".join(kind for _, kind in _STOP_FIELDS)
        raise ReconcilerError("cannot be stopped", origin, key, f"Only these can: {kinds}.")
    return path


def stopped(key: Key, body: Obj, origin: Origin) -> Obj:
    path = stop_field(key, origin)
    if not isinstance(body.get("spec"), dict | None):
        raise ReconcilerError("spec must be a mapping", origin, key)
    return with_field(body, path, 0 if path == REPLICAS else True)


def _wished_metadata(metadata: Obj, namespace: str) -> Obj:
    wished = {name: value for name, value in metadata.items() if name not in _SERVER_METADATA}
    if namespace:
        wished["namespace"] = namespace
    for section, name in _EXPORTED_MARKS:
        if name in (wished.get(section) or ()):
            wished = without_field(wished, (section, name))
    return wished


_Defined = dict[tuple[str, str], tuple[Resource, Key]]


def _defined_kinds(manifests: list[Manifest]) -> _Defined:
    defined: _Defined = {}
    for body in (manifest.body for manifest in manifests if manifest.body["kind"] == CRD[1]):
        group = str(dig(body, "spec", "group"))
        kind, plural = (str(dig(body, "spec", "names", name)) for name in ("kind", "plural"))
        versions = dig(body, "spec", "versions")
        for version in versions if isinstance(versions, list) else ():
            namespaced = dig(body, "spec", "scope") != "Cluster"
            has_status = dig(version, "subresources", "status") is not None
            found = Resource(group, str(dig(version, "name")), kind, plural, namespaced, has_status)
            defined[found.api_version, kind] = found, Key(*CRD, "", body["metadata"]["name"])
    return defined


def _resource(
    manifest: Manifest, options: Options, catalog: Catalog, defined: _Defined
) -> tuple[Resource | None, Key | None]:
    """No resource for an absent object whose kind the cluster does not have."""
    api_version, kind = manifest.body.get("apiVersion", ""), manifest.body["kind"]
    if (api_version, kind) in defined:
        return defined[api_version, kind]
    if found := catalog.exact(api_version, kind):
        return found, None
    group = group_of(api_version)
    if options.state is State.ABSENT and group not in catalog.unavailable_groups:
        return (catalog.preferred(group, kind) if api_version else catalog.named(kind)), None
    message, remedy = _why_unknown(api_version, kind, catalog)
    raise ReconcilerError(message, manifest.origin, Key.of(manifest.body), remedy)


def _why_unknown(api_version: str, kind: str, catalog: Catalog) -> tuple[str, str]:
    group = group_of(api_version)
    if group in catalog.unavailable_groups:
        return f"the API group {group} is unavailable", "Check its APIService."
    message = f"the cluster does not serve {kind} in {api_version}"
    if served := sorted({found.api_version for found in catalog.resources if found.kind == kind}):
        return message, f"It serves it in {', '.join(served)}."
    in_group = sorted({found.kind for found in catalog.resources if found.group == group})
    hint = suggest(kind, in_group) or expand_hint(group, kind)
    return message, hint or "Add its CustomResourceDefinition to the app."

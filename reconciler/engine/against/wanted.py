"""A render's objects by their keys, with no cluster to say which kinds have a namespace."""

from dataclasses import dataclass

from reconciler.model.digests import digest
from reconciler.model.fields import dig, without_field
from reconciler.model.objects import CRD, Key, Manifest, Obj
from reconciler.model.options import Options, State, options_of
from reconciler.plan.diff import content
from reconciler.render.interface import Rendered
from reconciler.render.selection import is_selection
from reconciler.settings.schema import App

# Kubernetes' and OpenShift's own, by the first word of their group.
_CLUSTER_WIDE = {
    "": "Namespace Node PersistentVolume",
    "admissionregistration": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
    "ValidatingWebhookConfiguration",
    "apiextensions": "CustomResourceDefinition",
    "apiregistration": "APIService",
    "flowcontrol": "FlowSchema PriorityLevelConfiguration",
    "networking": "IngressClass ServiceCIDR",
    "node": "RuntimeClass",
    "project": "Project",
    "rbac": "ClusterRole ClusterRoleBinding",
    "resource": "DeviceClass",
    "scheduling": "PriorityClass",
    "security": "SecurityContextConstraints",
    "storage": "CSIDriver StorageClass VolumeAttributesClass",
}


@dataclass(frozen=True)
class Wanted:
    manifest: Manifest
    options: Options

    @property
    def body(self) -> Obj:
        """The namespace is in the key, so naming the app's own one changes nothing."""
        return without_field(content(self.manifest.body), ("metadata", "namespace"))

    @property
    def is_written(self) -> bool:
        return self.options.state not in (State.ABSENT, State.EXISTS)

    @property
    def is_member(self) -> bool:
        """Whether a sync would prune it once it has left Git."""
        return self.is_written and not (self.manifest.hook or is_selection(self.manifest.body))


def wanted_by(app: App, rendered: Rendered) -> dict[Key, Wanted]:
    bodies = (manifest.body for manifest in rendered.manifests)
    defined = {
        (str(dig(body, "spec", "group")), str(dig(body, "spec", "names", "kind")))
        for body in bodies
        if body["kind"] == CRD[1] and dig(body, "spec", "scope") == "Cluster"
    }
    defaults = app.defaults()
    found: dict[Key, Wanted] = {}
    for manifest in rendered.manifests:
        key = Key.of(manifest.body)
        wide = key.group_kind in defined or _is_cluster_wide(key)
        key = key._replace(namespace="" if wide else key.namespace or app.namespace or "")
        if not key.name:  # Selections need none, and must not stand in for each other.
            key = key._replace(name=f"unnamed-{digest(manifest.body, 4)}")
        # A hook may share its key with an ordinary object, which is the one that stays.
        if not manifest.hook or key not in found or found[key].manifest.hook:
            found[key] = Wanted(manifest, options_of(manifest, defaults))
    return found


def _is_cluster_wide(key: Key) -> bool:
    word, _, domain = key.group.partition(".")
    ours = domain in ("", "k8s.io", "authorization.k8s.io", "apiserver.k8s.io", "openshift.io")
    return ours and key.kind in _CLUSTER_WIDE.get(word, "").split()

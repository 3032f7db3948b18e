"""OpenShift 3 served its own kinds as `apiVersion: v1`, and published Templates still say so."""

from reconciler.model.objects import Obj

_KINDS = {
    "apps": "DeploymentConfig",
    "authorization": "ClusterRole ClusterRoleBinding Role RoleBinding RoleBindingRestriction",
    "build": "Build BuildConfig",
    "image": "Image ImageSignature ImageStream ImageStreamImage ImageStreamImport"
    " ImageStreamMapping ImageStreamTag",
    "network": "ClusterNetwork EgressNetworkPolicy HostSubnet NetNamespace",
    "oauth": "OAuthAccessToken OAuthAuthorizeToken OAuthClient OAuthClientAuthorization",
    "project": "Project ProjectRequest",
    "quota": "AppliedClusterResourceQuota ClusterResourceQuota",
    "route": "Route",
    "security": "SecurityContextConstraints",
    "template": "Template",
    "user": "Group Identity User UserIdentityMapping",
}
_GROUPS = {kind: group for group, kinds in _KINDS.items() for kind in kinds.split()}


def with_group(body: Obj) -> Obj:
    group = _GROUPS.get(str(body.get("kind"))) if body.get("apiVersion") == "v1" else None
    return {**body, "apiVersion": f"{group}.openshift.io/v1"} if group else body

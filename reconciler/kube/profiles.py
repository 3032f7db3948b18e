"""Decides whose word counts for a cluster: its settings, K8S_AUTH_*, a kubeconfig or the pod's.

Credentials go only to the server that they were given for, unless the user says otherwise.
"""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from reconciler.formats.text import decode
from reconciler.kube.kubeconfig import Profile, default_files, read_file, select
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Obj, Origin
from reconciler.settings.schema import Cluster

ACCOUNT_FOLDER = Path("/var/run/secrets/kubernetes.io/serviceaccount")

# Each setting, and the names that Ansible's Kubernetes modules read for it after K8S_AUTH_.
_VARIABLES = {
    "kubeconfig": ("KUBECONFIG",),
    "context": ("CONTEXT",),
    "host": ("HOST",),
    "api_key": ("API_KEY",),
    "username": ("USERNAME",),
    "password": ("PASSWORD",),
    "cert_file": ("CERT_FILE", "CLIENT_CERT"),
    "key_file": ("KEY_FILE", "CLIENT_KEY"),
    "ssl_ca_cert": ("SSL_CA_CERT", "CA_CERT"),
    "verify_ssl": ("VERIFY_SSL", "VALIDATE_CERTS"),
    "proxy": ("PROXY",),
    "no_proxy": ("NO_PROXY",),
    "impersonate_user": ("IMPERSONATE_USER",),
    "impersonate_groups": ("IMPERSONATE_GROUPS",),
}
_TRUTH = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}


def with_environment(cluster: Cluster) -> Cluster:
    """The default cluster takes what it lacks from K8S_AUTH_*."""
    chosen_by_flag = cluster.kubeconfig or cluster.context
    if cluster.name or (chosen_by_flag and os.environ.get("K8S_AUTH_HOST")):
        return cluster  # The variables describe another cluster.
    found = {
        setting: _parsed(setting, name, text)
        for setting, names in _VARIABLES.items()
        for name in reversed(names)
        if (text := os.environ.get(f"K8S_AUTH_{name}")) and getattr(cluster, setting) in (None, ())
    }
    return replace(cluster, **found)


def _parsed(setting: str, name: str, text: str) -> Any:
    if setting == "verify_ssl":
        if (truth := _TRUTH.get(text.strip().lower())) is None:
            raise ReconcilerError(f"K8S_AUTH_{name} is {text!r}", remedy="Say true or false.")
        return truth
    if setting in ("kubeconfig", "cert_file", "key_file", "ssl_ca_cert"):
        return Path(os.path.expanduser(text)).absolute()  # noqa: PTH111
    if setting == "impersonate_groups":
        return tuple(group.strip() for group in text.split(",") if group.strip())
    return text


def find_profile(cluster: Cluster, context: str = "") -> Profile:
    """`context` stands in for the kubeconfig's current one."""
    own = _own_user(cluster)
    base = _base(cluster, context, has_user=bool(own))
    server = dict(base.cluster)
    if cluster.ssl_ca_cert:
        server.pop("certificate-authority-data", None)
        server.pop("insecure-skip-tls-verify", None)
    server |= _given(
        {
            "server": cluster.host,
            "certificate-authority": cluster.ssl_ca_cert,
            "proxy-url": cluster.proxy,
        }
    )
    if cluster.verify_ssl is not None:
        server["insecure-skip-tls-verify"] = not cluster.verify_ssl
    acting = {name: value for name, value in base.user.items() if name.startswith("as")}
    proof = own or {name: value for name, value in base.user.items() if name not in acting}
    if cluster.impersonate_user or cluster.impersonate_groups:
        acting = {"as": cluster.impersonate_user, "as-groups": list(cluster.impersonate_groups)}
    return replace(base, cluster=server, user=proof | acting)


def _base(cluster: Cluster, context: str, has_user: bool) -> Profile:
    context = cluster.context or context
    if cluster.kubeconfig:
        if found := select([cluster.kubeconfig.absolute()], context):
            return found
        origin = Origin(str(cluster.kubeconfig))
        raise ReconcilerError("the kubeconfig is empty", origin, remedy="Check the path.")
    if cluster.host and not context and (cluster.name or has_user):
        return Profile()
    if found := select(default_files(), context):
        return found
    if cluster.host:
        return Profile()
    # A mistyped KUBECONFIG in a CI pod must not lead to the cluster that runs the CI.
    if os.environ.get("KUBERNETES_SERVICE_HOST") and not os.environ.get("KUBECONFIG"):
        return _in_cluster()
    looked = os.environ.get("KUBECONFIG") or "~/.kube/config"
    raise ReconcilerError(
        f"no cluster is configured: there is no kubeconfig at {looked}",
        remedy="Give --kubeconfig or --server, or start a cluster with `reconciler sandbox up`.",
    )


def _in_cluster() -> Profile:
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException
    from kubernetes.config.incluster_config import InClusterConfigLoader

    token, authority = str(ACCOUNT_FOLDER / "token"), str(ACCOUNT_FOLDER / "ca.crt")
    found = Configuration()
    try:
        InClusterConfigLoader(token, authority).load_and_set(found)  # type: ignore[no-untyped-call]
    except (ConfigException, OSError) as error:
        raise ReconcilerError(
            f"cannot use the pod's service account: {error}",
            remedy="Set automountServiceAccountToken: true, or give a kubeconfig.",
        ) from None
    home = ACCOUNT_FOLDER / "namespace"
    return Profile(
        {"server": found.host, "certificate-authority": authority},
        {"tokenFile": token},
        read_line(home, "namespace file") if home.exists() else "default",
    )


def _own_user(cluster: Cluster) -> Obj:
    password = cluster.password
    if cluster.password_file:
        password = read_line(cluster.password_file, "password file")
    return _given(
        {
            "token": cluster.api_key,
            "tokenFile": cluster.api_key_file,
            "username": cluster.username,
            "password": password,
            "client-certificate": cluster.cert_file,
            "client-key": cluster.key_file,
        }
    )


def _given(fields: Obj) -> Obj:
    return {name: str(value) for name, value in fields.items() if value}


def read_line(path: Path | str, what: str) -> str:
    text = decode(read_file(path, what), str(path)).strip("\r\n")
    if not text.strip():
        raise ReconcilerError(f"the {what} is empty", Origin(str(path)), remedy="Fill it in.")
    return text

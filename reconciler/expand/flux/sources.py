"""Flux's source objects, as the repos and charts that they stand for."""

from dataclasses import dataclass, replace

import orjson

from reconciler.expand import kinds
from reconciler.expand.charts import ChartSource
from reconciler.expand.fields import ANY, UNSUPPORTED, required, same, spec_of, unsupported
from reconciler.expand.itself import BOOTSTRAP
from reconciler.expand.places import (
    clean_path,
    git_place,
    is_own,
    override_for,
    own_checkout,
    secret_file,
    ssh_key_file,
)
from reconciler.expand.pool import Found, Scope
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Key, Obj
from reconciler.render.secret_data import decode_base64
from reconciler.settings.schema import App, Git, Helm

REFERENCE = same(str, "apiVersion kind name namespace")
NAMED = {"name": str}
_COMMON = {
    **same(ANY, "interval timeout accessFrom"),
    **same(UNSUPPORTED, "verify proxySecretRef serviceAccountName"),
    "url": str,
    "secretRef": NAMED,
    "suspend": bool,
    "provider": ("generic",),
}
_GIT = {
    **_COMMON,
    **same(UNSUPPORTED, "include sparseCheckout"),
    "ref": {**same(str, "branch tag name commit"), "semver": UNSUPPORTED},
    "ignore": str,
    "recurseSubmodules": bool,
    "gitImplementation": ANY,
}
_REGISTRY = {**_COMMON, "certSecretRef": NAMED, "insecure": bool}
_HELM = {**_REGISTRY, "type": ("default", "oci"), "passCredentials": ANY}
_OCI = {
    **_REGISTRY,
    "ref": {**same(str, "tag semver digest"), "semverFilter": UNSUPPORTED},
    "ignore": UNSUPPORTED,
    "layerSelector": {
        "mediaType": ("application/vnd.cncf.helm.chart.content.v1.tar+gzip",),
        "operation": ANY,
    },
}
CHART = {
    **same(str, "chart version"),
    **same(ANY, "interval reconcileStrategy"),
    **same(UNSUPPORTED, "verify valuesFile"),
    "sourceRef": REFERENCE,
    "valuesFiles": [str],
    "ignoreMissingValuesFiles": bool,
}


@dataclass(frozen=True)
class Repository:
    place: App
    ignore: str | None = None
    # A suspended source gives no new revision, so nothing that is made from it may change.
    suspended: bool = False


def key_of(reference: Obj, scope: Scope, within: str = "spec.sourceRef") -> Key:
    kind, name = (required(reference, field, within=within) for field in ("kind", "name"))
    return Key(kinds.SOURCES, kind, reference.get("namespace") or scope.key.namespace, name)


def repository(key: Key, scope: Scope) -> Repository:
    if key.kind != "GitRepository":
        raise unsupported(f"a source of kind {key.kind} for files")
    pool, holder, root = scope.pool, scope.definition.holder, scope.root
    if not (found := (pool.find if key == BOOTSTRAP else pool.need)(key, holder)):
        return Repository(own_checkout(root))
    with scope.reading(found) as source:
        spec = spec_of(found.manifest.body, _GIT)
        url, ref = required(spec, "url"), _git_ref(spec.get("ref", {}))
        scope.check_source(url)
        own = is_own(url, root)
        if own and key == BOOTSTRAP and ref.startswith("refs/heads/"):
            place = own_checkout(root)
        else:
            login = None if own or override_for(url, root) else _git_login(spec, source)
            place = git_place(url, ref, root, login)
        if not own:
            submodules = spec.get("recurseSubmodules", False)
            place = replace(place, git=replace(place.git, submodules=submodules))
        return Repository(place, spec.get("ignore"), spec.get("suspend", False))


def _git_ref(ref: Obj) -> str:
    tag = ref.get("tag") and f"refs/tags/{ref['tag']}"
    branch = f"refs/heads/{ref.get('branch') or 'master'}"
    return str(ref.get("commit") or ref.get("name") or tag or branch)


def _git_login(spec: Obj, source: Scope) -> Git | None:
    if not (data := source.secret(dig(spec, "secretRef", "name"))):
        return None
    if odd := sorted(data.keys() & {"bearerToken", "githubAppID", "tls.crt"}):
        raise unsupported(f"a Secret with the key {odd[0]}")
    return Git(
        username=data.get("username") or Git.username,
        token_file=secret_file(data.get("password")),
        ca_file=secret_file(data.get("ca.crt") or data.get("caFile")),
        ssh_key_file=ssh_key_file(data.get("identity")),
        known_hosts_file=secret_file(data.get("known_hosts")),
    )


def chart_from(spec: Obj, scope: Scope) -> tuple[ChartSource, bool]:
    """The chart of a HelmChart's spec, and whether its source is suspended."""
    key, name = key_of(spec.get("sourceRef", {}), scope), required(spec, "chart")
    if key.kind != "HelmRepository":
        files = repository(key, scope)
        return ChartSource(files.place, clean_path(name)), files.suspended
    found = scope.pool.need(key, scope.definition.holder)
    with scope.reading(found) as source:
        own = spec_of(found.manifest.body, _HELM)
        if "://" in name:  # It would be fetched from there, with this repository's login.
            raise ReconcilerError("a chart of a HelmRepository is named without a URL")
        remote = Helm(name, required(own, "url"), spec.get("version") or "*")
        scope.check_source(own["url"])
        return _remote(remote, own, source), own.get("suspend", False)


def chart_in_registry(found: Found, scope: Scope) -> tuple[ChartSource, bool]:
    with scope.reading(found) as source:
        spec = spec_of(found.manifest.body, _OCI)
        url, ref = required(spec, "url"), spec.get("ref", {})
        scope.check_source(url)
        if digest := ref.get("digest"):
            remote = Helm(f"{url}@{digest}")
        elif version := ref.get("semver") or ref.get("tag", "").replace("_", "+"):
            remote = Helm(url, version=version)
        else:
            remote = Helm(f"{url}:latest")
        return _remote(remote, spec, source), spec.get("suspend", False)


def _remote(remote: Helm, spec: Obj, source: Scope) -> ChartSource:
    if not override_for(spec["url"], source.root):
        data = source.secret(dig(spec, "secretRef", "name"))
        tls = source.secret(dig(spec, "certSecretRef", "name"))
        if tls.keys() & {"tls.crt", "certFile"}:
            raise unsupported("a client certificate in spec.certSecretRef")
        username, password = registry_login(data, spec["url"])
        remote = replace(
            remote,
            username=username,
            password_file=secret_file(password),
            ca_file=secret_file(tls.get("ca.crt") or data.get("caFile")),
            plain_http=spec.get("insecure", False),
        )
    return ChartSource.of_remote(remote, spec["url"], source.root)


def registry_login(data: dict[str, str], url: str) -> tuple[str | None, str | None]:
    if ".dockerconfigjson" not in data:
        return data.get("username"), data.get("password")
    host = url.partition("://")[2].partition("/")[0]
    try:
        for server, entry in orjson.loads(data[".dockerconfigjson"])["auths"].items():
            if server.rpartition("://")[2].partition("/")[0] in (host, f"index.{host}"):
                username, _, password = decode_base64(entry.get("auth", "")).decode().partition(":")
                return entry.get("username", username), entry.get("password", password)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise ReconcilerError("the .dockerconfigjson of spec.secretRef is damaged") from None
    return None, None

"""Finds a cluster and proves who we are.

Files and plugins are first turned into one self-contained kubeconfig, which helm is given too. The
`kubernetes` package serves exec plugins and a pod's account. A plain token or certificate needs
nothing from it, and importing it would be a third of an unchanged pass.
"""

import ssl
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from reconciler.kube import tls
from reconciler.kube.addresses import is_loopback, proxy_for, server_url
from reconciler.kube.kubeconfig import Profile, read_file
from reconciler.kube.profiles import find_profile, read_line, with_environment
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Obj
from reconciler.settings.schema import Cluster

# As often as kubectl's library looks at a token file again.
_REREAD_SECONDS = 60
_PEMS = {
    "certificate-authority": "CA certificate",
    "client-certificate": "client certificate",
    "client-key": "client key",
}
_PROOFS = ("token", "password", "client-key-data")


@dataclass(frozen=True)
class Credentials:
    host: str
    tls: ssl.SSLContext
    authorization: str = field(default="", repr=False)
    namespace: str = "default"
    server_name: str | None = None
    proxy: str | None = field(default=None, repr=False)
    # Seconds after which they should be loaded again; None when they cannot change.
    lifetime: float | None = None
    # The same credentials as a self-contained kubeconfig.
    kubeconfig: Obj = field(default_factory=dict, repr=False)
    # Headers that make requests act as another user.
    impersonation: tuple[tuple[str, str], ...] = ()
    # Where they were found, for pointing kubectl at the same cluster.
    context: str = ""
    files: tuple[Path, ...] = ()
    host_given: bool = False


def load_credentials(cluster: Cluster, earlier: Credentials | None = None) -> Credentials:
    """Blocks, so call it in a thread. A reload stays with the `earlier` context and server."""
    cluster = with_environment(cluster)
    profile = find_profile(cluster, earlier.context if earlier else "")
    server = _server(profile, cluster)
    if earlier and server["server"] != earlier.host:
        raise ReconcilerError(
            f"the kubeconfig now names {server['server']} in place of {earlier.host}",
            remedy="Start reconciler again to work on that cluster.",
        )
    user, lifetime = _user(profile, server, cluster)
    _check_user(user, server)
    return Credentials(
        host=server["server"],
        tls=tls.context(
            _decoded(server, "certificate-authority"),
            _decoded(user, "client-certificate"),
            _decoded(user, "client-key"),
            not server.get("insecure-skip-tls-verify"),
        ),
        authorization=_authorization(user),
        namespace=profile.namespace,
        server_name=server.get("tls-server-name"),
        proxy=server.get("proxy-url"),
        lifetime=lifetime,
        kubeconfig=_kubeconfig(server, user, profile.namespace),
        impersonation=_impersonation(user),
        context=profile.context,
        files=profile.files,
        host_given=bool(cluster.host),
    )


def _server(profile: Profile, cluster: Cluster) -> Obj:
    server = dict(profile.cluster)
    url = server_url(server.get("server", ""))
    server["server"] = str(url).rstrip("/")
    if proxy := proxy_for(url, server.pop("proxy-url", None), cluster.no_proxy):
        server["proxy-url"] = proxy
    if server.get("insecure-skip-tls-verify"):
        server = _without(server, "certificate-authority", "certificate-authority-data")
    return _inlined(server)


def _user(profile: Profile, server: Obj, cluster: Cluster) -> tuple[Obj, float | None]:
    given = profile.user
    user = _inlined(_without(given, "tokenFile", "exec", "auth-provider"))
    if "tokenFile" in given:
        user["token"] = read_line(given["tokenFile"], "token file")
    elif "auth-provider" in given and "token" not in given:
        user["token"] = _provider_token(given["auth-provider"])
    if "token" in user:
        user["token"] = user["token"].strip().removeprefix("Bearer ")
    if "exec" in given and not user.keys() & _PROOFS:
        from reconciler.kube.exec_plugin import run_plugin

        proof, lifetime = run_plugin(given["exec"], server, cluster.request_timeout)
        return user | proof, lifetime
    rotates = cluster.password_file or given.keys() & {"tokenFile", "client-key", "auth-provider"}
    return user, _REREAD_SECONDS if rotates else None


def _provider_token(provider: Obj) -> str:
    """The package would renew it without checking the issuer's certificate, so it is used as is."""
    token = dig(provider, "config", "id-token")
    if provider.get("name") != "oidc" or not isinstance(token, str):
        raise ReconcilerError(
            f"the kubeconfig's auth-provider {provider.get('name')!r} gives no token",
            remedy="Use your provider's exec plugin.",
        )
    return token


def _check_user(user: Obj, server: Obj) -> None:
    for pair in (("username", "password"), ("client-certificate-data", "client-key-data")):
        if len(user.keys() & pair) == 1:
            names = " and a ".join(name.removesuffix("-data").replace("-", " ") for name in pair)
            raise ReconcilerError(f"only one of a {names} is given", remedy="Give both.")
    if "token" in user and "username" in user:
        raise ReconcilerError("both a token and a username are given", remedy="Keep one.")
    if not all("!" <= character <= "~" for character in user.get("token", "")):
        remedy = "Give the token alone, on one line."
        raise ReconcilerError("the token holds spaces or characters beyond ASCII", remedy=remedy)
    url = server_url(server["server"])
    if url.scheme == "http" and user.keys() & _PROOFS and not is_loopback(url):
        message = f"credentials would travel unencrypted to {url}"
        raise ReconcilerError(message, remedy="Use an https address.")


def _authorization(user: Obj) -> str:
    if "username" in user:
        return (
            f"Basic {b64encode(':'.join((user['username'], user['password'])).encode()).decode()}"
        )
    return f"Bearer {user['token']}" if user.get("token") else ""


def _kubeconfig(server: Obj, user: Obj, namespace: str) -> Obj:
    name = "reconciler"
    context = {"cluster": name, "user": name, "namespace": namespace}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "contexts": [{"name": name, "context": context}],
        "clusters": [{"name": name, "cluster": server}],
        "users": [{"name": name, "user": user}],
    }


def _impersonation(user: Obj) -> tuple[tuple[str, str], ...]:
    wanted = {
        "User": user.get("as"),
        "Uid": user.get("as-uid"),
        "Group": user.get("as-groups"),
        **{f"Extra-{quote(k, safe='')}": v for k, v in user.get("as-user-extra", {}).items()},
    }
    headers = tuple(
        (f"Impersonate-{name}", str(value))
        for name, values in wanted.items()
        for value in (values if isinstance(values, list) else [values])
        if value
    )
    if headers and not (user.get("as") and all(value.isprintable() for _, value in headers)):
        remedy = "Name a user too (`as`, or impersonate_user), and keep each name on one line."
        raise ReconcilerError("cannot impersonate as configured", remedy=remedy)
    return headers


def _inlined(fields: Obj) -> Obj:
    """With each certificate or key as data in place of a path."""
    inlined = _without(fields, *_PEMS)
    for name, what in _PEMS.items():
        if f"{name}-data" in fields:
            inlined[f"{name}-data"] = b64encode(_decoded(fields, name)).decode()
        elif name in fields:
            data = tls.pem_blocks(read_file(fields[name], what), f"{what} {fields[name]}")
            inlined[f"{name}-data"] = b64encode(data).decode()
    return inlined


def _decoded(fields: Obj, name: str) -> bytes:
    if f"{name}-data" not in fields:
        return b""
    try:
        return tls.pem_blocks(b64decode(fields[f"{name}-data"]), _PEMS[name])
    except ValueError:
        remedy = "Copy it again, with `kubectl config view --raw`."
        raise ReconcilerError(
            f"the kubeconfig's {name}-data is not base64", remedy=remedy
        ) from None


def _without(fields: Obj, *names: str) -> Obj:
    return {name: value for name, value in fields.items() if name not in names}

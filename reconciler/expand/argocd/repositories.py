"""Where an Application's source is read, with the login that Argo CD's Secrets give for it."""

from dataclasses import replace

from reconciler.expand.charts import ChartSource
from reconciler.expand.fields import unsupported
from reconciler.expand.places import git_place, is_own, override_for, secret_file, ssh_key_file
from reconciler.expand.pool import Scope
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.settings.schema import App, Git, Helm

_LABEL = "argocd.argoproj.io/secret-type"


def plain_url(url: str) -> str:
    return url.lower().rstrip("/").removesuffix(".git")


def place_of(url: str, revision: str | None, scope: Scope) -> App:
    if revision and (revision[0] in "<>=~^" or "*" in revision):
        raise unsupported("a range of versions as a Git revision")
    ref = None if revision in ("", "HEAD") else revision
    place = git_place(url, ref, scope.root)
    if is_own(url, scope.root) or place.repo != url or not (data := _login(url, scope)):
        return place
    login = Git(
        username=data.get("username") or Git.username,
        token_file=secret_file(data.get("password")),
        ssh_key_file=ssh_key_file(data.get("sshPrivateKey")),
        known_hosts_file=scope.root.git.known_hosts_file,
    )
    return git_place(url, ref, scope.root, login)


def chart_of(url: str, name: str, version: str | None, scope: Scope) -> ChartSource:
    """A registry is written with no scheme."""
    if "://" in name:
        raise ReconcilerError("a source's chart is named without a URL")
    address = url if "://" in url else f"oci://{url}"
    data = {} if override_for(address, scope.root) else _login(url, scope)
    remote = Helm(name, address, version) if name else Helm(address, version=version)
    remote = replace(
        remote, username=data.get("username"), password_file=secret_file(data.get("password"))
    )
    return ChartSource.of_remote(remote, address, scope.root)


def _login(url: str, scope: Scope) -> dict[str, str]:
    """That of the repository itself, or else of the longest template that its URL starts with."""

    def plain(text: str) -> str:
        return plain_url(text).removeprefix("oci://") + "/"

    best: tuple[int, dict[str, str]] = 0, {}
    for found in scope.pool.labelled_secrets(scope.key.namespace, _LABEL, scope.definition.holder):
        kind, data = dig(found.manifest.body, "metadata", "labels", _LABEL), found.entries()
        known = plain(data.get("url", ""))
        if kind == "repository" and known == plain(url):
            return data
        if kind == "repo-creds" and plain(url).startswith(known) and len(known) > best[0]:
            best = len(known), data
    return best[1]

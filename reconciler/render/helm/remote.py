"""Fetches a chart from a repository or an OCI registry. Passwords reach helm in memory files."""

import base64
import os
import re
from dataclasses import dataclass

import orjson

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin
from reconciler.render import cache, programs
from reconciler.render.helm.errors import said
from reconciler.render.interface import Request
from reconciler.settings.schema import Helm

EXACT_VERSION = re.compile(r"=?v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?")
_NETWORK_SETTINGS = ("http_proxy", "https_proxy", "no_proxy", "ssl_cert_file", "ssl_cert_dir")
_PULLED: cache.Memory[bytes] = cache.Memory()


@dataclass(frozen=True)
class Remote:
    """`name` is a chart of the repository at `url`, and empty when `url` is the chart itself."""

    url: str
    name: str = ""
    version: str = ""

    @classmethod
    def of(cls, chart: str, repo: str | None, version: str | None, origin: Origin) -> "Remote":
        url, name = (chart, "") if "://" in chart or not repo else (repo.rstrip("/"), chart)
        if not re.match(r"(?:https?|oci)://[^/@\[\s]|(?:https?|oci)://\[[\w:]+\]", url):
            raise ReconcilerError(
                f"the chart {chart.rpartition('@')[2]} has no repository",
                origin,
                remedy="Give the URL of one, starting with https:// or oci://.",
            )
        if "@" in _server(url):
            raise ReconcilerError(
                "a chart's URL holds credentials",
                origin,
                remedy="Use helm.username and helm.password_file.",
            )
        if url.startswith("oci://") and name:
            url, name = f"{url}/{name}", ""
        return cls(url, name, version or "")

    @property
    def pinned(self) -> bool:
        tag = self.url.rpartition("/")[2].partition(":")[2]
        # A comma means "and", so an exact version after one settles a range.
        last = (self.version or tag).rpartition(",")[2].strip()
        alternatives = {each.rpartition(",")[2].strip() for each in self.version.split("||")}
        return "@sha256:" in self.url or (
            len(alternatives) == 1 and bool(EXACT_VERSION.fullmatch(last))
        )

    def __str__(self) -> str:
        return f"{self.url.partition('?')[0]}/{self.name}".removesuffix("/")


def fetch(remote: Remote, request: Request, origin: Origin) -> bytes:
    """The chart's archive. An exact version is fetched once."""
    settings = request.app.helm or Helm()
    login = _login(remote, settings, origin)
    if not remote.pinned:
        return _pull(remote, settings, login, origin)
    # With the user's name in it, an app without the login cannot read a private chart from here.
    digest = cache.digest_of("chart", remote.url, remote.name, remote.version, *login[:1])
    if (archive := _PULLED.get(digest)) is None:
        if stored := cache.load(request.cache_dir, digest):
            archive = base64.b64decode(stored)
        else:
            archive = _pull(remote, settings, login, origin)
            cache.store(request.cache_dir, digest, base64.b64encode(archive).decode())
        _PULLED.put(digest, archive, len(archive))
    return archive


def _server(url: str) -> str:
    return re.split(r"[/?#]", url.partition("://")[2])[0]


def _login(remote: Remote, settings: Helm, origin: Origin) -> tuple[str, ...]:
    """Only the server that the config names gets it: a dependency can name any other."""
    named = settings.chart if settings.chart and "://" in settings.chart else settings.repo or ""
    same = _server(named) == _server(remote.url) and named[:5] == remote.url[:5]
    if not (same and settings.password_file):
        return ()
    try:
        password = settings.password_file.read_text("utf-8-sig", "replace").rstrip("\r\n")
    except OSError as error:
        message = f"cannot read helm.password_file {settings.password_file}: {error.strerror}"
        raise ReconcilerError(message, origin) from None
    return settings.username or "", password


def _pull(remote: Remote, settings: Helm, login: tuple[str, ...], origin: Origin) -> bytes:
    ca_file = str(settings.ca_file or "")
    repository = {
        "name": "source",
        "url": remote.url if remote.name else remote.url.rpartition("/")[0],
        "caFile": ca_file,
        **dict(zip(("username", "password"), login, strict=False)),
    }
    token = base64.b64encode(":".join(login).encode()).decode()
    # Helm sends a repository's login with an archive's URL only if that is in the index.
    listed = {"name": "chart", "version": "0.0.0", "urls": [remote.url]}
    index = {"apiVersion": "v1", "entries": {"chart": [listed]}}
    files = {
        "repositories.yaml": orjson.dumps(
            {"repositories": [] if remote.url.startswith("oci:") else [repository]}
        ),
        "registry.json": orjson.dumps(
            {"auths": {_server(remote.url): {"auth": token}} if login else {}}
        ),
    }
    environment = {
        key: value for key, value in os.environ.items() if key.lower() in _NETWORK_SETTINGS
    }
    indexes = {} if remote.name else {"index/source-index.yaml": orjson.dumps(index)}
    with programs.staged(files | indexes, files) as (folder, descriptors):

        def helm(*args: str) -> None:
            flags = ["--repository-config=repositories.yaml", "--registry-config=registry.json"]
            programs.run(
                "helm",
                [*flags, "--repository-cache=index", *args],
                cwd=folder,
                env=environment,
                origin=origin,
                explains_on_stdout=True,
                pass_fds=descriptors,
            )

        (folder / "pulled").mkdir()
        flags = [f"--version={remote.version}", f"--ca-file={ca_file}", "--destination=pulled"]
        flags += ["--plain-http"] if settings.plain_http else []
        try:
            if remote.name:
                helm("repo", "update")
            helm("pull", *flags, f"source/{remote.name}" if remote.name else remote.url)
        except programs.ProgramFailed as failure:
            raise ReconcilerError(
                f"cannot fetch the chart {remote}: {said(failure.stderr)}", origin
            ) from None
        return next((folder / "pulled").iterdir()).read_bytes()

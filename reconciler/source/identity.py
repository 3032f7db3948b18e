"""One name for a repo however it is spelt, so that an app stays itself when its URL is retyped."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from reconciler.settings.repo_url import SCHEME, SCP_LIKE, is_url
from reconciler.source.git import Runner

_LOCAL_TIMEOUT = 30
_DEFAULT_PORTS = {"https": ":443", "http": ":80"}


@dataclass(frozen=True, slots=True)
class Place:
    repo: str  # `host/path`, or an absolute path. Never holds a credential.
    prefix: str = ""  # A folder's place in its checkout.


def locate(repo: str) -> Place:
    if not repo:
        return Place("")
    if is_url(repo):
        return Place(_identity(repo))
    folder = Path(os.path.realpath(repo))
    if top := checkout_top(folder):
        prefix = "/".join(folder.relative_to(top).parts)
        return Place(_identity(origin_of(top) or str(top)), prefix)
    return Place(_identity(str(folder)) if is_bare(folder) else str(folder))


def checkout_top(folder: Path) -> Path | None:
    """The top of the checkout, linked work tree or submodule that holds a real path."""
    for candidate in (folder, *folder.parents):
        if any(os.path.isfile(candidate / name) for name in (".git/HEAD", ".git")):  # noqa: PTH113
            return candidate
    return None


def is_bare(folder: Path) -> bool:
    return all(os.access(folder / name, os.F_OK) for name in ("HEAD", "objects", "refs"))


def origin_of(top: Path) -> str:
    """A URL, an absolute path, or nothing."""
    git = Runner(top / ".git", _LOCAL_TIMEOUT)
    origin = git.text("config", "--local", "--default=", "--get", "remote.origin.url")
    return origin if not origin or is_url(origin) else str(top / origin)


def local_path(address: str) -> str | None:
    """The folder that a path or file URL stands for; None for a repo on a server."""
    if address.lower().startswith("file://"):
        return unquote(address[len("file://") :].removeprefix("localhost"))
    return None if is_url(address) else address


def _identity(address: str) -> str:
    if (folder := local_path(address)) is not None:
        return _without_suffix(os.path.realpath(folder))
    if match := SCHEME.match(address):
        rest = re.split(r"[?#]", address[match.end() :].rpartition("@")[2])[0]
        host, _, path = unquote(rest).partition("/")
        # A forge's SSH port says nothing about which repo is meant; its web port does.
        host = re.sub(_DEFAULT_PORTS.get(match[1].lower(), r":\d+") + "$", "", host)
    else:
        match = SCP_LIKE.fullmatch(address)
        assert match
        host, path = match[2], match[3]
    return _without_suffix(re.sub("/+", "/", f"{host.lower()}/{path}"))


def _without_suffix(path: str) -> str:
    return path.rstrip("/").removesuffix(".git").rstrip("/") or "/"

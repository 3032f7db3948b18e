"""From a URL in a definition to where its files are read, and with whose credentials.

A definition is not trusted with the host: only the user's own settings lead to a folder.
"""

import functools
import os
import posixpath
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import IO

from reconciler.model.errors import ReconcilerError
from reconciler.settings.repo_url import check_ref, check_url, is_url
from reconciler.settings.schema import App, Git
from reconciler.source.identity import checkout_top, is_bare, local_path, locate, origin_of
from reconciler.source.sources import is_live_folder

_USUAL_BRANCHES = ("main", "master")
_SITE = re.compile(r"(?:[\w+.-]+://)?[^/]*?(?=/|$)")


@functools.lru_cache(1024)
def _identity(address: str) -> str:
    """For a folder this asks Git, and every definition asks it again."""
    return locate(address).repo


def override_for(url: str, root: App) -> str | None:
    wanted = _identity(url) if is_url(url) else None
    found = (to for named, to in root.source_overrides.items() if _identity(named) == wanted)
    return next(found, None)


def is_own(url: str, root: App) -> bool:
    """Whether the URL stands for the configured app's repo."""
    return is_url(url) and _identity(override_for(url, root) or url) == _identity(root.repo)


def own_checkout(root: App) -> App:
    """Paths in a definition start at the top of the repo, also when the app's start lower."""
    top = None if is_url(root.repo) or not root.repo else checkout_top(Path(root.repo).resolve())
    return App(repo=str(top) if top else root.repo, ref=root.pin or root.ref, git=root.git)


def clean_path(path: str | None) -> str:
    """From the top of the repo. As for both tools, `..` stops there."""
    return posixpath.normpath(f"/{(path or '').lstrip('/')}").lstrip("/") or "."


def git_place(url: str, ref: str | None, root: App, login: Git | None = None) -> App:
    """`login` is what the definition's own Secret gives."""
    try:
        if ref:
            check_ref(ref)
        if is_url(url):
            check_url(url)
    except ValueError as error:
        raise ReconcilerError(str(error)) from None
    if mirror := override_for(url, root):
        has_refs = is_url(mirror) or is_bare(Path(mirror))
        return App(repo=mirror, ref=ref if has_refs else None, git=_lent(mirror, root))
    if is_own(url, root):
        if _is_followed(ref, root):
            return own_checkout(root)
        if is_url(root.repo) or local_path(url) is not None:
            return replace(own_checkout(root), ref=ref)
    if local_path(url) is not None:
        remedy = "Give an https or ssh URL. --override-source reads a URL from a folder."
        raise ReconcilerError("a child app cannot read a path on this host", remedy=remedy)
    return App(repo=url, ref=ref, git=login or _lent(url, root))


def _is_followed(ref: str | None, root: App) -> bool:
    """A tag, a commit or another environment's branch is never swapped for the parent's files."""
    branch = (ref or "HEAD").removeprefix("refs/heads/")
    if is_live_folder(root):
        return branch in ("HEAD", *_USUAL_BRANCHES)
    return branch == (root.ref or "HEAD").removeprefix("refs/heads/")


def _lent(url: str, root: App) -> Git:
    """The configured app's token and key go to its own server alone."""
    home = own_checkout(root).repo
    if home and not is_url(home) and checkout_top(Path(home)):
        home = origin_of(Path(home))
    if is_url(home) and _site(url) == _site(home):
        signed = is_own(url, root)
        return (
            root.git if signed else replace(root.git, allowed_signers_file=None, gpg_keys_file=None)
        )
    return Git(known_hosts_file=root.git.known_hosts_file, timeout=root.git.timeout)


def _site(url: str) -> str:
    site = _SITE.match(url) if "://" in url else None
    return (site[0] if site else url.partition(":")[0]).lower()


def secret_file(text: str | None) -> Path | None:
    """A file for a program that reads a credential from one. It ends with this process."""
    if not text:
        return None
    file = _held(text)
    return Path(file.name if isinstance(file.name, str) else f"/proc/{os.getpid()}/fd/{file.name}")


def ssh_key_file(key: str | None) -> Path | None:
    return secret_file(key and key.strip() + "\n")  # ssh refuses one with no final newline.


@functools.cache
def _held(text: str) -> IO[bytes]:
    in_memory = hasattr(os, "memfd_create")
    file = os.fdopen(os.memfd_create("login"), "wb") if in_memory else tempfile.NamedTemporaryFile()  # noqa: SIM115
    os.fchmod(file.fileno(), 0o600)
    file.write(text.encode())
    file.flush()
    return file

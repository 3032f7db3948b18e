"""The tree to check out for a commit: its own, with each submodule's files grafted in.

One plain tree keeps checkouts incremental and free of `.git` files, with or without submodules.
"""

import os
import re
from dataclasses import dataclass, replace

from reconciler.model.errors import ReconcilerError
from reconciler.settings.repo_url import is_url
from reconciler.source.git import ISOLATED, GitError
from reconciler.source.identity import local_path
from reconciler.source.remote import Remote
from reconciler.source.store import Store

MAX_ENTRIES = 500_000
MAX_BYTES = 4 * 2**30
MAX_SUBMODULES = 200
MAX_DEPTH = 10
_MAX_LISTING = 128 * 2**20
_SIZE = re.compile(rb"(?:^|\0)\d+ blob \w+ +(\d+)\t")
_GITLINK = re.compile(rb"(?:^|\0)160000 commit (\w+) +-\t([^\0]+)")


@dataclass
class TreeBuilder:
    """Used once, inside `Store.write`. The counts cover the submodules too."""

    store: Store
    entries: int = 0
    size: int = 0
    submodules: int = 0

    def build(self, remote: Remote, commit: str, base: str, depth: int = 0) -> str:
        """`base` is the address that relative submodule URLs start from."""
        links = self._links(remote, commit)
        if not links or not remote.options.submodules:
            return commit
        self.submodules += len(links)
        if depth >= MAX_DEPTH or self.submodules > MAX_SUBMODULES:
            raise ReconcilerError(f"over {MAX_SUBMODULES} submodules, or {MAX_DEPTH} levels")
        declared = self._declared(commit)
        index = {**ISOLATED, "GIT_INDEX_FILE": str(self.store.scratch / f"index-{depth}")}
        git = replace(self.store.git, env={**index, "GIT_WORK_TREE": str(self.store.scratch)})
        git.run("read-tree", commit)
        for path, linked in links.items():
            if declared.get(path, {}).get("update") == "none":
                continue
            try:
                child = _submodule(remote, base, declared.get(path, {}).get("url"))
                tree = self.build(child, self.store.download(child, linked), child.url, depth + 1)
            except ReconcilerError as error:
                raise type(error)(f"submodule {path!r}: {error}") from None
            git.run("update-index", "--force-remove", "--", path)
            git.run("read-tree", f"--prefix={path}/", tree)
        return git.text("write-tree")

    def _links(self, remote: Remote, commit: str) -> dict[str, str]:
        """Each submodule's commit. Refuses a tree that would fill the disk, as a tiny one can."""
        listing = self.store.git.run("ls-tree", "-r", "-t", "-l", "-z", commit, limit=_MAX_LISTING)
        self.entries += listing.count(b"\0")
        if len(listing) >= _MAX_LISTING or self.entries > MAX_ENTRIES:
            raise ReconcilerError(f"{remote.url} has more than {MAX_ENTRIES:,} files and folders")
        self.size += sum(map(int, _SIZE.findall(listing)))
        if self.size > MAX_BYTES:
            raise ReconcilerError(f"{remote.url} has more than {MAX_BYTES >> 30} GiB of files")
        return {os.fsdecode(path): linked.decode() for linked, path in _GITLINK.findall(listing)}

    def _declared(self, commit: str) -> dict[str, dict[str, str]]:
        """The settings in .gitmodules, by path."""
        if not self.store.git.run("ls-tree", commit, ".gitmodules"):
            return {}
        try:
            listing = self.store.git.text(
                "config", "--no-includes", "-z", "--list", f"--blob={commit}:.gitmodules"
            )
        except GitError as error:
            raise GitError(f"cannot read .gitmodules: {error}") from None
        sections: dict[str, dict[str, str]] = {}
        for entry in listing.split("\0"):
            name, _, value = entry.partition("\n")
            section, _, key = name.rpartition(".")
            sections.setdefault(section, {})[key] = value
        return {keys["path"].rstrip("/"): keys for keys in sections.values() if "path" in keys}


def _submodule(parent: Remote, base: str, url: str | None) -> Remote:
    if not url:
        # Leaving the folder empty would prune whatever was deployed from it.
        raise ReconcilerError(
            "it has no URL in .gitmodules",
            remedy="Add one, remove the submodule, or set git.submodules to false.",
        )
    if url.startswith(("./", "../")):
        url = join_url(base, url)
    # Some forges put the user's name in the URLs they offer for copying.
    url = re.sub(r"(?i)^(https?://)[^/:]*@", r"\1", url)
    if local_path(url) is not None and not parent.is_local:
        raise ReconcilerError("a remote repo's submodule may not be a local path")
    if not is_url(url) and not url.startswith("/"):
        raise ReconcilerError("its URL must be absolute, or start with ./ or ../")
    return replace(parent, url=url)


def join_url(base: str, relative: str) -> str:
    """A relative submodule URL, which can never leave the host of `base`."""
    match = re.match(r"\w+://[^/]*/?|[^/]*:/?|/", base)
    assert match
    root = match[0] if match[0].endswith(("/", ":")) else match[0] + "/"
    parts = [part for part in base[match.end() :].split("/") if part]
    for step in relative.split("/"):
        if step == "..":
            if not parts:
                raise ReconcilerError("its relative URL climbs above the server's root")
            parts.pop()
        elif step not in ("", "."):
            parts.append(step)
    return root + "/".join(parts)

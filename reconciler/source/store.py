"""The cached commits of one repo: a shallow bare repository that stays small and heals itself.

objects.git/   Each commit is fetched without history, and kept by `refs/kept/ID`.
commits/ID     The commit object again, so that a known commit needs no Git command.
               Its time is the commit's last use.
commits/ID.*   The tree to check out, kept by `refs/kept/ID.*`.
wanted/        The commits that apps last asked for, which are never dropped.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from reconciler.source.git import GitError, Runner
from reconciler.source.locks import locked
from reconciler.source.remote import Remote

# This many unwanted commits are kept for rollbacks; at twice as many, the older half goes.
KEPT = 50
ID_LENGTHS = {40: "sha1", 64: "sha256"}
# Files are checked out as committed, whatever the repo's .gitattributes say.
_ATTRIBUTES = "* -text -eol -ident -filter -working-tree-encoding\n"
_FETCH = ["fetch", "--quiet", "--depth=1", "--no-tags", "--no-recurse-submodules"]

_T = TypeVar("_T")


def file_name(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:24]


class Store:
    def __init__(self, folder: Path, timeout: float) -> None:
        self.folder = folder
        self.scratch = folder / "scratch"  # For whoever is `writing`.
        self._git_dir = folder / "objects.git"
        self._commits = folder / "commits"
        self._wanted = folder / "wanted"
        self.git = Runner(self._git_dir, timeout)
        for part in (self._commits, self._wanted):
            part.mkdir(parents=True, exist_ok=True)

    def commit(self, commit: str) -> bytes | None:
        """The commit object, if it was fetched before."""
        with suppress(FileNotFoundError):
            raw = (self._commits / commit).read_bytes()
            stored = b"commit %d\0%s" % (len(raw), raw)
            if hashlib.new(ID_LENGTHS[len(commit)], stored).hexdigest() == commit:
                os.utime(self._commits / commit)
                return raw
        return None

    def expand(self, prefix: str) -> str | None:
        """The whole id of the one cached commit that starts so."""
        found = [path.name for path in self._commits.glob(f"{prefix}*") if not path.suffix]
        return found[0] if len(found) == 1 else None

    def tree(self, name: str) -> str | None:
        with suppress(FileNotFoundError):
            tree = (self._commits / name).read_text(errors="replace")
            return tree if len(tree) in ID_LENGTHS and tree.isalnum() else None
        return None

    def want(self, holder: str, commit: str) -> None:
        path = self._wanted / file_name(holder)
        with suppress(FileNotFoundError):
            if path.read_bytes() == commit.encode():
                return
        path.write_text(commit)

    def write(self, work: Callable[[], _T]) -> _T:
        """Runs `work` as the only writer, and once more from nothing if the cache is damaged."""
        with self._writing():
            try:
                self._compact()
                return work()
            except GitError:
                # A failure of the network or the server must cost us nothing we have.
                if not self._wipe_if_damaged():
                    raise
            return work()

    def repair(self) -> None:
        """For a reader that failed: damaged objects are dropped, to be fetched again."""
        with self._writing():
            self._wipe_if_damaged()

    def download(self, remote: Remote, commit: str, ref: str = "") -> str:
        """Makes sure of a commit and returns its id, which differs if `ref` has just moved.

        Only inside `write`, like `keep_tree`.
        """
        if self.commit(commit) and self._has(commit):
            return commit
        if ref:
            return self._fetch(remote, ref, len(commit))
        if len(commit) in ID_LENGTHS:
            with suppress(GitError):  # Not every server lets a commit be fetched by its id.
                return self._fetch(remote, commit, len(commit))
        return self._search_history(remote, commit)

    def keep_tree(self, name: str, tree: str) -> None:
        self.git.run("update-ref", f"refs/kept/{name}", tree)
        (self._commits / name).write_text(tree)

    def _has(self, commit: str) -> bool:
        kept = f"refs/kept/{commit}"
        return self._git_dir.exists() and bool(self.git.run("for-each-ref", kept))

    def _fetch(self, remote: Remote, what: str, id_length: int) -> str:
        if not self._git_dir.exists():
            self._create(ID_LENGTHS[id_length])
        remote.run(self._git_dir, _FETCH, f"+{what}:refs/incoming")
        answer = self.git.run("cat-file", "--batch", stdin=b"refs/incoming^{commit}\n")
        header, _, raw = answer.partition(b"\n")
        if not raw:
            raise GitError(f"{what} of {remote.url} is not a commit")
        commit = header.split()[0].decode()
        self.git.run("update-ref", f"refs/kept/{commit}", commit)
        (self._commits / commit).write_bytes(raw[:-1])
        return commit

    def _search_history(self, remote: Remote, prefix: str) -> str:
        """Clones everything aside and takes the one commit, so that the cache stays shallow."""
        clone = self.scratch / "history.git"
        shutil.rmtree(clone, ignore_errors=True)
        remote.run(None, ["clone", "--quiet", "--bare", "--template="], clone)
        git = Runner(clone, self.git.timeout)
        try:
            commit = git.text("rev-parse", "--verify", prefix + "^{commit}")
        except GitError as error:
            if "ambiguous" in str(error):
                raise GitError(f"several commits start with {prefix}; give more digits") from None
            raise remote.unknown(prefix) from None
        git.run("update-ref", "refs/found", commit)
        return self._fetch(Remote(str(clone), remote.options, ""), "refs/found", len(commit))

    def _create(self, object_format: str) -> None:
        new = self.scratch / "new.git"
        flags = ["--quiet", "--bare", "--template=", f"--object-format={object_format}"]
        Runner(None, self.git.timeout).run("init", *flags, new)
        (new / "info").mkdir()
        (new / "info" / "attributes").write_text(_ATTRIBUTES)
        new.rename(self._git_dir)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with locked(self.folder / "objects.lock", 2 * self.git.timeout):
            # We are the only writer, so these were left by a Git that was killed.
            for pattern in ("**/*.lock", "objects/pack/tmp_*", "objects/pack/*.keep"):
                for leftover in self._git_dir.glob(pattern):
                    leftover.unlink(missing_ok=True)
            shutil.rmtree(self.scratch, ignore_errors=True)
            self.scratch.mkdir(exist_ok=True)
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    def _wipe_if_damaged(self) -> bool:
        if not self._git_dir.exists():
            return False
        try:
            # Not fsck, which also objects to oddities that the repo's own authors committed.
            self.git.run("rev-list", "--all", "--verify-objects", "--quiet")
        except GitError:
            self._git_dir.rename(self.scratch / "damaged.git")
            return True
        return False

    def _compact(self) -> None:
        commits = [path for path in self._commits.iterdir() if not path.suffix]
        if len(commits) < 2 * KEPT or not self._git_dir.exists():
            return
        wanted = {path.read_text(errors="replace") for path in self._wanted.iterdir()}
        spare = [path for path in commits if path.name not in wanted]
        if len(spare) < 2 * KEPT:
            return
        old = {path.name for path in sorted(spare, key=lambda p: p.stat().st_mtime_ns)[:-KEPT]}
        dropped = [path for path in self._commits.iterdir() if path.stem in old]
        for path in dropped:
            path.unlink()
        deletions = "".join(f"delete refs/kept/{path.name}\n" for path in dropped)
        self.git.run("update-ref", "--stdin", stdin=deletions.encode())
        self.git.run("repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index")
        self.git.run("prune", "--expire=now")

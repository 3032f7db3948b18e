"""An app's repo or folder, as a revision and its files. Safe across threads and processes."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from reconciler.model.errors import ReconcilerError
from reconciler.settings.repo_url import check_ref, is_url
from reconciler.settings.schema import App
from reconciler.source.changed import Changed, changed_between
from reconciler.source.checkouts import checked_out
from reconciler.source.git import GitError, Runner
from reconciler.source.identity import checkout_top, is_bare, locate, origin_of
from reconciler.source.remote import Remote
from reconciler.source.revision import Revision, parse_commit
from reconciler.source.sharing import SharedCalls
from reconciler.source.signatures import verify_commit
from reconciler.source.store import ID_LENGTHS, Store, file_name
from reconciler.source.trees import TreeBuilder

# Fewer digits could be a deleted branch, such as `2024`, that happens to match a commit.
_COMMIT = re.compile(r"[0-9a-fA-F]{7,64}")


def is_live_folder(app: App) -> bool:
    """Whether the app's files are read where they lie, so that they can change at any time."""
    return bool(app.repo) and not (is_url(app.repo) or app.ref or is_bare(Path(app.repo)))


class Sources:
    def __init__(self, cache_dir: Path) -> None:
        self._root = cache_dir.absolute()
        self._lookups: SharedCalls[str] = SharedCalls()

    def fetch(self, app: App) -> Revision:
        """What the app's ref points at now."""
        if not app.repo:
            return Revision("")
        with _disk_errors():
            if is_live_folder(app):
                return _folder_revision(app)
            repo = self._repo(app)
            key = (repo.remote, app.ref)
            commit = self._lookups.call(key, lambda: repo.latest(app.ref or "HEAD"))
            return repo.accept(commit, f"{app.name} fetched")

    def pinned(self, app: App, commit: str) -> Revision:
        """A given commit. The remote is asked only if the cache lacks it."""
        if not app.repo:
            return Revision("")
        if is_live_folder(app):
            raise ReconcilerError(
                f"{app.repo} is read as a folder, which has no earlier revisions",
                remedy="Set ref to deploy its commits instead.",
            )
        with _disk_errors():
            repo = self._repo(app)
            return repo.accept(repo.find(commit), f"{app.name} pinned")

    def verify(
        self, app: App, revision: Revision, allowed_signers: Path | None, gpg_keys: Path | None
    ) -> None:
        """Raises unless a listed key signed the commit. `fetch` and `pinned` do this already."""
        if not app.repo or is_live_folder(app):
            raise _unsignable(app)
        with _disk_errors():
            repo = self._repo(app)
            commit = repo.find(revision.id)
            verify_commit(commit, repo.raw(commit), allowed_signers, gpg_keys, app.git.timeout)

    def changed(self, app: App, old: Revision, new: Revision) -> Changed | None:
        """None when that cannot be told."""
        if not app.repo or is_live_folder(app):
            return None
        with suppress(ReconcilerError, OSError):
            return self._repo(app).changed(old.id, new.id)
        return None

    @contextmanager
    def checkout(self, app: App, revision: Revision) -> Iterator[Path]:
        """The root of the revision's files, which others share: do not write there."""
        with ExitStack() as held:
            with _disk_errors():
                if not app.repo:
                    root = self._private("empty")
                elif is_live_folder(app):
                    root = _folder(app)
                else:
                    root = self._repo(app).files(revision.id, held)
            yield root

    def _private(self, name: str) -> Path:
        self._root.mkdir(mode=0o700, parents=True, exist_ok=True)
        # We own the folders below, but the cache folder itself may be a shared volume's root.
        folder = self._root / name
        folder.mkdir(mode=0o700, exist_ok=True)
        status = folder.lstat()
        if status.st_uid != os.geteuid():
            raise ReconcilerError(
                f"the cache {folder} belongs to another user", remedy="Use another --state-dir."
            )
        if status.st_mode & 0o077:
            folder.chmod(0o700)
        return folder

    def _repo(self, app: App) -> "_Repo":
        url, prefix = app.repo, ""
        if not is_url(url):
            folder = _folder(app).resolve()
            top = folder if is_bare(folder) else checkout_top(folder)
            if not top:
                raise ReconcilerError(f"{folder} is not in a Git repo", remedy="Remove ref.")
            url, prefix = str(top), str(folder.relative_to(top))
        remote = Remote(url, app.git, home=url)
        name = file_name(locate(url).repo if is_url(url) else url)
        return _Repo(app, remote, Store(self._private("repos") / name, app.git.timeout), prefix)


class _Repo:
    """One app's view of a remote and its cache."""

    def __init__(self, app: App, remote: Remote, store: Store, prefix: str) -> None:
        self.app, self.remote, self.store, self.prefix = app, remote, store, prefix

    def latest(self, ref: str) -> str:
        try:
            check_ref(ref)
        except ValueError as error:
            raise ReconcilerError(f"ref: {error}") from None
        if _COMMIT.fullmatch(ref) and len(ref) in ID_LENGTHS:
            return self.find(ref)
        if found := self.remote.resolve(ref):
            name, commit = found
            return commit if self.store.commit(commit) else self._download(commit, name)
        if _COMMIT.fullmatch(ref):
            return self.find(ref)
        raise self.remote.unknown(ref)

    def find(self, commit: str) -> str:
        """The whole id of a commit, which is then in the cache."""
        if not _COMMIT.fullmatch(commit):
            raise ReconcilerError(f"{commit!r} is not a commit id of at least 7 hex digits")
        commit = commit.lower()
        known = commit if len(commit) in ID_LENGTHS else self.store.expand(commit)
        return known if known and self.store.commit(known) else self._download(commit)

    def raw(self, commit: str) -> bytes:
        raw = self.store.commit(commit)
        if raw is None:
            raise ReconcilerError(f"commit {commit[:12]} left the cache", remedy="Try again.")
        return raw

    def accept(self, commit: str, holder: str) -> Revision:
        """Checks the signature before anything that the commit names is fetched."""
        raw, git = self.raw(commit), self.app.git
        if git.allowed_signers_file or git.gpg_keys_file:
            verify_commit(commit, raw, git.allowed_signers_file, git.gpg_keys_file, git.timeout)
        self._tree(commit)
        self.store.want(holder, commit)
        return parse_commit(commit, raw)

    def files(self, commit: str, held: ExitStack) -> Path:
        commit, ref = self.find(commit), self.app.ref or "HEAD"
        try:
            root = held.enter_context(checked_out(self.store, self._tree(commit), ref))
        except GitError:
            self.store.repair()
            tree = self.store.write(lambda: self._build(commit))
            root = held.enter_context(checked_out(self.store, tree, ref))
        folder = root / self.prefix
        if not folder.is_dir() or not folder.resolve().is_relative_to(root.resolve()):
            raise ReconcilerError(f"commit {commit[:12]} has no folder {self.prefix}")
        return folder

    def changed(self, old: str, new: str) -> Changed | None:
        before = None if self.prefix else self.store.tree(self._tree_name(old))
        return changed_between(self.store.git, before, self._tree(new)) if before else None

    def _download(self, commit: str, ref: str = "") -> str:
        return self.store.write(lambda: self.store.download(self.remote, commit, ref))

    def _tree_name(self, commit: str) -> str:
        return f"{commit}.{'whole' if self.app.git.submodules else 'alone'}"

    def _tree(self, commit: str) -> str:
        name = self._tree_name(commit)
        return self.store.tree(name) or self.store.write(
            lambda: self.store.tree(name) or self._build(commit)
        )

    def _build(self, commit: str) -> str:
        self.store.download(self.remote, commit)
        url = self.remote.url
        # As for Git, a checkout's relative submodule URLs start from its origin.
        base = (not is_url(url) and not is_bare(Path(url)) and origin_of(Path(url))) or url
        tree = TreeBuilder(self.store).build(self.remote, commit, base)
        self.store.keep_tree(self._tree_name(commit), tree)
        return tree


def _folder(app: App) -> Path:
    folder = Path(app.repo).absolute()
    if not folder.is_dir():
        raise ReconcilerError(f"{folder} is not a folder", remedy="Give a folder or a Git URL.")
    return folder


def _folder_revision(app: App) -> Revision:
    if app.git.allowed_signers_file or app.git.gpg_keys_file:
        raise _unsignable(app)
    if top := checkout_top(_folder(app).resolve()):
        with suppress(GitError):
            git = Runner(top / ".git", app.git.timeout)
            header, _, raw = git.run("cat-file", "--batch", stdin=b"HEAD\n").partition(b"\n")
            if raw:  # A new repo has no commit yet.
                return parse_commit(header.split()[0].decode(), raw)
    return Revision("")


def _unsignable(app: App) -> ReconcilerError:
    return ReconcilerError(
        f"signed commits are required, but {app.repo or 'the app'} is not read from a commit",
        remedy="Set ref, or use a Git URL.",
    )


@contextmanager
def _disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ReconcilerError(
            f"cannot use {error.filename or 'the Git cache'}: {error.strerror}",
            remedy="Check its permissions and the free space.",
        ) from None

"""Finds the commit that a name such as `origin/main` or `HEAD~1` stands for in a checkout."""

from pathlib import Path

from reconciler.model.errors import ReconcilerError
from reconciler.source.git import GitError, Runner
from reconciler.source.identity import checkout_top, is_bare


def commit_named(folder: Path, name: str, timeout: float) -> str:
    """As Git itself reads the name there. Nothing is fetched, and the checkout is not touched."""
    top = checkout_top(folder.resolve())
    if not (top or is_bare(folder)):
        remedy = "Give a checkout or a Git URL."
        raise ReconcilerError(f"{folder} is not in a Git repo, so it has no {name}", remedy=remedy)
    git = Runner(top / ".git" if top and not is_bare(folder) else folder, timeout)
    try:
        return git.text("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except GitError:
        message = f"{top or folder} has no branch, tag or commit {name!r}"
        raise ReconcilerError(message, remedy=_how_to_fetch(name)) from None


def _how_to_fetch(name: str) -> str:
    branch = name.removeprefix("origin/")
    if branch == name:
        return "Fetch it if the checkout is shallow. A remote's branch is origin/NAME."
    return f"Fetch it first: git fetch --depth=1 origin {branch}:refs/remotes/{name}"

"""What differs between two commits, so that an app whose files did not change need not render."""

import os
import posixpath
from collections.abc import Iterable, Iterator

from reconciler.source.git import Runner

_LINK = b"120000 "


class Changed:
    def __init__(self, paths: Iterable[str]) -> None:
        self._paths = set(paths)
        self._folders = {folder for path in self._paths for folder in _above(path)}
        self.names = {posixpath.basename(path) for path in self._paths}

    def reaches(self, path: str) -> bool:
        """Whether a file or folder may read differently now."""
        path = posixpath.normpath(path.lstrip("/") or ".")
        return path in self._folders or not self._paths.isdisjoint([path, *_above(path)])


def _above(path: str) -> Iterator[str]:
    while path != ".":
        path = posixpath.dirname(path) or "."
        yield path


def changed_between(git: Runner, old_tree: str, new_tree: str) -> Changed:
    """Every link counts as changed, since what it leads to may have."""
    different = git.run("diff-tree", "-r", "-z", "--name-only", old_tree, new_tree).split(b"\0")
    entries = git.run("ls-tree", "-r", "-z", new_tree).split(b"\0")
    links = [entry.partition(b"\t")[2] for entry in entries if entry.startswith(_LINK)]
    return Changed(os.fsdecode(path) for path in (*different, *links) if path)

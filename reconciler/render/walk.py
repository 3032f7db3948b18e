"""Finds what an app's `path` holds: single files, and folders that a renderer takes whole."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from reconciler.formats import limits
from reconciler.model.errors import ReconcilerError, suggest
from reconciler.model.objects import Origin
from reconciler.render import checkout
from reconciler.render.filters import IGNORE_FILE, Patterns, app_patterns, ignore_file, is_ignored
from reconciler.render.problems import Problems
from reconciler.settings.schema import App

SUFFIXES = (".yaml", ".yml", ".json", ".j2")
# Emacs's locks and macOS's resource forks carry the name of the file that they belong to.
_LITTER = (".#", "._")
_FILE_NAME = re.compile(r".+\.[A-Za-z]{2,}")


def walk(root: Path, app: App, whole: Callable[[Path], bool], problems: Problems) -> list[Path]:
    """In the order of `path`, then by name, each once. `root` is a real path."""
    found: dict[Path, None] = {}
    for entry in app.path:
        with problems:
            start = _start(root, entry)
            if start.is_dir():
                name = "" if start == root else f"{checkout.name_of(root, start)}/"
                include, exclude = app_patterns(app.include, name), app_patterns(app.exclude, name)
                walker = _Walker(root, app.recursive, whole, problems, include, exclude)
                found.update(dict.fromkeys(walker.folder(start, name, _inherited(root, name))))
            else:
                found[start] = None
    return list(found)


def _start(root: Path, entry: str) -> Path:
    start = checkout.resolve(root, root, entry)
    if os.path.lexists(start):
        return start
    beside = (
        sorted(path.name for path in start.parent.glob("[!.]*"))
        if os.path.lexists(start.parent)
        else []
    )
    message = f"the path {entry} does not exist in the repo"
    raise ReconcilerError(message, remedy=suggest(start.name, beside))


def _inherited(root: Path, name: str) -> tuple[Patterns, ...]:
    """The ignore files above a folder, except any that hides it: `path` asked for it by name."""
    above = [name[: match.start()] for match in re.finditer(r"[^/]+/", name)]
    rules = [
        ignore_file(root, root / folder / IGNORE_FILE, folder)
        for folder in above
        if os.path.lexists(root / folder / IGNORE_FILE)
    ]
    return tuple(rule for rule in rules if not rule.verdict(name))


@dataclass
class _Walker:
    root: Path
    recursive: bool
    whole: Callable[[Path], bool]
    problems: Problems
    include: Patterns | None
    exclude: Patterns | None
    entered: set[Path] = field(default_factory=set)

    def folder(self, real: Path, name: str, rules: tuple[Patterns, ...]) -> Iterator[Path]:
        """`name` is the way here, which patterns match; `real` is where links have led."""
        first = not self.entered
        self.entered.add(real)
        entries = _entries(real, name)
        if self.whole(real):
            if first or any(self._included(name + entry.name) for entry in entries):
                yield real
            return
        if any(entry.name == IGNORE_FILE for entry in entries):
            rules = (*rules, ignore_file(self.root, real / IGNORE_FILE, name))
        for entry in entries:
            with self.problems:
                if _is_folder(entry):
                    yield from self._subfolder(real, entry.name, f"{name}{entry.name}/", rules)
                elif self._is_wanted(entry.name, name + entry.name, rules):
                    yield real / entry.name

    def _subfolder(
        self, parent: Path, child: str, name: str, rules: tuple[Patterns, ...]
    ) -> Iterator[Path]:
        if not self.recursive or child.startswith(".") or self._left_out(name, rules):
            return
        real = checkout.resolve(self.root, parent, child)
        # A link to a folder above is a loop, also when that folder is above the app's own.
        if real not in self.entered and not parent.is_relative_to(real):
            yield from self.folder(real, name, rules)

    def _is_wanted(self, child: str, name: str, rules: tuple[Patterns, ...]) -> bool:
        if not child.lower().endswith(SUFFIXES) or child.startswith(_LITTER):
            return False
        return self._included(name) and not self._left_out(name, rules)

    def _included(self, name: str) -> bool:
        return self.include is None or bool(self.include.verdict(name))

    def _left_out(self, name: str, rules: tuple[Patterns, ...]) -> bool:
        return bool(self.exclude and self.exclude.verdict(name)) or is_ignored(name, rules)


def _entries(folder: Path, name: str) -> list[os.DirEntry[str]]:
    origin = Origin(name.rstrip("/") or ".")
    if name.count("/") > limits.MAX_DEPTH:
        raise ReconcilerError(f"folders are {limits.TOO_DEEP}", origin)
    try:
        with os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)
    except OSError as error:
        raise ReconcilerError(f"cannot be read: {error.strerror}", origin) from None


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """A broken link counts unless it is named like a file: to skip a folder would prune it."""
    try:
        if entry.is_symlink():
            entry.stat()
        return entry.is_dir()
    except OSError:
        return not _FILE_NAME.fullmatch(entry.name)

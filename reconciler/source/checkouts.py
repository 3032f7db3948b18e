"""A few reusable folders of checked-out files for one repo.

Readers hold a shared lock on a slot, and it is rewritten only under an exclusive one. Its `state`
file is removed first and written last, so a checkout that was cut short is never believed.
"""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import IO

from reconciler.source.git import ISOLATED, GitError
from reconciler.source.locks import locked, try_lock
from reconciler.source.store import Store, file_name

# Refs get a slot each up to this number; beyond it only while all the others are held.
SLOTS = 8


@dataclass(frozen=True)
class _Slot:
    folder: Path

    @property
    def files(self) -> Path:
        return self.folder / "files"

    def state(self) -> tuple[str, str]:
        """The tree that it holds, and the ref it was last filled for."""
        with suppress(FileNotFoundError):
            tree, _, label = (self.folder / "state").read_text(errors="replace").partition(" ")
            if self.files.is_dir():
                return tree, label
        return "", ""

    def lock(self, held: ExitStack, *, shared: bool) -> IO[bytes] | None:
        self.folder.mkdir(parents=True, exist_ok=True)
        file = held.enter_context((self.folder / "lock").open("ab"))
        return file if try_lock(file, shared=shared) else None


@contextmanager
def checked_out(store: Store, tree: str, ref: str) -> Iterator[Path]:
    """Raises GitError if the store cannot supply the tree."""
    with ExitStack() as held:
        slot = _share(store, tree, held)
        if not slot:
            with locked(store.folder / "checkouts.lock", 2 * store.git.timeout):
                slot = _share(store, tree, held) or _fill(store, tree, file_name(ref), held)
        yield slot.files


def _slots(store: Store) -> list[_Slot]:
    return [_Slot(folder) for folder in sorted(store.folder.glob("checkouts/[0-9]*"))]


def _share(store: Store, tree: str, held: ExitStack) -> _Slot | None:
    for slot in _slots(store):
        with ExitStack() as attempt:
            # Asked again under the lock: it may have been rewritten in between.
            if slot.state()[0] == tree == (slot.lock(attempt, shared=True) and slot.state()[0]):
                held.push(attempt.pop_all())
                return slot
    return None


def _candidates(store: Store, label: str) -> Iterator[_Slot]:
    """A slot of the same ref differs least, and taking it costs no other ref its checkout."""
    slots = sorted(_slots(store), key=lambda slot: slot.folder.stat().st_mtime_ns, reverse=True)
    yield from (slot for slot in slots if slot.state()[1] == label)
    yield from (slot for slot in slots if not slot.state()[0])
    if len(slots) >= SLOTS:
        yield from reversed(slots)
    yield from (_Slot(store.folder / "checkouts" / str(number)) for number in count(len(slots)))


def _fill(store: Store, tree: str, label: str, held: ExitStack) -> _Slot:
    for slot in _candidates(store, label):
        with ExitStack() as attempt:
            if lock := slot.lock(attempt, shared=False):
                whole = bool(slot.state()[0])
                (slot.folder / "state").unlink(missing_ok=True)
                try:
                    _write(store, slot, tree, lock, from_nothing=not whole)
                except GitError:
                    _write(store, slot, tree, lock, from_nothing=True)
                (slot.folder / "state").write_text(f"{tree} {label}")
                # Only the holder of checkouts.lock asks for exclusive locks, so this succeeds.
                try_lock(lock, shared=True)
                held.push(attempt.pop_all())
                return slot
    raise AssertionError("the candidates never run out")


def _write(store: Store, slot: _Slot, tree: str, lock: IO[bytes], *, from_nothing: bool) -> None:
    index = slot.folder / "index"
    index.with_suffix(".lock").unlink(missing_ok=True)
    if from_nothing:
        index.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.rmtree(slot.files)
        slot.files.mkdir()
    env = {**ISOLATED, "GIT_INDEX_FILE": str(index), "GIT_WORK_TREE": str(slot.files)}
    git = replace(store.git, env=env)
    git.run("read-tree", "--reset", "-u", tree, holding=(lock.fileno(),))
    if not from_nothing:
        git.run("clean", "-ffdxq", holding=(lock.fileno(),))

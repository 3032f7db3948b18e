"""The one way a renderer reads a file. A repo is not trusted with the host, nor with its `.git`."""

import os
import stat
from pathlib import Path

from reconciler.formats import limits
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin


def name_of(root: Path, path: Path) -> str:
    """A path as origins and messages show it: from the root of the checkout."""
    text, prefix = str(path), f"{root}{os.sep}"
    if text.startswith(prefix):
        return text[len(prefix) :]
    return os.path.relpath(path, os.path.realpath(root))


def resolve(root: Path, base: Path, relative: str | Path) -> Path:
    """The real path of `relative` seen from the folder `base`. It need not exist."""
    if Path(relative).is_absolute():
        remedy = "Give a relative path inside the repo."
        raise ReconcilerError(f"{relative} is outside the repo", remedy=remedy)
    return _inside(root, base / relative)


def read(root: Path, path: Path) -> bytes:
    return _read(_inside(root, path), Origin(name_of(root, path)))


def read_walked(root: Path, path: Path) -> bytes:
    """For a file in a folder that has been resolved, which spares a look at each of its parents."""
    return read(root, path) if path.is_symlink() else _read(path, Origin(name_of(root, path)))


def _read(real: Path, origin: Origin) -> bytes:
    try:
        # Without O_NONBLOCK, opening a named pipe would wait for a writer.
        descriptor = os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        try:
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise ReconcilerError("not a regular file", origin)
            if status.st_size > limits.MAX_FILE_BYTES:
                raise ReconcilerError(limits.TOO_LARGE, origin, remedy="Split it.")
            with os.fdopen(descriptor, "rb", buffering=0, closefd=False) as file:
                return file.readall()
        finally:
            os.close(descriptor)
    except OSError as error:
        raise ReconcilerError(f"cannot be read: {error.strerror}", origin) from None


def _inside(root: Path, path: Path) -> Path:
    try:
        real = os.path.realpath(path)
    except (ValueError, RecursionError):
        raise ReconcilerError(f"{name_of(root, path)!r} is not a usable path") from None
    # A real path that starts with the root shows that the root is real too.
    top = str(root) if real.startswith(f"{root}/") else os.path.realpath(root).rstrip(os.sep)
    if not f"{real}{os.sep}".startswith(f"{top}{os.sep}"):
        remedy = "Keep files and the targets of links inside it."
        raise ReconcilerError("leads outside the repo", Origin(name_of(root, path)), remedy=remedy)
    if "/.git/" in f"{real[len(top) :].lower()}/":
        raise ReconcilerError("leads into .git, which is never read", Origin(name_of(root, path)))
    return Path(real)

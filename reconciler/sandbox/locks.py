"""File locks between processes. The kernel frees them when the holder dies, however it dies."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[None]:
    """Without `wait`, raises BlockingIOError if someone else holds the lock."""
    import fcntl  # absent on Windows, which gets a clear refusal before this point

    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield

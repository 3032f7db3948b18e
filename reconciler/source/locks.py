"""File locks, which hold between threads as between processes, and end with their holder."""

import fcntl
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from reconciler.model.errors import ReconcilerError


def try_lock(file: IO[bytes], *, shared: bool = False) -> bool:
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def locked(path: Path, timeout: float) -> Iterator[None]:
    deadline = time.monotonic() + timeout
    with path.open("ab") as file:
        while not try_lock(file):
            if time.monotonic() > deadline:
                raise ReconcilerError(
                    f"another fetch or checkout has held {path} for over {timeout:g} s",
                    remedy="Try again, or raise git.timeout.",
                )
            time.sleep(0.005)
        yield

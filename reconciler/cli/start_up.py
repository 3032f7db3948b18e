"""Sets the interpreter up for a one-shot pass, which is mostly start-up, or for the daemon."""

import gc
import importlib
import os

_TRUST = "SSL_CERT_FILE"


def prepare_short_run() -> None:
    """Before the imports. A pass makes next to no cycles; looking for them is a fifth of it."""
    gc.set_threshold(500_000, 50, 50)
    _import_aiohttp()


def prepare_long_run() -> None:
    """After the imports: what they made lives for ever, and need not be searched for cycles."""
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)


def _import_aiohttp() -> None:
    """Its import parses the system's CAs for 60 ms, and each of our requests brings its own.

    No thread has started yet, so nothing else sees the changed environment.
    """
    before = os.environ.get(_TRUST)
    os.environ[_TRUST] = os.devnull
    try:
        importlib.import_module("aiohttp")
    finally:
        del os.environ[_TRUST]
        os.environ.update({} if before is None else {_TRUST: before})

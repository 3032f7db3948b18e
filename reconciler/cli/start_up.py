"""Savings for a one-shot pass, which is mostly start-up. They must come before its imports."""

import gc
import importlib
import os

_TRUST = "SSL_CERT_FILE"


def prepare_short_run() -> None:
    # A pass makes many containers and next to no cycles; looking for them is a fifth of its time.
    gc.set_threshold(500_000, 50, 50)
    _import_aiohttp()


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

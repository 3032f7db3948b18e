"""A secret that the config names by file or variable. Read at each use, so that it can rotate."""

import os
from pathlib import Path

from reconciler.model.errors import ReconcilerError


def read_secret(setting: str, file: Path | None, variable: str | None) -> str:
    """`setting` is the key without its `_file` or `_env`. No error quotes the value."""
    if file:
        where = f"{setting}_file: {file}"
        try:
            value = file.read_text("utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise ReconcilerError(f"{where} cannot be read: {error.strerror}") from None
    else:
        # Not quoted: people put the secret itself here by mistake.
        where = f"{setting}_env: the environment variable it names"
        value = os.environ.get(variable or "", "").strip()
    if not value or not value.isprintable():
        raise ReconcilerError(f"{where} must hold one line of text")
    return value

"""A reader that goes away, as `head` does, must not stop a sync half way or change an exit code."""

import io
import sys
from typing import Any


class _Forgiving(io.FileIO):
    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return len(data)


def outlive_readers() -> None:
    for name in ("stdout", "stderr"):
        if old := getattr(sys, name):
            raw = io.BufferedWriter(_Forgiving(old.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(raw, old.encoding, old.errors, line_buffering=True))

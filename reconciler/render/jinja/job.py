"""What the process that renders templates is given, and what it answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from reconciler.render.encrypted.vault import Vault


@dataclass(frozen=True)
class Variable:
    """One scalar of a vars file that is more than a constant."""

    value: Any = field(repr=False)
    file: str
    secret: bool
    templated: bool


@dataclass(frozen=True)
class Job:
    root: Path
    files: tuple[str, ...]
    variables: dict[str, Any] = field(repr=False)
    vault: Vault
    cpu_seconds: float  # For each template.
    memory_bytes: int


class Outcome(NamedTuple):
    """A template's text, or why there is none. It travels back as JSON."""

    text: str = ""
    # Triples: a line of the text, the line of the template that wrote it, and how many follow.
    marks: tuple[tuple[int, int, int], ...] = ()
    error: str = ""
    file: str = ""
    line: int = 0
    # Every file that it read, and those of them whose text it made its own.
    used: tuple[str, ...] = ()
    parts: tuple[str, ...] = ()

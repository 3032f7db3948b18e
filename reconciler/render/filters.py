"""Which files of a folder an app takes: `include`, `exclude` and `.reconcilerignore`.

All three use the patterns of `.gitignore`. Names are relative to the root of the checkout, and a
folder's name ends in a slash.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from reconciler.formats.text import decode
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin
from reconciler.render import checkout

IGNORE_FILE = ".reconcilerignore"


@dataclass(frozen=True)
class Patterns:
    folder: str  # Where the patterns start.
    spec: Any

    def verdict(self, name: str) -> bool | None:
        """True for a match, False for a match of a `!` pattern, None for neither."""
        verdict: bool | None = self.spec.check_file(name.removeprefix(self.folder)).include
        return verdict


def app_patterns(globs: Iterable[str], folder: str) -> Patterns | None:
    """Globs start at the app's `path`; one that spells that path out means the same."""
    lines = []
    for glob in globs:
        sign, pattern = ("!", glob[1:]) if glob.startswith("!") else ("", glob)
        pattern = pattern[1:] if pattern.startswith("./") else pattern
        lines.append(sign + pattern)
        if folder and pattern.lstrip("/").startswith(folder):
            lines.append(f"{sign}/{pattern.lstrip('/').removeprefix(folder) or '**'}")
    return _compile(lines, folder, None) if lines else None


def ignore_file(root: Path, path: Path, folder: str) -> Patterns:
    name = checkout.name_of(root, path)
    return _compile(decode(checkout.read(root, path), name).splitlines(), folder, Origin(name))


def is_ignored(name: str, rules: tuple[Patterns, ...]) -> bool:
    """The deepest file with something to say decides."""
    verdicts = (rule.verdict(name) for rule in reversed(rules))
    return next((verdict for verdict in verdicts if verdict is not None), False)


def _compile(lines: list[str], folder: str, origin: Origin | None) -> Patterns:
    import re

    from pathspec import GitIgnoreSpec

    try:
        return Patterns(folder, GitIgnoreSpec.from_lines(lines))
    except (ValueError, re.error) as error:
        raise ReconcilerError(f"bad pattern: {error}", origin) from None

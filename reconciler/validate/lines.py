"""The line of a finding's field. Only files with findings are read again."""

from functools import lru_cache
from pathlib import Path

from reconciler.formats.lines import FieldLines
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import FieldPath, Manifest
from reconciler.render import checkout
from reconciler.validate.check import LineOf


def lines_under(root: Path) -> LineOf:
    """A `line_of` for manifests from this checkout. Where a field is not in the file as such,
    because a program made it, the answer is the line of its nearest parent or of its object."""
    root = root.resolve()

    @lru_cache(maxsize=16)
    def read(file: str) -> FieldLines | None:
        try:
            return FieldLines(checkout.read(root, root / file), file)
        except ReconcilerError:
            return None

    def line_of(manifest: Manifest, path: FieldPath) -> int:
        start = manifest.origin.line
        lines = read(manifest.origin.file) if start else None
        return lines.line(start, path) if lines else start

    return line_of

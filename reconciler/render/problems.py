"""Gathers the problems of many files or objects, so that one run reports them all."""

from dataclasses import replace
from types import TracebackType

from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.objects import Origin

MAX_REPORTED = 100


class Problems:
    """`with problems:` notes a ReconcilerError and goes on; `check` raises all that were noted."""

    def __init__(self) -> None:
        self._found: dict[Problem, None] = {}

    def __enter__(self) -> None:
        return None

    def __exit__(
        self, kind: type | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        if not isinstance(error, ReconcilerError):
            return False
        self._found.update(dict.fromkeys(error.problems))
        return True

    def __bool__(self) -> bool:
        return bool(self._found)

    def check(self) -> None:
        found = list(self._found)
        if len(found) > MAX_REPORTED + 1:
            found[MAX_REPORTED:] = [Problem(f"and {len(found) - MAX_REPORTED} more problems")]
        if found:
            raise ReconcilerError.of(*found)


def placed(error: ReconcilerError, origin: Origin) -> ReconcilerError:
    """The same error, at `origin` where it names no place of its own."""
    return ReconcilerError.of(*(replace(p, origin=p.origin or origin) for p in error.problems))

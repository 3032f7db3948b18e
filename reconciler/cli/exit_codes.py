"""As `kubectl diff` has them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reconciler.model.results import Result

OK = 0
CHANGES = 1
FAILED = 2
HELD = 3


def of(results: "list[Result]") -> int:
    if any(result.errors for result in results):
        return FAILED
    if any(result.held for result in results):
        return HELD
    changes = any(result.dry_run and (result.changes or result.unrepaired) for result in results)
    return CHANGES if changes else OK

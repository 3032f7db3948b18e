"""What the result of a pass means for the passes that may follow it."""

from reconciler.model.results import Action, Result


def has_landed(result: Result) -> bool:
    """Whether dependants can rely on the revision. A held prune takes nothing from them."""
    waiting = any(not c.drift and c.held_action is not Action.DELETE for c in result.held)
    return not (result.errors or result.superseded or waiting)


def is_settled(result: Result) -> bool:
    """Whether another pass would have nothing to say, as long as nothing changes."""
    left = result.changes if result.dry_run else result.held
    return not (left or result.errors or result.notes or result.unrepaired or result.superseded)

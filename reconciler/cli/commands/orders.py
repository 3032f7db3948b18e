"""`approve`, `pause`, `resume` and `rollback`. Each leaves an order for the app's next pass."""

from typing import Any

import click

from reconciler.cli.options import DURATION, app_argument, operating_options, yes_option


@click.command()
@app_argument(required=False)
@click.option("--id", "shown_id", help="Approve only if exactly this set of changes is held.")
@yes_option
@operating_options
def approve(app: str | None, shown_id: str | None, yes: bool, **flags: Any) -> int:
    """Let the held changes happen: exactly those that are shown."""
    from reconciler.cli.apps import lookup, orders

    return lookup.operate(app, flags, lambda found: orders.approve(found, shown_id, yes=yes))


@click.command()
@app_argument(required=True)
@click.option("--reason", default="", help="Shown by status, and by every pass meanwhile.")
@click.option("--for", "seconds", type=DURATION, help="Resume by itself after this long.")
@operating_options
def pause(app: str, reason: str, seconds: float | None, **flags: Any) -> int:
    """Stop all writes to an app, repairs of drift included."""
    from reconciler.cli.apps import lookup, orders

    return lookup.operate(app, flags, lambda found: orders.pause(found, reason, seconds))


@click.command()
@app_argument(required=True)
@operating_options
def resume(app: str, **flags: Any) -> int:
    """End a pause or a rollback, and follow Git again."""
    from reconciler.cli.apps import lookup, orders

    return lookup.operate(app, flags, orders.resume)


@click.command()
@app_argument(required=True)
@click.argument("revision", required=False)
@operating_options
def rollback(app: str, revision: str | None, **flags: Any) -> int:
    """Hold an app at an earlier commit until resume.

    Without REVISION, at the last one before the current that synced with no error.
    """
    from reconciler.cli.apps import lookup, orders

    return lookup.operate(app, flags, lambda found: orders.rollback(found, revision))

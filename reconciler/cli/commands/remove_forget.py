"""`remove` and `forget`: the two ways to end an app that has left the config."""

from typing import Any

import click

from reconciler.cli.options import app_argument, operating_options, yes_option


@click.command()
@app_argument(required=True)
@click.option("--dry-run", is_flag=True, help="Only show what would be deleted.")
@yes_option
@operating_options
def remove(app: str, dry_run: bool, yes: bool, **flags: Any) -> int:
    """Delete an app's objects and its record.

    Objects that hold data stay held: approve them, and run this again.
    """
    from reconciler.cli.apps import ending, lookup

    return lookup.operate(app, flags, lambda found: ending.remove(found, dry_run=dry_run, yes=yes))


@click.command()
@app_argument(required=True)
@yes_option
@operating_options
def forget(app: str, yes: bool, **flags: Any) -> int:
    """Erase an app's record and marks, and leave its objects running."""
    from reconciler.cli.apps import ending, lookup

    return lookup.operate(app, flags, lambda found: ending.forget(found, yes=yes))

"""`plan` and `sync`."""

from typing import Any

import click

from reconciler.cli.options import Flags, output_option, pass_options

_full_option = click.option(
    "--full", is_flag=True, help="Dry-run every object, also those that look untouched."
)


@click.command()
@pass_options
@_full_option
@click.option("--against", metavar="REF", help="Compare with that revision, and use no cluster.")
@output_option("text", "json", "markdown")
def plan(full: bool, against: str | None, output: str, verbose: int, **flags: Any) -> int:
    """Show what a sync would change, and write nothing.

    SOURCE is a Git URL or a folder. Without it, the apps come from the config file. With both,
    the configured apps of that checkout's repo are planned from the checkout.
    """
    from reconciler.cli.one_shot import one_shot, plan_against

    if against is not None:
        return plan_against(Flags(**flags), against, output=output, verbose=verbose)
    return one_shot(Flags(**flags), dry_run=True, full=full, output=output, verbose=verbose)


@click.command()
@pass_options
@_full_option
@click.option("--dry-run", is_flag=True, help="The same as plan.")
@output_option("text", "json", "markdown")
def sync(dry_run: bool, full: bool, output: str, verbose: int, **flags: Any) -> int:
    """Apply, wait for health, prune, and write the inventory.

    SOURCE is a Git URL or a folder. Without it, the apps come from the config file.
    """
    from reconciler.cli.one_shot import one_shot

    return one_shot(Flags(**flags), dry_run=dry_run, full=full, output=output, verbose=verbose)

"""`remove` and `forget`: the two ways to end an app that has left the config."""

from typing import TYPE_CHECKING, Any

import click

from reconciler.cli.options import app_argument, operating_options, yes_option

if TYPE_CHECKING:
    from reconciler.cli.operating import Found
    from reconciler.engine.standing import Standing


@click.command()
@app_argument(required=True)
@click.option("--dry-run", is_flag=True, help="Only show what would be deleted.")
@yes_option
@operating_options
def remove(app: str, dry_run: bool, yes: bool, **flags: Any) -> int:
    """Delete an app's objects and its record.

    Objects that hold data stay held: approve them, and run this again.
    """
    from reconciler.cli.one_shot import exit_code
    from reconciler.cli.operating import confirm, operate, title
    from reconciler.cli.output import say
    from reconciler.engine import retire
    from reconciler.report.text import results_text

    async def work(found: "Found") -> int:
        results = []
        for standing in _unconfigured(found):
            result = await retire.remove(found.fleet, standing, lambda _: True, dry_run=True)
            if dry_run or result.errors or not yes:
                say(results_text([result]))
            if not dry_run and not result.errors:
                confirm(f"Remove {title(standing)}?", yes=yes)
                shown = {change.key for change in result.changes}
                result = await retire.remove(
                    found.fleet, standing, shown.__contains__, dry_run=False
                )
                say(results_text([result]))
            results.append(result)
        return exit_code(results)

    return operate(app, flags, work)


@click.command()
@app_argument(required=True)
@yes_option
@operating_options
def forget(app: str, yes: bool, **flags: Any) -> int:
    """Erase an app's record and marks, and leave its objects running."""
    from reconciler.cli.operating import confirm, operate, title
    from reconciler.cli.output import say
    from reconciler.engine import retire

    async def work(found: "Found") -> None:
        for standing in _unconfigured(found):
            confirm(f"Forget {title(standing)}, with its history and generated values?", yes=yes)
            count = await retire.forget(standing)
            say(f"{title(standing)} is forgotten. Its {count} objects stay, and belong to no app.")

    return operate(app, flags, work)


def _unconfigured(found: "Found") -> list["Standing"]:
    from reconciler.model.errors import ReconcilerError

    if gone := [standing for standing in found.apps if standing.orphaned or not found.configured]:
        return gone
    remedy = "Take it out of the config first, or its next pass would bring it back."
    raise ReconcilerError(f"{found.apps[0].store.app} is still in the config", remedy=remedy)

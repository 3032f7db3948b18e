"""The work behind `remove` and `forget`: show, ask, and act."""

from reconciler.cli import exit_codes
from reconciler.cli.apps.lookup import Found, title
from reconciler.cli.output import confirm, say
from reconciler.engine import retire
from reconciler.engine.standing import Standing
from reconciler.model.errors import ReconcilerError
from reconciler.report.text import results_text


async def remove(found: Found, *, dry_run: bool, yes: bool) -> int:
    results = []
    for standing in _unconfigured(found):
        result = await retire.remove(found.fleet, standing, lambda _: True, dry_run=True)
        if dry_run or result.errors or not yes:
            say(results_text([result]))
        if not dry_run and not result.errors:
            if not yes:
                await confirm(f"Remove {title(standing)}?")
            shown = {change.key for change in result.changes}
            result = await retire.remove(found.fleet, standing, shown.__contains__, dry_run=False)
            say(results_text([result]))
        results.append(result)
    return exit_codes.of(results)


async def forget(found: Found, *, yes: bool) -> None:
    for standing in _unconfigured(found):
        if not yes:
            await confirm(f"Forget {title(standing)}, with its history and generated values?")
        count = await retire.forget(standing)
        say(f"{title(standing)} is forgotten. Its {count} objects stay, and belong to no app.")


def _unconfigured(found: Found) -> list[Standing]:
    if gone := [standing for standing in found.apps if standing.orphaned or not found.configured]:
        return gone
    remedy = "Take it out of the config first, or its next pass would bring it back."
    raise ReconcilerError(f"{found.apps[0].store.app} is still in the config", remedy=remedy)

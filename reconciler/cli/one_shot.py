"""One pass over the chosen apps, printed, with its exit code."""

import contextlib
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from reconciler.cli import exit_codes
from reconciler.cli.configure import configure
from reconciler.cli.options import Flags
from reconciler.cli.output import complain, say, say_json
from reconciler.cli.session import with_fleet
from reconciler.model.errors import ReconcilerError
from reconciler.model.results import Result
from reconciler.report.as_json import results_json
from reconciler.report.text import results_text
from reconciler.settings.placement import chosen_slots

if TYPE_CHECKING:
    from reconciler.engine.fleet import Fleet


def one_shot(flags: Flags, *, dry_run: bool, full: bool, output: str, verbose: int) -> int:
    with _reporting_failure(output, dry_run):
        setup = configure(flags, dry_run=dry_run)
        chosen_slots(setup.config)  # Raises for an app that has no cluster.

    async def work(fleet: "Fleet") -> int:
        results = await _passes(fleet, dry_run=dry_run, full=full, verbose=verbose > 0)
        try:
            if setup.config.inventory.path and not dry_run:
                await _write_inventory(fleet)
        except ReconcilerError as error:
            if output != "text":
                results = _failed(results, error)
            raise
        finally:  # What was done to the cluster is told whatever becomes of the inventory.
            _print(results, output, verbose)
        return exit_codes.of(results)

    return with_fleet(setup, work, prefetch=True)


def plan_against(flags: Flags, ref: str, *, output: str, verbose: int) -> int:
    from reconciler.engine.against.results import results_against

    with _reporting_failure(output, dry_run=True):
        setup = configure(flags, dry_run=True)
        results = results_against(setup.config, ref, setup.state_dir)
    _print(results, output, verbose)
    return exit_codes.of(results)


@contextlib.contextmanager
def _reporting_failure(output: str, dry_run: bool) -> Iterator[None]:
    """A script gets its document also when no pass began. No apps at all would read as success."""
    try:
        yield
    except ReconcilerError as error:
        if output != "text":
            _print([Result("", dry_run=dry_run, errors=error.problems)], output, 0)
        raise


def _failed(results: list[Result], error: ReconcilerError) -> list[Result]:
    """The inventory is the last step of every app's pass, so none may read as `ok` without it."""
    return [replace(one, errors=one.errors + error.problems) for one in results or [Result("")]]


async def _passes(fleet: "Fleet", *, dry_run: bool, full: bool, verbose: bool) -> list[Result]:
    from reconciler.cli.progress import showing_progress
    from reconciler.engine.batch import Batch
    from reconciler.engine.planning import Mode

    with showing_progress(verbose=verbose) as progress:
        mode = Mode(dry_run=dry_run, full=lambda _: full)
        return await Batch(fleet, mode, progress).run(fleet.slots)


async def _write_inventory(fleet: "Fleet") -> None:
    from reconciler.engine.inventory import take_inventory

    keeper, warnings = await take_inventory(fleet)
    complain("warning", warnings)
    await keeper.write()


def _print(results: list[Result], output: str, verbose: int) -> None:
    if output == "json":
        say_json(results_json(results))
    elif output == "markdown":
        from reconciler.report.markdown import results_markdown

        say(results_markdown(results))
    else:
        say(results_text(results, verbose=verbose > 0) or "The config has no apps.")

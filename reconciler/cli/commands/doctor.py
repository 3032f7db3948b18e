"""`reconciler doctor`: whether a config can work from here, and how to mend what cannot."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from reconciler.cli import exit_codes, options

if TYPE_CHECKING:
    from reconciler.doctor.findings import Finding


@click.command()
@options.source_options
@options.cluster_options
@options.inventory_option
def doctor(**flags: Any) -> int:
    """Check the config, Git, programs, credentials and rights.

    SOURCE is a Git URL or a folder. Without it, the apps come from the config file.
    Nothing is changed. The exit code is 2 when something must be fixed.
    """
    from reconciler.cli.output import say
    from reconciler.report.wording import printable

    failed = 0
    for finding in _findings(options.Flags(**flags)):
        failed += bool(finding.errors)
        word, colour = ("warn", "yellow") if finding.warnings else ("ok  ", "green")
        word, colour = ("FAIL", "red") if finding.errors else (word, colour)
        heading = finding.subject if finding.errors else f"{finding.subject}: {finding.summary}"
        say(f"{click.style(word, fg=colour, bold=True)}  {printable(heading)}")
        for problem in (*finding.errors, *finding.warnings):
            said = str(problem).removesuffix(problem.remedy).rstrip()
            for line in filter(None, (said, problem.remedy)):
                say(f"        {printable(line)}")
    say(f"\n{failed} check{'s' * (failed > 1)} failed." if failed else "\nAll is well.")
    return exit_codes.FAILED if failed else exit_codes.OK


def _findings(flags: options.Flags) -> Iterator[Finding]:
    import tempfile
    from dataclasses import replace
    from pathlib import Path

    from reconciler.cli.configure import configure
    from reconciler.cli.session import with_fleet
    from reconciler.doctor.examination import examine
    from reconciler.doctor.findings import Finding
    from reconciler.doctor.host import check_files, check_programs
    from reconciler.model.errors import Problem, ReconcilerError
    from reconciler.settings.placement import chosen_slots

    try:
        setup = configure(flags)
        apps = {slot.app: setup.config.apps[slot.app] for slot in chosen_slots(setup.config)}
    except ReconcilerError as error:
        yield Finding("config", errors=error.problems)
        return
    empty = Problem("it has no apps", remedy="Add one under `apps`.")
    summary = f"{setup.file} is valid" if setup.file else "a SOURCE needs none"
    yield Finding("config", summary, warnings=() if apps else (empty,))
    yield check_programs(list(apps.values()))
    yield check_files(setup.config, setup.state_dir)
    # A cache could hide a remote that refuses us, and root would leave files in the service's.
    with tempfile.TemporaryDirectory(prefix="reconciler-") as scratch:
        yield from with_fleet(replace(setup, state_dir=Path(scratch)), examine)

"""`render` and `validate`: the commands that need no cluster."""

from typing import Any

import click

from reconciler.cli import exit_codes
from reconciler.cli.options import Flags, output_option, source_options

_cluster_option = click.option("--cluster", help="Use the variables of this configured cluster.")


@click.command()
@source_options
@_cluster_option
@output_option("yaml", "json")
@click.option("--show-secrets", is_flag=True, help="Print secret values, in place of (hidden).")
def render(output: str, show_secrets: bool, **flags: Any) -> None:
    """Print the objects that SOURCE holds, as a List."""
    from reconciler.cli.configure import configure
    from reconciler.cli.output import say_data
    from reconciler.cli.renders import offline_renders
    from reconciler.render.secret_data import as_written
    from reconciler.report.secrets import Concealer

    items = []
    for _, _, rendered in offline_renders(configure(Flags(**flags), dry_run=True)):
        hide = Concealer().manifest
        for manifest in map(as_written, (*rendered.manifests, *rendered.printed)):
            items.append(manifest.body if show_secrets else hide(manifest))
    say_data({"apiVersion": "v1", "kind": "List", "items": items}, output)


@click.command()
@source_options
@_cluster_option
@click.option("--kube-version", help="Such as 1.34.  [default: the newest known]")
@click.option("--no-strict", is_flag=True, help="Do not fail on unknown fields.")
@output_option("text", "json")
def validate(kube_version: str | None, output: str, **flags: Any) -> int:
    """Check the objects against Kubernetes' schemas and the repo's CRDs."""
    from reconciler.cli.configure import configure
    from reconciler.cli.output import say, say_json
    from reconciler.cli.renders import findings_of
    from reconciler.model.errors import ReconcilerError
    from reconciler.report.as_json import problem_json
    from reconciler.report.text import problem_line
    from reconciler.report.wording import counted

    try:
        setup = configure(Flags(**flags), dry_run=True)
        errors, warnings, checked = findings_of(setup, kube_version)
    except ReconcilerError as error:
        if output != "json":
            raise
        errors, warnings, checked = list(error.problems), [], 0
    if output == "json":
        findings = {"errors": errors, "warnings": warnings}
        say_json(
            {"checked": checked} | {n: [*map(problem_json, found)] for n, found in findings.items()}
        )
    else:
        lines = [problem_line("warning", problem) for problem in warnings]
        lines += [problem_line("error", problem) for problem in errors]
        found = f"{counted(len(errors), 'error')}, {counted(len(warnings), 'warning')}"
        lines.append(f"{counted(checked, 'object')} checked: {found}")
        say("\n".join(lines))
    return exit_codes.FAILED if errors else exit_codes.OK

"""`get`, `delete` and `stop`: act on live objects, by file or by kind."""

from typing import Any

import click

from reconciler.cli import options

_choosing = options.combined(
    click.argument("words", nargs=-1, metavar="[KIND [NAME]... | KIND/NAME...]"),
    click.option(
        "-f",
        "--filename",
        "files",
        multiple=True,
        help="The objects in a file or folder, or - for stdin; repeated or comma-separated.",
    ),
    click.option("-R", "--recursive", is_flag=True, help="With -f, also read subfolders."),
    click.option("-l", "--selector", "labels", multiple=True, help="By label: app=web,tier!=db."),
    click.option(
        "--field-selector", "fields", multiple=True, help="By field: status.phase=Running."
    ),
    click.option("--all", "everything", is_flag=True, help="Every object of the kind."),
    click.option("-A", "--all-namespaces", is_flag=True, help="In every namespace."),
    click.option("-n", "--namespace", help="[default: the kubeconfig's]"),
    click.option("--timeout", type=options.DURATION, help="For --wait.  [default: 120s]"),
    options.output_option("text", "json", "yaml"),
    options.template_options,
    options.operating_options,
)
_dry_run_option = click.option(
    "--dry-run", is_flag=True, help="Ask the server whether it would, and change nothing."
)


@click.command()
@_choosing
@click.option("--wait", is_flag=True, help="Until something matches, and all of it is healthy.")
@click.option("--wait-for", metavar="type=T[,status=S][,reason=R]", help="Wait for a condition.")
def get(output: str, **given: Any) -> int:
    """Show live objects, with secret values hidden. Exits with 1 when nothing matches."""
    from reconciler.cli.objects.get import show
    from reconciler.cli.objects.query import query_of

    return show(query_of(given), output)


@click.command()
@_choosing
@click.option("--wait", is_flag=True, help="Until the objects are gone.")
@_dry_run_option
@options.yes_option
def delete(output: str, dry_run: bool, yes: bool, **given: Any) -> int:
    """Delete live objects. One that does not exist counts as done."""
    from reconciler.cli.objects.delete_stop import Deleting, act
    from reconciler.cli.objects.query import query_of

    return act(Deleting, query_of(given), output, dry_run=dry_run, yes=yes)


@click.command()
@_choosing
@click.option("--wait", is_flag=True, help="Until the workloads' pods have ended.")
@_dry_run_option
@options.yes_option
def stop(output: str, dry_run: bool, yes: bool, **given: Any) -> int:
    """Scale workloads to zero, and suspend Jobs and CronJobs. Exits with 1 when nothing matches."""
    from reconciler.cli.objects.delete_stop import Stopping, act
    from reconciler.cli.objects.query import query_of

    return act(Stopping, query_of(given), output, dry_run=dry_run, yes=yes)

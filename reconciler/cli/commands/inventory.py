"""`reconciler inventory`: write or print the Ansible inventory, with no pass."""

from typing import Any, Literal

import click

from reconciler.cli import exit_codes, options


@click.command()
@options.inventory_option
@click.option(
    "-o",
    "--output",
    type=click.Choice(["yaml", "json"], case_sensitive=False),
    help="Print it, and write no file.",
)
@click.option(
    "-n", "--namespace", help="Read only this namespace.  [default: all that can be listed]"
)
@options.operating_options
@options.verbose_option
def inventory(output: Literal["yaml", "json"] | None, verbose: int, **flags: Any) -> int:
    """Write or print an Ansible inventory of the live pods, Services and Routes.

    A cluster that cannot be reached keeps its last hosts, marked stale; the exit code is then 2.
    """
    from reconciler.cli.gather_hosts import gather_hosts

    keeper, written = gather_hosts(options.Flags(**flags), write=output is None)
    if not written:
        click.echo(keeper.content(output or "yaml"), nl=False)
    if verbose:
        hosts = len(keeper.document()["all"]["hosts"])
        click.echo(f"hosts {'in the file' if written else 'printed'}: {hosts}", err=True)
    return exit_codes.FAILED if keeper.unreachable else exit_codes.OK

"""`reconciler inventory`: write or print the Ansible inventory, with no pass."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import click

from reconciler.cli import exit_codes, options

if TYPE_CHECKING:
    from reconciler.engine.fleet import Fleet
    from reconciler.inventory.file import Format
    from reconciler.inventory.keeper import Keeper


@click.command()
@options.inventory_option
@click.option(
    "-o",
    "--output",
    type=click.Choice(["yaml", "json"], case_sensitive=False),
    help="Print it, and write no file.",
)
@click.option("-n", "--namespace", help="Only this namespace.  [default: all that can be listed]")
@options.operating_options
@options.verbose_option
def inventory(output: Format | None, verbose: int, **flags: Any) -> int:
    """Write or print an Ansible inventory of the live pods, Services and Routes.

    A cluster that cannot be reached keeps its last hosts, marked stale; the exit code is then 2.
    """
    keeper, written = gather(options.Flags(**flags), write=output is None)
    if not written:
        click.echo(keeper.content(output or "yaml"), nl=False)
    if verbose:
        hosts = len(keeper.document()["all"]["hosts"])
        click.echo(f"hosts {'in the file' if written else 'printed'}: {hosts}", err=True)
    return exit_codes.FAILED if keeper.unreachable else exit_codes.OK


def gather(flags: options.Flags, *, write: bool) -> tuple[Keeper, bool]:
    """Reads the clusters and prints the warnings. Also says whether there was a file to write."""
    from dataclasses import replace

    from reconciler.cli.configure import configure
    from reconciler.cli.output import complain
    from reconciler.cli.session import with_fleet
    from reconciler.engine.stocktaking import refresh_cluster
    from reconciler.formats.yaml_reader import gc_paused
    from reconciler.inventory.keeper import Keeper
    from reconciler.model.errors import ReconcilerError
    from reconciler.model.tasks import each

    setup = configure(flags, need_apps=False)
    settings, clusters = setup.config.inventory, setup.config.clusters
    if flags.namespace:
        clusters = {n: replace(one, namespaces=(flags.namespace,)) for n, one in clusters.items()}
    write = write and settings.path is not None
    chosen = [flags.cluster] if flags.cluster else list(clusters)
    keeper = Keeper(settings)
    # In the file, the clusters that were not chosen keep their hosts.
    keeper.expect(clusters if write else chosen)

    async def work(fleet: Fleet) -> None:
        found = await each(chosen, lambda name: refresh_cluster(fleet, keeper, name), len(chosen))
        problems = dict.fromkeys(problem for problems in found for problem in problems)
        if len(keeper.unreachable) == len(chosen) and not keeper.document()["all"]["hosts"]:
            raise ReconcilerError.of(*problems)
        complain("warning", problems)
        if write:
            await keeper.write()

    with gc_paused():
        with_fleet(replace(setup, config=replace(setup.config, clusters=clusters)), work)
    return keeper, write

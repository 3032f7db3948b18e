"""The work behind `reconciler inventory` and `reconciler-inventory`."""

from dataclasses import replace

from reconciler.cli.configure import configure
from reconciler.cli.options import Flags
from reconciler.cli.output import complain
from reconciler.cli.session import with_fleet
from reconciler.engine.fleet import Fleet
from reconciler.engine.inventory import refresh_cluster
from reconciler.formats.yaml_reader import gc_paused
from reconciler.inventory.keeper import Keeper
from reconciler.model.errors import ReconcilerError
from reconciler.model.tasks import each


def gather_hosts(flags: Flags, *, write: bool) -> tuple[Keeper, bool]:
    """Reads the clusters and prints the warnings. Also says whether there was a file to write."""
    setup = configure(flags, need_apps=False)
    settings, clusters = setup.config.inventory, setup.config.clusters
    if flags.namespace:
        clusters = {n: replace(one, namespaces=(flags.namespace,)) for n, one in clusters.items()}
    write = write and settings.path is not None
    chosen = [flags.cluster] if flags.cluster else list(clusters)
    partly = write and flags.namespace and _writes_configured_file(flags)
    keeper = Keeper(settings, only_namespace=flags.namespace if partly else None)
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


def _writes_configured_file(flags: Flags) -> bool:
    """Others count on that one to hold every namespace."""
    if flags.inventory is None:
        return True
    configured = configure(replace(flags, inventory=None), need_apps=False).config.inventory.path
    return configured is not None and configured.resolve() == flags.inventory.resolve()

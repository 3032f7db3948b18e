"""Brings the inventory up to date from a fleet's clusters and records."""

from reconciler.engine.fleet import Fleet
from reconciler.inventory.keeper import Keeper
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.tasks import each
from reconciler.record.state import Record
from reconciler.record.store import Store, load_all
from reconciler.report.secrets import Concealer
from reconciler.settings.placement import Slot, record_namespace


def record_namespaces(fleet: Fleet, cluster: str) -> list[str]:
    """Those of the cluster's apps; with no apps, the one that an app would use."""
    slots = [slot for slot in fleet.slots if slot.cluster == cluster] or [Slot("", cluster)]
    return sorted({record_namespace(fleet.config, slot) for slot in slots})


async def stores_in(fleet: Fleet, cluster: str) -> list[Store]:
    client = (await fleet.connection(cluster)).client
    found = await each(record_namespaces(fleet, cluster), lambda name: load_all(client, name))
    return [store for stores in found for store in stores]


def rendered_secrets(fleet: Fleet) -> set[str]:
    return {value for instance in fleet.instances.values() for value in instance.known_secrets}


async def refresh_cluster(fleet: Fleet, keeper: Keeper, cluster: str) -> list[Problem]:
    try:
        connection = await fleet.connection(cluster)
    except ReconcilerError as error:
        return await keeper.refresh(cluster, error, None)
    records: list[Record] | None
    try:
        records = [store.record for store in await stores_in(fleet, cluster) if store.record]
    except ReconcilerError:
        records = None  # Hosts can be listed by those who may not read the records.
    return await keeper.refresh(cluster, connection, records)


async def take_stock(fleet: Fleet) -> tuple[Keeper, list[Problem]]:
    """A keeper with every cluster's hosts as they are now, and the warnings that came with them."""
    keeper = Keeper(fleet.config.inventory, scrub=Concealer(rendered_secrets(fleet)).rendered)
    keeper.expect(fleet.config.clusters)
    found = await each(fleet.config.clusters, lambda name: refresh_cluster(fleet, keeper, name))
    return keeper, list(dict.fromkeys(problem for problems in found for problem in problems))

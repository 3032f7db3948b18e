"""Brings the inventory up to date from a fleet's clusters and records."""

from collections.abc import Awaitable, Callable

from reconciler.engine.fleet import Fleet
from reconciler.inventory.keeper import Keeper
from reconciler.kube.connection import Connection
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.tasks import each
from reconciler.record.store import Store, load_all
from reconciler.report.secrets import Concealer
from reconciler.settings.placement import Slot, chosen_clusters, record_namespace, slots_of
from reconciler.settings.schema import Config


def record_namespaces(fleet: Fleet, cluster: str) -> list[str]:
    """Those of the cluster's apps; with no apps, the one that an app would use."""
    return _namespaces(fleet.config, fleet.slots, cluster)


def _namespaces(config: Config, slots: list[Slot], cluster: str) -> list[str]:
    slots = [slot for slot in slots if slot.cluster == cluster] or [Slot("", cluster)]
    return sorted({record_namespace(config, slot) for slot in slots})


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
    return await refresh_from(
        fleet, keeper, cluster, connection, lambda name: load_all(connection.client, name)
    )


async def refresh_from(
    fleet: Fleet,
    keeper: Keeper,
    cluster: str,
    connection: Connection,
    stores_of: Callable[[str], Awaitable[list[Store]]],
) -> list[Problem]:
    """The records say which values are secret, so those of apps that were not chosen count too."""

    async def readable(namespace: str) -> list[Store] | None:
        try:
            return await stores_of(namespace)
        except ReconcilerError:
            return None  # Hosts can be listed by those who may not read the records.

    found = await each(_namespaces(fleet.config, slots_of(fleet.config), cluster), readable)
    stores = [store for stores in found for store in stores or ()]
    whole = None not in found and not any(store.damaged or store.fault for store in stores)
    records = [store.record for store in stores if store.record]
    return await keeper.refresh(cluster, connection, records, whole=whole)


async def take_inventory(fleet: Fleet) -> tuple[Keeper, list[Problem]]:
    """A keeper with the chosen clusters' hosts as they are now, and the warnings about them."""
    keeper = Keeper(fleet.config.inventory, scrub=Concealer(rendered_secrets(fleet)).rendered)
    keeper.expect(fleet.config.clusters)
    chosen = chosen_clusters(fleet.config)
    found = await each(chosen, lambda name: refresh_cluster(fleet, keeper, name), len(chosen))
    return keeper, list(dict.fromkeys(problem for problems in found for problem in problems))

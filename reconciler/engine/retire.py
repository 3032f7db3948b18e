"""Ends an app on request: by deleting its objects, or by letting go of them."""

from collections.abc import Callable
from dataclasses import replace

from reconciler.engine.fleet import Fleet
from reconciler.engine.planning import Mode
from reconciler.engine.standing import Standing
from reconciler.kube.writes import send
from reconciler.model.objects import Key
from reconciler.model.results import Result
from reconciler.model.tasks import each
from reconciler.plan.live import Live
from reconciler.plan.marks import Owner, unmarking
from reconciler.plan.prune import resource_of
from reconciler.record.lease import DURATION, Lease
from reconciler.record.store import Store
from reconciler.settings.placement import Slot
from reconciler.settings.schema import App


async def remove(
    fleet: Fleet, standing: Standing, confirmed: Callable[[Key], bool], *, dry_run: bool
) -> Result:
    """A pass with nothing in Git, so every proof, keep-mark and guard on data still applies."""
    store = standing.store
    namespace = store.record.source.namespace if store.record else None
    empty = App(
        store.app,
        cluster=(standing.cluster,),
        namespace=namespace,
        record_namespace=store.namespace,
    )
    # Under a key of its own, since the config may have an app of that name in another cluster.
    slot = Slot(f"{store.app}/removed", standing.cluster)
    fleet.set_apps(replace(fleet.config, apps={**fleet.config.apps, slot.app: empty}))
    result = await fleet.run(slot, Mode(dry_run=dry_run, confirmed=confirmed))
    if not dry_run and not result.errors:
        await store.load()
        if store.record and not store.record.members:
            await _erase(store)
    return result


async def _erase(store: Store) -> None:
    if store.record and store.record.children:
        from reconciler.engine.family.stored_terms import erase_terms

        await erase_terms(store)
    await store.erase()


async def forget(standing: Standing) -> int:
    """Takes the marks off the app's objects and its children's, and erases their records.

    Returns how many objects there were.
    """
    store, client = standing.store, standing.connection.client
    owner = Owner(store.app, store.namespace)
    catalog = await standing.connection.discovery.catalog()
    async with Lease.of_app(client, store.namespace, store.app).held(DURATION):
        await store.load()
        members = store.record.members if store.record else {}
        wanted = {k: found for k, m in members.items() if (found := resource_of(catalog, k, m))}
        reading = await Live(client, owner.selector).seen(wanted)
        for error in reading.unknown.values():
            raise error
        marked = {key: seen for key, seen in reading.found.items() if owner.has_marked(key, seen)}
        below = 0
        for child in store.record.children if store.record else ():
            below += await forget(replace(standing, store=Store(client, store.namespace, child)))
        await each(marked, lambda key: send(client, wanted[key], key, unmarking(marked[key].uid)))
        await _erase(store)
    return len(marked) + below

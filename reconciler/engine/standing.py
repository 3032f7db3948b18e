"""How each app stands, from the cluster alone: what `status` and the orders start from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from reconciler.engine.fleet import Fleet
from reconciler.engine.inventory import stores_in
from reconciler.health.judge import Judge
from reconciler.kube.connection import Connection
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.health import Health, Verdict
from reconciler.model.objects import JOB, Key, Manifest, Obj, Origin
from reconciler.model.options import PREFIX, Options, options_of
from reconciler.model.tasks import each
from reconciler.plan.fingerprint import Seen
from reconciler.plan.live import Live
from reconciler.plan.marks import Owner
from reconciler.plan.prune import resource_of
from reconciler.record.store import Store
from reconciler.report.secrets import Concealer
from reconciler.settings.placement import Slot, record_namespace

_WORST_FIRST = (Health.DEGRADED, Health.MISSING, Health.PROGRESSING, Health.SUSPENDED)


@dataclass(frozen=True)
class Standing:
    cluster: str  # Its key in the config.
    connection: Connection
    store: Store
    # It has a record, and the config no longer has it.
    orphaned: bool = False

    @property
    def state(self) -> str:
        return "orphaned" if self.orphaned and not self.store.fault else state_of(self.store)


def state_of(store: Store) -> str:
    orders = store.orders
    if store.damaged or store.fault:
        return "damaged"
    if orders.pause and orders.pause.active:
        return "paused"
    if store.record is None or not store.record.history:
        return "new"
    if store.record.outcome in ("failed", "held"):
        return store.record.outcome
    return "pinned" if orders.pin else "synced"


async def standings(
    fleet: Fleet, clusters: list[str], *, configured: bool
) -> tuple[list[Standing], list[Problem]]:
    """With `configured`, the config is the whole truth about which apps there should be."""
    problems: list[Problem] = []

    async def in_cluster(cluster: str) -> list[Standing]:
        try:
            return await _in_cluster(fleet, cluster, configured)
        except ReconcilerError as error:
            problems.extend(error.problems)
            return []

    return [standing for found in await each(clusters, in_cluster) for standing in found], problems


async def _in_cluster(fleet: Fleet, cluster: str, configured: bool) -> list[Standing]:
    connection = await fleet.connection(cluster)
    stores = {(store.app, store.namespace): store for store in await stores_in(fleet, cluster)}
    slots = [slot for slot in fleet.slots if slot.cluster == cluster]
    wanted = {_place(fleet, slot) for slot in slots}
    for name, namespace in wanted - stores.keys():
        stores[name, namespace] = Store(connection.client, namespace, name)
    for name, namespace in (_place(fleet, s) for s in slots if fleet.config.apps[s.app].expand):
        record = stores[name, namespace].record
        wanted |= {(child, namespace) for child in (record.children if record else ())}
    return [
        Standing(cluster, connection, stores[place], configured and place not in wanted)
        for place in sorted(stores)
    ]


def _place(fleet: Fleet, slot: Slot) -> tuple[str, str]:
    return slot.app, record_namespace(fleet.config, slot)


def verdict_of(judge: Judge, live: Obj) -> Verdict:
    """A live object carries its own `wait-for`. The message may quote a secret."""
    try:
        wait_for = options_of(Manifest(live, Origin("")), Options()).wait_for
    except ReconcilerError:
        wait_for = None
    return judge.assess(live, wait_for)


def awaits_condition(seen: Seen) -> bool:
    """Then it takes the whole object to tell its health, whatever its kind."""
    return f"{PREFIX}wait-for" in seen.annotations


def overall(verdicts: Iterable[Verdict]) -> Health:
    found = {verdict.health for verdict in verdicts}
    return next((health for health in _WORST_FIRST if health in found), Health.HEALTHY)


async def health_of_members(standing: Standing, judge: Judge) -> dict[Key, Verdict]:
    """What has a health rule or a `wait-for` is read whole, the rest only to see that it exists."""
    store, connection = standing.store, standing.connection
    members = store.record.members if store.record else {}
    catalog = await connection.discovery.catalog()
    served = {k: found for k, m in members.items() if (found := resource_of(catalog, k, m))}
    judged = {key: found for key, found in served.items() if judge.covers(*key.group_kind)}
    live = Live(connection.client, Owner(store.app, store.namespace).selector)
    seen = await live.seen({key: served[key] for key in served.keys() - judged})
    awaiting = {key: served[key] for key, found in seen.found.items() if awaits_condition(found)}
    whole = await live.whole(judged | awaiting)
    concealer = Concealer(store.generated.values())
    verdicts = {}
    for key, member in sorted(members.items()):
        if obj := whole.found.get(key):
            concealer.learn(key, obj, member.secret_paths)
            verdict = verdict_of(judge, obj)
            verdicts[key] = replace(verdict, message=concealer.text(verdict.message, key))
        elif key in seen.found and key not in awaiting:
            verdicts[key] = Verdict(Health.HEALTHY)
        elif key in whole.unknown or key in seen.unknown:
            verdicts[key] = Verdict(Health.PROGRESSING, "cannot be read")
        elif key.group_kind != JOB:  # A finished Job may have removed itself.
            verdicts[key] = Verdict(Health.MISSING, "does not exist")
    return verdicts

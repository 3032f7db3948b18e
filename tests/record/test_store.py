"""Records and Leases on the real server."""

import asyncio
import base64
import random
from dataclasses import replace

import pytest

from reconciler.kube.client import Client
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key
from reconciler.record import lease
from reconciler.record.lease import Lease, LeaseLostError
from reconciler.record.state import Member, Orders, Record
from reconciler.record.store import ChangedMeanwhileError, Store, load_all
from reconciler.settings.schema import Cluster


@pytest.fixture
def run(proxy):
    """Runs `work(client)` to its end."""

    async def main(work):
        client = await Client.connect(Cluster(kubeconfig=proxy.kubeconfig))
        try:
            return await work(client)
        finally:
            await client.close()

    return lambda work: asyncio.run(main(work))


@pytest.fixture
def stored(run, namespace):
    """Loads the app's store, and saves a record in it if one is given."""

    async def work(client, record):
        store = Store(client, namespace, "shop")
        await store.load()
        if record:
            await store.save(record)
        return store

    return lambda record=None: run(lambda client: work(client, record))


def large(seed):
    dice = random.Random(seed)
    keys = (Key("", "ConfigMap", "n", f"c{number}") for number in range(12_000))
    return Record("shop", members={key: Member("v1", dice.randbytes(90).hex()) for key in keys})


def test_a_large_record_is_split_and_old_parts_go(stored, api):
    stored(large(1))
    first = api.list("secrets").keys()
    stored(large(2))

    assert stored().record == large(2)
    assert len(first) > 1 and first & api.list("secrets").keys() == {"reconciler.shop"}
    stored(Record("shop"))
    assert list(api.list("secrets")) == ["reconciler.shop"]


def test_a_save_that_breaks_off_leaves_the_old_record_whole(stored, proxy):
    stored(large(1))
    proxy.rule = lambda call: 403 if call.method == "PUT" else None

    with pytest.raises(ReconcilerError):
        stored(large(2))

    assert stored().record == large(1)


def test_a_missing_part_is_damage_and_not_a_smaller_record(stored, api):
    stored(large(1))
    api.delete(f"secrets/{max(api.list('secrets'))}")

    store = stored()

    assert store.damaged and store.record is None


def test_a_newer_format_is_refused_and_not_overwritten(stored, api):
    stored(Record("shop"))
    api.patch("secrets/reconciler.shop", {"stringData": {"format": "2"}})

    with pytest.raises(ReconcilerError, match="newer release"):
        stored()


@pytest.mark.parametrize("role", ["orders", "generated"])
@pytest.mark.parametrize("content", ["{", "[]", "null"])
def test_damaged_orders_or_values_stop_their_app_alone(stored, run, api, role, content):
    stored(Record("shop"))
    metadata = {"name": f"reconciler.shop.{role}", "labels": {"reconciler.dev/record-of": "shop"}}
    data = {role: base64.b64encode(content.encode()).decode()}
    api.create("secrets", {"metadata": metadata, "data": data})

    with pytest.raises(ReconcilerError, match="cannot be read"):
        stored()

    (listed,) = run(lambda client: load_all(client, api.namespace))
    assert listed.record == Record("shop")


def test_two_writers_cannot_overwrite_each_other(run, stored, namespace):
    async def work(client):
        one, two = Store(client, namespace, "shop"), Store(client, namespace, "shop")
        await one.save(Record("shop", revision="1"))
        await one.change_orders(lambda orders: replace(orders, pin="abc"))
        with pytest.raises(ChangedMeanwhileError):
            await two.save(Record("shop", revision="2"))
        await two.change_orders(lambda orders: replace(orders, approved=("x",)))

    run(work)

    assert (stored().record.revision, stored().orders) == ("1", Orders(("x",), pin="abc"))


@pytest.fixture
def short_leases(monkeypatch):
    for name, seconds in (("DURATION", 1), ("_RENEW_EVERY", 0.1), ("_GIVE_UP_AFTER", 3)):
        monkeypatch.setattr(lease, name, seconds)


def test_a_lease_of_a_dead_holder_elsewhere_expires(run, api, short_leases):
    spec = {"holderIdentity": "elsewhere/abc/1/x"}
    api.create("leases", {"metadata": {"name": "reconciler.shop"}, "spec": spec})

    async def work(client):
        ours = Lease.of_app(client, api.namespace, "shop")
        async with ours.held(60):
            assert api.get("leases/reconciler.shop")["spec"]["holderIdentity"] == ours.holder

    run(work)

    assert not api.list("leases")


@pytest.mark.parametrize("mishap", ["taken", "cut off"])
def test_a_holder_that_loses_its_lease_stops(run, api, proxy, short_leases, mishap):
    async def work(client):
        async with Lease.of_app(client, api.namespace, "shop").held(60):
            if mishap == "taken":
                api.patch("leases/reconciler.shop", {"spec": {"holderIdentity": "other"}})
            else:
                proxy.rule = lambda call: 403
            await asyncio.Event().wait()

    with pytest.raises(LeaseLostError):
        run(work)

    assert api.get("leases/reconciler.shop")


@pytest.mark.parametrize("fault", ["hang", "lost"])
def test_one_renewal_without_an_answer_does_not_cost_the_lease(
    run, api, proxy, short_leases, fault
):
    faults, renewals = [fault], []

    def rule(call):
        if call.method != "PUT":
            return None
        renewals.append(call)
        return faults.pop() if faults else None

    async def work(client):
        async with Lease.of_app(client, api.namespace, "shop").held(60):
            proxy.rule = rule
            while len(renewals) < 5:
                await asyncio.sleep(0.05)
            return api.get("leases/reconciler.shop")

    assert run(work) and proxy.injected == [fault]

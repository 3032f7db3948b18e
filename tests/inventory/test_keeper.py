"""The keeper against a real API server: apps, secrets, narrow credentials and watches."""

import asyncio
import contextlib
import json
import ssl

import aiohttp
import pytest
from aiohttp import web as server

from reconciler.inventory.keeper import Keeper
from reconciler.kube.connection import Connection
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import parse_path
from reconciler.model.objects import HIDDEN, Key
from reconciler.record.state import Entry, Member, Record
from reconciler.settings.schema import Cluster, Inventory
from tests.support.inventory import pod, route, service
from tests.support.waiting import eventually


@contextlib.asynccontextmanager
async def keeping(cluster, path=None, **options):
    connection = await Connection.open(cluster)
    keeper = Keeper(Inventory(path), **options)
    try:
        yield keeper, connection
    finally:
        await keeper.close()
        await connection.client.close()


def take(cluster, records=(), path=None, **options):
    """The `all` group after one refresh, and the warnings."""

    async def once():
        async with keeping(cluster, path, **options) as (keeper, connection):
            problems = await keeper.refresh(cluster.name, connection, records)
            await keeper.write()
            return keeper.document()["all"], [str(problem) for problem in problems]

    return asyncio.run(once())


@pytest.fixture
def cluster(sandbox, namespace):
    return Cluster("c", sandbox.kubeconfig, namespaces=(namespace,))


def workload(kind, name, labels=None, annotations=None, image="web:1"):
    template = {
        "metadata": {"labels": {"is": name, **(labels or {})}, "annotations": annotations or {}},
        "spec": {"containers": [{"name": "main", "image": image}]},
    }
    spec = {"selector": {"matchLabels": {"is": name}}, "template": template}
    if kind == "CronJob":
        template["spec"]["restartPolicy"] = "Never"
        job = {"spec": {"template": template}}
        spec = {"schedule": "0 0 1 1 *", "suspend": True, "jobTemplate": job}
    version = "batch/v1" if kind == "CronJob" else "apps/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def member(namespace, obj, *secret_paths, **traits):
    paths = tuple(map(parse_path, secret_paths))
    key = Key.of(obj)._replace(namespace=namespace)
    return {key: Member(obj["apiVersion"], secret_paths=paths, **traits)}


def await_pods(kubectl, namespace, count):
    def settled():
        pods = kubectl.json("get", "pods", "-n", namespace)["items"]
        return len(pods) == count and all(one["status"]["phase"] != "Pending" for one in pods)

    eventually(settled)


def test_app_groups_follow_owners_and_not_labels(kubectl, namespace, cluster):
    web, db = workload("Deployment", "web"), workload("StatefulSet", "db")
    nightly, patched = workload("CronJob", "nightly"), workload("Deployment", "patched")
    door = service("door", ports=[{"port": 80}])
    twin = pod("twin", labels={"is": "web"})
    kubectl.apply(web, db, nightly, patched, door, twin, namespace=namespace)
    kubectl("create", "job", "run", "--from=cronjob/nightly", "-n", namespace)
    await_pods(kubectl, namespace, 5)
    members = member(namespace, patched, borrowed=True)
    for obj in (web, db, nightly, door):
        members |= member(namespace, obj)
    history = (Entry(0, "abc", "ok"),)
    shop = Record("my-shop", revision="abc", health="healthy", members=members, history=history)

    found, problems = take(cluster, [shop, Record("idle")])
    hosts = found["children"]["app_my_shop"]["hosts"]
    assert sorted(name.split(".")[0].split("-")[0] for name in hosts) == [
        "db",
        "door",
        "run",
        "web",
    ]
    assert (found["children"]["app_idle"], problems) == ({"hosts": {}}, [])
    _, app = found["vars"]["reconciler"]["apps"]
    assert (app["revision"], app["health"], app["outcome"]) == ("abc", "healthy", "ok")
    assert {"apiVersion": "v1", "kind": "Service", "namespace": namespace, "name": "door"} in app[
        "objects"
    ]


def test_secret_values_stay_out_also_when_records_cannot_be_read(
    kubectl, namespace, cluster, tmp_path
):
    web = workload("Deployment", "web", {"key": "secret1"}, {"a": "secret2", "b": "b"}, "secret3")
    door = service("door", type="ExternalName", externalName="secret4", selector={"key": "secret1"})
    way = route("way", host="secret5", path="/open")
    other = pod("other", labels={"key": "public"}, annotations={"a": "is secret6.", "secret6": "a"})
    gone = {"apiVersion": "example.test/v1", "kind": "Gone", "name": "x", "uid": "1"}
    orphan = pod("orphan", labels={"key": "secret1"}, ownerReferences=[gone])
    kubectl.apply(web, door, way, other, orphan, namespace=namespace)
    await_pods(kubectl, namespace, 3)
    in_template = ("metadata.labels.key", "metadata.annotations.a", 'spec.containers["*"].image')
    members = (
        member(namespace, web, *(f"spec.template.{path}" for path in in_template))
        | member(namespace, door, "spec.externalName", "spec.selector.key")
        | member(namespace, way, "spec.host")
    )
    path = tmp_path / "i.yaml"

    def scrub(text):
        return text.replace("secret6", "***")

    found, _ = take(cluster, [Record("shop", members=members)], path, scrub=scrub)
    assert not any(f"secret{n}" in path.read_text() for n in range(1, 7))
    (host,) = (host for name, host in found["hosts"].items() if name.startswith("web-"))
    assert host["annotations"] == {"a": HIDDEN, "b": "b"}
    assert found["hosts"][f"way.{namespace}.route.c"]["path"] == "/open"
    assert [name for name in found["children"] if "label_key" in name] == ["label_key_public"]
    assert take(cluster, None, path, scrub=scrub)[0] == found


def test_narrow_credentials(sandbox, kubectl, namespace, tmp_path):
    closed = kubectl.new_namespace()
    for where in (namespace, closed):
        kubectl.apply(pod("p"), namespace=where)
    user = f"reader-{namespace}"
    kinds = "--resource=pods,services,routes"
    kubectl("create", "role", "read", "--verb=list", kinds, "-n", namespace)
    kubectl("create", "rolebinding", "read", "--role=read", f"--user={user}", "-n", namespace)
    config = json.loads(sandbox.kubeconfig.read_text())
    config["contexts"][0]["context"]["namespace"] = namespace
    (tmp_path / "config").write_text(json.dumps(config))

    def seen(*namespaces):
        narrow = Cluster("c", tmp_path / "config", impersonate_user=user, namespaces=namespaces)
        found, problems = take(narrow)
        return list(found["hosts"]), "\n".join(problems)

    only = [f"p_main.{namespace}.c"]
    eventually(lambda: seen(namespace) == (only, ""))
    hosts, problems = seen(namespace, closed)
    assert hosts == only
    assert f"cannot list pods in namespace {closed} (forbidden)" in problems
    hosts, problems = seen()
    assert hosts == only
    assert "cannot list pods in all namespaces" in problems

    kubectl("create", "clusterrole", user, "--verb=list", "--resource=namespaces")
    kubectl("create", "clusterrolebinding", user, f"--clusterrole={user}", f"--user={user}")
    eventually(lambda: closed in seen()[1])
    assert seen()[0] == only


def test_watching_sends_nothing_while_idle_and_shows_changes(
    kubectl, namespace, cluster, audit, tmp_path
):
    path = tmp_path / "i.json"
    web = workload("Deployment", "web")
    kubectl.apply(web, namespace=namespace)
    await_pods(kubectl, namespace, 1)
    records = [Record("shop", members=member(namespace, web))]

    async def scenario():
        changed = asyncio.Event()
        async with keeping(cluster, path, watch=True, changed=changed.set) as (keeper, connection):

            async def until(count):
                async with asyncio.timeout(60):
                    while True:
                        await changed.wait()
                        changed.clear()
                        await keeper.write()
                        groups = json.loads(path.read_text())["all"]["children"]
                        if len(groups["app_shop"]["hosts"]) == count:
                            return

            assert await keeper.refresh("c", connection, records) == []
            assert await keeper.write()
            audit.mark()
            await keeper.refresh("c", connection, list(records))
            assert not await keeper.write()
            path.unlink()
            assert await keeper.write()
            for count in (3, 0):
                kubectl("scale", "deploy/web", f"--replicas={count}", "-n", namespace)
                await until(count)
            await keeper.refresh("c", connection, None)
            assert {request.verb for request in audit.requests()} <= {"watch"}

    asyncio.run(scenario())


@pytest.mark.parametrize("name", ["i.yaml", "i.json"])
def test_a_new_process_keeps_what_it_has_not_refreshed(kubectl, namespace, cluster, tmp_path, name):
    kubectl.apply(pod("p", annotations={"a": "{{ x }}\n"}), namespace=namespace)
    before, _ = take(cluster, [Record("shop")], path := tmp_path / name)

    async def scenario():
        waiting = Keeper(Inventory(path))
        waiting.expect(["c"])
        assert not await waiting.write()

        unopened = Keeper(Inventory(path))
        (problem,) = await unopened.refresh("", ReconcilerError("no login"), None)
        assert "stale: no login" in problem.message
        assert await unopened.write()
        after = unopened.document()["all"]
        assert after["hosts"] == {n: host | {"stale": True} for n, host in before["hosts"].items()}
        assert after["children"] == before["children"]

        unopened.expect(["other"])
        assert await unopened.write()
        assert namespace not in path.read_text()

    asyncio.run(scenario())


def test_a_listing_that_fails_half_way_loses_no_host(sandbox, kubectl, namespace, tmp_path):
    kubectl.apply(pod("a"), pod("b"), namespace=namespace)
    broken = []

    async def one_pod_a_page(request):
        if broken and "continue" in request.query:
            return server.Response(status=400)
        async with aiohttp.ClientSession() as session:
            reply = await session.get(
                sandbox.url + request.path,
                params={**request.query, "limit": "1"},
                headers={name: request.headers[name] for name in ("Accept", "Authorization")},
                ssl=ssl.create_default_context(cafile=sandbox.ca_file),
            )
            return server.Response(status=reply.status, body=await reply.read())

    async def scenario():
        runner = server.ServerRunner(server.Server(one_pod_a_page))
        await runner.setup()
        await server.TCPSite(runner, "127.0.0.1", 0).start()
        host = f"http://127.0.0.1:{runner.addresses[0][1]}"
        cluster = Cluster("c", host=host, api_key=sandbox.token, namespaces=(namespace,))
        async with keeping(cluster, path := tmp_path / "i.json") as (keeper, connection):
            for failing in (False, True, False):
                broken[:] = [True] * failing
                assert len(await keeper.refresh("c", connection, [])) == failing
                assert await keeper.write()
                hosts = json.loads(path.read_text())["all"]["hosts"].values()
                assert [host["stale"] for host in hosts] == [failing, failing]
        await runner.cleanup()

    asyncio.run(scenario())

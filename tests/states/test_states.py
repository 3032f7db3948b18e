"""`reloaded`, `stopped`, `absent`, `exists` and `once`, on objects and in Selections."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cli import App
from tests.support.objects import config_map, deployment, manifest, secret, service
from tests.support.states import containers, given, job, selection
from tests.support.waiting import eventually

STOPPED = given(state="stopped")
REPLICAS = ("spec", "replicas")


def using(name, annotations=None, *sources):
    workload = deployment(name, annotations)
    containers(workload)[0]["envFrom"] = [{f"{kind}Ref": {"name": "conf"}} for kind in sources]
    return workload


def test_reloaded_rolls_only_the_workloads_that_use_what_changed(bench):
    def objects(text):
        return (
            config_map("conf", text="same"),
            secret("conf", text=text),
            using("user", given(state="reloaded"), "configMap", "secret"),
            using("other", given(state="reloaded"), "configMap"),
            using("plain", given(state="latest"), "secret"),
        )

    bench.app.commit(*objects("one"))
    bench.app.sync()

    done = bench.land(*objects("two"), wait=True)

    assert done.changes == {"update Secret/conf", "update Deployment/user"}
    assert len([name for name in bench.names("rs") if name.startswith("user-")]) == 2


def test_stopped_and_back(bench):
    def objects(state):
        def marks(**more):
            return given(state=state, **more)

        nightly = {"schedule": "0 0 1 1 *", "jobTemplate": {"spec": job("x")["spec"]}}
        return (
            deployment("fixed", marks(), replicas=2),
            deployment("scaled", marks()),
            deployment("ignored", marks(ignore="spec.replicas"), replicas=1),
            *(deployment(s, marks(strategy=s)) for s in ("merge", "json", "replace")),
            manifest("apps/v1", "Deployment", "theirs", marks(strategy="patch")),
            manifest("batch/v1", "CronJob", "nightly", marks(), spec=nightly),
        )

    def counts():
        return set(bench.by_hand("get", "deploy", "-o", "jsonpath={..spec.replicas}").split())

    bench.make(deployment("theirs"))
    bench.app.commit(*objects("present"))
    bench.app.sync()
    bench.by_hand("scale", "deploy", "--all", "--replicas=2")

    bench.land(*objects("stopped"), wait=True)
    assert counts() == {"0"}
    assert bench.live("cronjob/nightly", "spec", "suspend") is True

    bench.land(*objects("present"))
    assert counts() == {"2"}
    assert bench.live("cronjob/nightly", "spec", "suspend") is False
    assert "before-stop" not in bench.by_hand("get", "deploy,cronjob", "-o", "json")


def test_what_is_created_stopped_starts_later(bench):
    bench.land(deployment("web", STOPPED), job("task", STOPPED), wait=True)
    assert bench.names("pods") == set()

    bench.land(deployment("web"), job("task"), wait=True)

    assert bench.live("deploy/web", *REPLICAS) == 1
    assert bench.live("job/task", "status", "succeeded") == 1


def absent(kind, name, **more):
    return {"kind": kind, "metadata": {"name": name, "annotations": given(state="absent", **more)}}


def test_absent_needs_only_kind_and_name(bench):
    bench.make(deployment("old"), config_map("old"))
    never_served = manifest("gone.example.test/v1", "Thing", "x", given(state="absent"))

    done = bench.land(absent("Deployment", "old"), absent("cm", "old"), never_served, wait=True)

    assert done.changes == {"delete Deployment/old", "delete ConfigMap/old"}
    assert bench.live("deploy/old") is bench.live("cm/old") is None


def test_absent_waits_on_every_pass_until_the_object_is_gone(bench):
    stuck = config_map("stuck")
    stuck["metadata"]["finalizers"] = ["example.test/hold"]
    bench.make(stuck)
    bench.app.commit(absent("ConfigMap", "stuck", wait_timeout="0.2"), service("s", given(wave=1)))

    for _ in range(2):
        assert "example.test/hold" in bench.app.sync(wait=True, expect=2).app["errors"][0]
    assert bench.names("svc") == set()

    bench.by_hand("patch", "cm/stuck", "--type=merge", "-p", '{"metadata":{"finalizers":null}}')
    assert bench.app.sync(wait=True).changes == {"create Service/s"}


def test_the_deletion_guards_apply_to_absent_and_to_selections(bench):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    bench.make(*(manifest("v1", "PersistentVolumeClaim", name, spec=claim) for name in "ab"))
    bench.app.commit(absent("pvc", "a"), selection(state="absent", resource="pvc", name="b"))

    held = bench.app.sync(expect=3)

    assert held.changes == {"held PersistentVolumeClaim/a", "held PersistentVolumeClaim/b"}
    assert bench.names("pvc") == {"a", "b"}


def test_exists_holds_up_later_stages_and_is_never_written_or_pruned(bench):
    def objects(timeout):
        needed = config_map("needed", given(state="exists", wait_timeout=timeout), key="ours")
        return needed, service("web")

    bench.app.commit(*objects("0.2"))
    assert "does not exist" in bench.app.plan(expect=1).app["notes"][0]
    assert "must exist" in bench.app.sync(expect=2).app["errors"][0]
    assert bench.names("svc") == set()

    bench.app.commit(*objects("60"))
    bench.audit.mark()
    with ThreadPoolExecutor() as pool:
        running = pool.submit(bench.app.sync)
        eventually(lambda: any(request.verb == "watch" for request in bench.audit.requests()))
        bench.make(config_map("needed", key="theirs"))
    assert running.result().changes == {"create Service/web"}
    bench.assert_idle()

    assert bench.land(service("web")).changes == set()
    assert bench.live("cm/needed", "data") == {"key": "theirs"}


def test_a_precondition_that_is_met_costs_no_write(bench):
    bench.make(deployment("db"))
    up = given(state="exists", wait_for="type=Available")
    later = given(wait_for="type=Available")

    bench.land(
        manifest("apps/v1", "Deployment", "db", up),
        selection(later, state="exists", resource="deploy", all=True),
        selection(state="exists", resource="ns", name="default"),
        config_map("after", given(wave=1)),
    )


def test_a_selection_waits_for_objects_that_come_in_the_same_pass(bench):
    role = manifest("rbac.authorization.k8s.io/v1", "ClusterRole", bench.app.name)
    later = given(wave=1, wait_timeout=20, wait_for="type=Ready")

    bench.land(
        role,
        deployment("web"),
        selection(
            given(wait_timeout=5), state="exists", resource="clusterroles", name=bench.app.name
        ),
        selection(later, state="exists", resource="po", selector={"app": "web"}),
    )

    assert bench.by_hand("get", "po", "-o", "jsonpath={..status.phase}") == "Running"


def test_once_creates_and_then_leaves_alone(bench):
    once = given(state="once")
    bench.make(config_map("theirs", key="theirs"))
    bench.land(config_map("seed", once, key="1"), config_map("theirs", once))
    bench.by_hand("patch", "cm/seed", "-p", '{"data":{"key":"by hand"}}')

    assert bench.land(config_map("seed", once, key="2")).changes == set()

    assert bench.live("cm/seed", "data") == {"key": "by hand"}
    assert bench.live("cm/theirs", "data") == {"key": "theirs"}
    bench.by_hand("delete", "cm/seed")
    assert bench.app.sync().changes == {"create ConfigMap/seed"}


def test_a_job_that_removed_itself_runs_again_only_when_it_changes(bench):
    for image in ("task:1", "task:2"):
        bench.app.commit(job("task", image=image, ttlSecondsAfterFinished=0))
        assert bench.app.sync(wait=True).changes == {"create Job/task"}
        eventually(lambda: bench.live("job/task") is None)
        bench.assert_idle(wait=True)


def test_a_failed_job_stays_failed_once_it_is_gone(bench):
    bench.app.commit(job("task", image="crash:1", backoffLimit=0, ttlSecondsAfterFinished=600))
    bench.app.sync(wait=True, expect=2)
    bench.by_hand("delete", "job/task")

    assert bench.app.sync(wait=True, expect=2).changes == set()

    bench.land(job("task", ttlSecondsAfterFinished=600), wait=True)


def test_selections_delete_by_name_label_or_all_and_spare_what_git_declares(bench):
    old = secret("old", key="x")
    old["metadata"]["labels"] = {"age": "old"}
    bench.make(old, secret("new", key="x"), service("a"), service("b"), config_map("stray"))

    done = bench.land(
        config_map("ours"),
        selection(state="absent", resource="secrets", selector="age in (old)"),
        selection(state="absent", resource="svc", name="a"),
        selection(state="absent", resource="cm", all=True),
    )

    deleted = {"delete Secret/old", "delete Service/a", "delete ConfigMap/stray"}
    assert done.changes == {"create ConfigMap/ours", *deleted}


def test_a_selection_stops_in_its_own_namespace_or_in_all(bench):
    elsewhere, mark = bench.kubectl.new_namespace(), bench.app.name
    web = deployment("web", replicas=1)
    web["metadata"]["labels"] = {"mark": mark}
    bench.make(web)
    bench.kubectl.apply(web, namespace=elsewhere)
    stop = {"state": "stopped", "resource": "deployments.apps"}

    there = bench.land({**selection(**stop, all=True), "metadata": {"namespace": elsewhere}})
    everywhere = bench.land(selection(**stop, selector={"mark": mark}, allNamespaces=True))

    assert [change["namespace"] for change in there.app["changes"]] == [elsewhere]
    assert [change["namespace"] for change in everywhere.app["changes"]] == [bench.app.namespace]
    assert bench.land(config_map("other")).changes == {"create ConfigMap/other"}
    assert bench.live("deploy/web", *REPLICAS) == 0


@pytest.fixture(scope="module")
def idle_app(sandbox, tmp_path_factory):
    return App(tmp_path_factory.mktemp("refused"), sandbox.kubeconfig, "never-synced")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (service("web", STOPPED), "cannot be stopped"),
        (service("web", given(state="stoped")), "Did you mean 'stopped'"),
        (service("web", given(wav="1")), "Did you mean 'wave'"),
        (absent("Deploymnet", "web"), "has no kind"),
        (selection(state="stopped", resource="svc", all=True), "cannot be stopped"),
        (selection(state="absent", resource="nothings", all=True), "has no kind"),
        (selection(state="absent", resource="svc"), "exactly one of"),
        (selection(state="absent", resource="svc", selector=" , "), "exactly one of"),
        (selection(state="absent", resource="svc", selector={"matchLabels": {}}), "exactly one"),
        (selection(state="absent", resource="svc", selector="a in ("), "unable to parse"),
        (selection(state="absent", resource="svc", all="false"), "cannot be 'false'"),
        (selection(state="absent", resource="svc", all=True, namespace=".."), "not the name"),
    ],
)
def test_a_mistake_is_an_error_with_its_place(idle_app, document, message):
    idle_app.commit(document)

    (error,) = idle_app.plan(expect=2).app["errors"]

    assert error.startswith("app.yaml:2: ") and message in error

"""Waves, waits, and what a wait that fails says."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.objects import config_map, deployment, manifest, service
from tests.support.states import given, gizmo, job
from tests.support.waiting import eventually

SIMULATE = "sandbox.reconciler.dev/simulate"


def test_a_bad_image_names_pod_and_reason_and_holds_up_the_next_wave_on_every_pass(bench):
    def objects(image):
        return deployment("web", given(wave=-1), image=image), config_map("after")

    bench.app.commit(*objects("missing:1"))
    assert bench.app.sync("--timeout", "0.2", wait=True, expect=2).changes == {
        "create Deployment/web"
    }
    eventually(lambda: bench.by_hand("get", "events", "--field-selector=type=Warning"))
    (pod,) = bench.names("pods")

    again = bench.app.sync("--timeout", "0.2", wait=True, expect=2)

    (error,) = again.app["errors"]
    for words in ("app.yaml:2", f"pod {pod}", "container main", "ImagePullBackOff", "last warning"):
        assert words in error
    assert (again.changes, again.app["health"]) == (set(), "degraded")

    fixed = bench.land(*objects("web:1"), wait=True)
    assert fixed.changes == {"update Deployment/web", "create ConfigMap/after"}
    (waited,) = fixed.app["waits"]
    assert (waited["name"], waited["health"]) == ("web", "healthy") and waited["duration"] > 0


def test_the_healthy_status_of_the_last_generation_does_not_count(bench, gizmos):
    bench.app.commit(gizmo("g", size=1))
    bench.app.sync()
    ready = [{"type": "Ready", "status": "True"}]
    bench.set_status("gizmo/g", {"observedGeneration": 1, "conditions": ready})
    bench.app.sync(wait=True)
    bench.app.commit(gizmo("g", size=2))

    bench.app.sync("--timeout", "0.2", wait=True, expect=2)

    bench.set_status("gizmo/g", {"observedGeneration": 2})
    assert bench.app.sync(wait=True).app["health"] == "healthy"
    bench.assert_idle(wait=True)


def test_a_terminal_failure_ends_the_wait_at_once(bench):
    bench.app.commit(
        job("task", image="crash:1", backoffLimit=0), deployment("slow", image="missing:1")
    )

    (error,) = bench.app.sync("--timeout", "1h", wait=True, expect=2).app["errors"]

    assert "Job" in error and "has failed" in error and "pod task-" in error


def test_wait_for_takes_the_place_of_the_health_rule(bench):
    paused = given(wait_for="type=Progressing,status=Unknown,reason=DeploymentPaused")
    unready = deployment("down", given(wait_for="type=Available,status=False"), image="missing:1")
    unwatched = deployment("unwatched", given(wait="false"), image="missing:1")
    bench.app.commit(deployment("web", paused, paused=True), unready, unwatched)

    waits = bench.app.sync(wait=True).app["waits"]

    assert {waited["name"] for waited in waits} == {"web", "down"}
    other = given(wait_for="type=Progressing,status=Unknown,reason=Other", wait_timeout="0.2")
    bench.app.commit(deployment("web", other, paused=True, replicas=2))
    assert "gave up waiting after 0.2 s" in bench.app.sync(wait=True, expect=2).stdout


def test_only_a_claim_that_waits_for_its_first_consumer_does_not_block(bench):
    name = bench.app.name
    lazy = {"provisioner": "example.test/disk", "volumeBindingMode": "WaitForFirstConsumer"}
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    storage = manifest("storage.k8s.io/v1", "StorageClass", name, **lazy)
    claim = manifest("v1", "PersistentVolumeClaim", "lazy", spec={**spec, "storageClassName": name})
    stuck = manifest("v1", "PersistentVolumeClaim", "stuck", {SIMULATE: "pending"}, spec=spec)

    bench.app.commit(storage, claim)
    assert bench.app.sync(wait=True).app["health"] == "healthy"
    assert bench.live("pvc/lazy", "status", "phase") == "Pending"

    bench.app.commit(storage, claim, stuck)
    assert "stuck" in bench.app.sync("--timeout", "0.2", wait=True, expect=2).app["errors"][0]


@pytest.mark.parametrize(
    ("verbs", "by"), [("list watch", "watch"), ("list", "list"), ("", "get")], ids=str
)
def test_a_wait_watches_and_polls_only_where_it_may_not(bench, verbs, by):
    user = bench.kubeconfig_allowing(
        ("secrets leases", "*"), ("services", f"get create patch {verbs}")
    )
    bench.app.commit(service("web", {SIMULATE: "pending"}, type="LoadBalancer"))
    settings = {"record_namespace": bench.app.namespace, "wait_sleep": "0.1s", "kubeconfig": user}

    def looks():
        requests = [r for r in bench.audit.requests() if r.resource == "services" and r.code < 300]
        written = next((at for at, r in enumerate(requests) if r.writes), len(requests))
        return [request.verb for request in requests[written + 1 :]]

    with ThreadPoolExecutor() as pool:
        running = pool.submit(bench.configured, "sync", **settings)
        eventually(lambda: looks().count(by) >= (1 if by == "watch" else 3) or running.done())
        bench.by_hand("annotate", "svc/web", f"{SIMULATE}-")

    assert running.result().app["health"] == "healthy"
    assert looks() == ["list", "watch"] if by == "watch" else set(looks()) == {by}


def test_a_rule_from_the_config_decides_the_wait(bench, gizmos):
    rule = {"kind": "Gizmo", "healthy": "status.size == spec.size", "message": "'still growing'"}
    bench.app.commit(gizmo("g", size=2))

    failed = bench.configured("sync", "--timeout", "0.2", top={"health": [rule]}, expect=2)

    assert "still growing" in failed.app["errors"][0]
    bench.set_status("gizmo/g", {"size": 2})
    assert bench.configured("sync", top={"health": [rule]}).app["health"] == "healthy"

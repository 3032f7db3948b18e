"""A record that is lost or out of reach, and one writer at a time."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cli import reconciler
from tests.support.objects import config_map, deployment, secret, service

STAY = config_map("stay")


@pytest.mark.parametrize("mishap", ["lost", "damaged"])
def test_a_record_is_rebuilt_from_the_marks_and_deletes_nothing(app, api, records, mishap):
    app.commit(STAY, service("old"), deployment("web"))
    app.sync()
    copied = api.get("services/old")["metadata"]
    marks = {name: copied[name] for name in ("labels", "annotations")}
    api.create("configmaps", {"metadata": {"name": "copy", **marks}}, "some-operator")
    head = f"secrets/reconciler.{app.name}"
    records.delete(head) if mishap == "lost" else records.patch(head, {"data": {"record": "eA=="}})
    app.commit(STAY, deployment("web"))

    assert "rebuilt" in app.sync(expect=3).app["warnings"][0]

    again = app.sync(expect=3)
    assert again.changes == {"held Service/old"}
    app.operate("approve", "--id", again.app["approval_id"])
    assert app.sync().changes == {"delete Service/old"}


def test_a_record_is_rebuilt_also_when_every_object_has_a_new_name(app, records):
    app.commit(config_map("old"))
    app.sync()
    records.delete(f"secrets/reconciler.{app.name}")
    app.commit(config_map("new"))

    assert app.sync(expect=3).changes == {"held ConfigMap/old", "create ConfigMap/new"}


def test_a_record_is_not_rebuilt_from_half_a_search(app, records, proxy):
    app.commit(STAY, service("old"))
    app.sync()
    records.delete(f"secrets/reconciler.{app.name}")
    app.commit(STAY)
    proxy.rule = lambda call: 401 if "/services?" in call.path else None

    app.sync("--kubeconfig", proxy.kubeconfig, expect=2)

    assert app.sync(expect=3).changes == {"held Service/old"}


def test_credentials_for_one_namespace_suffice(app, api, tmp_path):
    app.kubeconfig = api.kubeconfig_for(["*"], tmp_path)
    here = ("--record-namespace", app.namespace)
    app.commit(STAY, service("first"), service("second"), deployment("web"))
    assert "--record-namespace" in app.sync(expect=2).app["errors"][0]
    app.sync(*here, wait=True)
    app.commit(STAY, service("second"))
    assert app.sync(*here).changes == {"delete Service/first", "delete Deployment/web"}
    api.delete(f"secrets/reconciler.{app.name}")
    app.commit(STAY)

    app.operate("approve", *here, "--id", app.sync(*here, expect=3).app["approval_id"])

    assert app.sync(*here).changes == {"delete Service/second"}
    app.operate("remove", *here, "--yes")
    assert not api.get("configmaps/stay") and not api.list("secrets")


@pytest.mark.parametrize("sees_record", [True, False])
def test_read_only_credentials_plan_what_a_sync_then_does(app, api, tmp_path, sees_record):
    here = ("--record-namespace", app.namespace) if sees_record else ()
    reader = (*here, "--kubeconfig", api.kubeconfig_for(["get", "list"], tmp_path))
    same = (secret("keys", a="1"), service("web"), deployment("same"))
    app.commit(*same, config_map("old"), deployment("web"))
    app.sync(*here)
    app.plan(*reader, "--full", expect=0)
    app.commit(*same, config_map("new"), deployment("web", image="web:2"))

    plan = app.plan(*reader, expect=1)

    assert any("compared locally" in warning for warning in plan.app["warnings"])
    assert not any("rebuilt" in warning for warning in plan.app["warnings"])
    assert plan.changes == app.sync(*here).changes


def test_a_second_sync_waits_for_the_first(app, proxy, records):
    app.commit(STAY, config_map("a"))
    writing, contending = threading.Event(), threading.Event()

    def stall(call):
        if call.writes and "/configmaps/" in call.path:
            writing.set()
            contending.wait(60)
        elif call.method == "GET" and "/leases/" in call.path:
            contending.set()

    proxy.rule = stall
    app.kubeconfig = proxy.kubeconfig
    with ThreadPoolExecutor() as pool:
        first = pool.submit(app.sync)
        assert writing.wait(60)
        second = app.sync()

    assert contending.is_set()
    assert (len(first.result().changes), second.changes) == (2, set())
    assert not records.get(f"leases/reconciler.{app.name}")


def test_what_a_killed_pass_made_is_still_pruned(app, api, proxy, records):
    app.commit(STAY, service("short-lived"))
    pids = []

    def kill(call):
        if call.writes and "/services/" in call.path:
            os.kill(pids.pop(), signal.SIGKILL)

    proxy.rule = kill
    arguments = app.arguments("sync", "--kubeconfig", proxy.kubeconfig)
    reconciler(*arguments, started=pids.append, expect=-signal.SIGKILL)
    proxy.settle()
    assert records.get(f"leases/reconciler.{app.name}")
    app.commit(STAY)

    assert app.sync().changes == {"delete Service/short-lived"}

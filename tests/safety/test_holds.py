"""Deletions that wait for `approve`, and those that never happen."""

import pytest

from tests.support.cli import documents
from tests.support.objects import config_map, deployment, manifest, secret, service

STAY = config_map("stay")
SPACE = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}


def claim(name):
    return manifest("v1", "PersistentVolumeClaim", name, spec=SPACE)


def owned_by(owner, obj):
    reference = {name: owner[name] for name in ("apiVersion", "kind")}
    reference |= {name: owner["metadata"][name] for name in ("name", "uid")}
    return {**obj, "metadata": {**obj["metadata"], "ownerReferences": [reference]}}


def test_an_approval_covers_exactly_what_was_shown(app, api):
    app.commit(STAY, claim("one"), claim("two"), config_map("old"))
    app.sync()
    app.commit(STAY, claim("two"), config_map("new"))
    first = app.sync(expect=3)
    assert first.changes == {
        "held PersistentVolumeClaim/one",
        "create ConfigMap/new",
        "delete ConfigMap/old",
    }
    app.operate("approve", "--id", first.app["approval_id"])
    app.commit(STAY, config_map("new"))

    second = app.sync(expect=3)

    assert second.changes == {"delete PersistentVolumeClaim/one", "held PersistentVolumeClaim/two"}
    app.operate("approve", "--id", first.app["approval_id"], expect=2)
    app.sync(expect=3)
    assert api.get("persistentvolumeclaims/two") and not api.get("persistentvolumeclaims/one")


def test_the_id_that_a_pass_prints_can_be_approved_after_it_used_up_another(app, api):
    app.commit(STAY, claim("one"), claim("two"))
    app.sync()
    app.commit(STAY, claim("two"))
    app.operate("approve", "--id", app.sync(expect=3).app["approval_id"])
    app.commit(STAY)

    app.operate("approve", "--id", app.sync(expect=3).app["approval_id"])

    assert app.sync().changes == {"delete PersistentVolumeClaim/two"}


def test_an_approval_ends_when_the_object_returns_to_git(app):
    app.commit(STAY, claim("data"))
    app.sync()
    app.commit(STAY)
    app.operate("approve", "--id", app.sync(expect=3).app["approval_id"])
    app.commit(STAY, claim("data"))
    app.sync()
    app.commit(STAY)

    assert app.sync(expect=3).changes == {"held PersistentVolumeClaim/data"}


def test_a_hold_outlasts_its_cause(app):
    app.commit(config_map("a"))
    app.sync()
    app.repo.commit({"app.yaml": None})
    app.sync(expect=3)
    app.commit(config_map("b"))

    later = app.sync(expect=3)

    assert later.changes == {"held ConfigMap/a", "create ConfigMap/b"}
    app.operate("approve", "--id", later.app["approval_id"])
    assert app.sync().changes == {"delete ConfigMap/a"}


@pytest.mark.parametrize("held_before", [False, True])
def test_a_hold_outlasts_a_pass_that_cannot_read_the_object(app, proxy, held_before):
    app.repo.commit({"one.yaml": documents(config_map("a")), "two.yaml": documents(STAY)})
    app.sync("--path", "one.yaml")
    if held_before:
        app.sync("--path", "two.yaml", expect=3)
    proxy.rule = lambda call: 403 if call.path.endswith("/configmaps/a") else None
    app.sync("--path", "two.yaml", "--kubeconfig", proxy.kubeconfig, expect=2)

    after = app.sync("--path", "two.yaml", expect=3)

    assert after.changes == {"held ConfigMap/a"}
    assert "path has changed" in after.app["changes"][0]["reason"]


def test_a_new_namespace_holds_the_prune_of_the_old_one(app, kubectl):
    app.commit(STAY)
    app.sync()

    moved = app.sync("-n", kubectl.new_namespace(), expect=3)

    assert moved.changes == {"create ConfigMap/stay", "held ConfigMap/stay"}


def test_an_indirect_owner_of_data_is_held(app, api):
    app.commit(STAY, config_map("database"), config_map("plain"))
    app.sync()
    middle = api.create("configmaps", owned_by(api.get("configmaps/database"), config_map("part")))
    api.create("persistentvolumeclaims", owned_by(middle, claim("data")))
    app.commit(STAY)

    ran = app.sync(expect=3)

    assert ran.changes == {"held ConfigMap/database", "delete ConfigMap/plain"}
    assert f"owns PersistentVolumeClaim {app.namespace}/data" in ran.stdout


def test_recreating_a_stateful_set_is_held(app, api):
    def database(name):
        annotations = {"reconciler.dev/recreate": "true"}
        return {
            **deployment("db", annotations, replicas=0, serviceName=name),
            "kind": "StatefulSet",
        }

    app.commit(database("one"))
    app.sync()
    uid = api.uid("statefulsets/db")
    app.commit(database("two"))
    app.operate("approve", "--id", app.sync(expect=3).app["approval_id"])
    app.commit(database("three"))
    other_content = app.sync(expect=3)
    assert api.uid("statefulsets/db") == uid

    app.operate("approve", "--id", other_content.app["approval_id"])

    assert app.sync().changes == {"recreate StatefulSet/db"}
    assert api.get("statefulsets/db")["spec"]["serviceName"] == "three"


def test_a_recreate_that_would_lose_a_secrets_key_is_held(app, api):
    keys = secret("keys", {"reconciler.dev/recreate": "true"}, named="1")
    api.create("secrets", secret("keys", older="2"))
    app.commit(keys)
    app.sync()
    api.patch("secrets/keys", {"stringData": {"newer": "3"}})
    app.commit({**keys, "type": "example.test/other"})

    (held,) = app.sync(expect=3).app["changes"]

    assert held["reason"].endswith("would be lost: newer, older")


def test_a_renamed_service_gets_its_node_port_only_after_approval(app, api):
    app.commit(STAY, service("old", type="NodePort"))
    app.sync()
    ports = api.get("services/old")["spec"]["ports"]
    app.commit(STAY, service("new", type="NodePort", ports=ports))

    held = app.sync(expect=3)

    assert held.changes == {"held Service/old", "held Service/new"}
    app.operate("approve", "--id", held.app["approval_id"])
    assert app.plan(expect=1).changes == app.sync().changes
    assert api.get("services/new")["spec"]["ports"] == ports and not api.get("services/old")


def test_keep_marks_are_honoured(app, api):
    marks = [
        {"reconciler.dev/prune": "false"},
        {"kustomize.toolkit.fluxcd.io/prune": "disabled"},
        {"argocd.argoproj.io/sync-options": "Validate=false, Prune=false"},
        {"argocd.argoproj.io/sync-options": "Delete=false"},
        {"helm.sh/resource-policy": "keep"},
    ]
    marked = [config_map(f"c{n}", mark) for n, mark in enumerate(marks)]
    app.commit(STAY, config_map("by-hand"), config_map("gone"), *marked)
    app.sync()
    api.patch("configmaps/by-hand", {"metadata": {"annotations": marks[-1]}})
    app.commit(STAY)

    assert app.sync().changes == {"delete ConfigMap/gone"}

    assert {"by-hand", "c0", "c1", "c2", "c3", "c4"} <= api.list("configmaps").keys()
    assert list(api.list("configmaps", "reconciler.dev/app")) == ["stay"]


@pytest.mark.parametrize("change", ["kept", "replaced"])
def test_a_change_just_before_the_delete_saves_the_object(app, api, proxy, change):
    app.commit(STAY, config_map("old"))
    app.sync()
    app.commit(STAY)

    def meddle(call):
        if call.writes and call.path.endswith("/configmaps/old"):
            proxy.rule = lambda call: None
            if change == "kept":
                keep = {"helm.sh/resource-policy": "keep"}
                api.patch("configmaps/old", {"metadata": {"annotations": keep}})
            else:
                api.delete("configmaps/old")
                api.create("configmaps", config_map("old"))

    proxy.rule = meddle
    app.sync("--kubeconfig", proxy.kubeconfig)

    assert api.get("configmaps/old")
    assert app.sync().changes == set()

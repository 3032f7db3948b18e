"""Objects that move or clash between apps, and apps that are renamed or leave the config."""

import pytest

from tests.support.cli import reconciler
from tests.support.objects import config_map, manifest

A, B, MOVER = config_map("a"), config_map("b"), config_map("mover")


def owner(api, name):
    return api.get(f"configmaps/{name}")["metadata"]["labels"]["reconciler.dev/app"]


@pytest.fixture(params=["config", "paths"])
def sync_one(request, apps, sandbox):
    """Syncs one of the apps a and b: from a config, or as two unrelated commands."""
    apps.configure(a={}, b={})

    def sync(name, *args, expect=0):
        if request.param == "config":
            return apps.sync("--app", name, expect=expect)
        where = ("-n", apps.namespace, "--record-namespace", apps.namespace)
        local = ("--kubeconfig", sandbox.kubeconfig, "--state-dir", apps.file.parent / "state")
        what = (apps.repo.url, "--path", name, "--app", name, "-o", "json")
        return reconciler("sync", *what, *where, *local, *args, expect=expect)

    apps.commit(a=[A, MOVER], b=[B])
    sync("a")
    sync("b")
    return sync


@pytest.mark.parametrize("order", ["ab", "ba"])
def test_a_moved_object_keeps_its_uid(apps, api, sync_one, order):
    uid = api.uid("configmaps/mover")
    apps.commit(a=[A], b=[B, MOVER])

    for name in order:
        sync_one(name)

    assert (api.uid("configmaps/mover"), owner(api, "mover")) == (uid, "b")
    apps.commit(b=[B])
    assert sync_one("a").changes == set()
    assert sync_one("b").changes == {"delete ConfigMap/mover"}


def test_an_object_that_may_have_moved_to_a_broken_app_is_held(apps, sync_one):
    apps.commit(a=[A], b=[B, MOVER, {"apiVersion": "v1"}])

    assert sync_one("a", expect=3).changes == {"held ConfigMap/mover"}

    apps.commit(b=[B, MOVER])
    assert sync_one("a").changes == set()


@pytest.mark.parametrize("sync_one", ["paths"], indirect=True)
def test_nothing_is_pruned_while_the_other_apps_cannot_be_listed(apps, api, sync_one, proxy):
    apps.commit(a=[A], b=[B, MOVER])
    proxy.rule = lambda call: "page" if "record-of&" in call.path else None

    sync_one("a", "--kubeconfig", proxy.kubeconfig, expect=2)

    assert api.get("configmaps/mover")


@pytest.mark.parametrize("sync_one", ["paths"], indirect=True)
def test_an_app_whose_folder_is_gone_holds_up_no_prune(apps, sync_one):
    apps.commit(a=[A])
    apps.repo.commit({"b/app.yaml": None})

    assert sync_one("a").changes == {"delete ConfigMap/mover"}


def test_apps_that_clash_do_not_take_turns(apps, api):
    apps.configure(a={}, b={"adopt": True}, c={})
    apps.commit(**{name: [config_map("shared", of=name)] for name in "abc"})
    apps.sync(expect=2)
    before = api.get("configmaps/shared")

    again = apps.sync(expect=2)

    assert sorted(app["outcome"] for app in again.json["apps"]) == ["failed", "failed", "ok"]
    assert again.stdout.count("is also defined by app") >= 2
    assert api.get("configmaps/shared") == before


def test_an_object_of_an_unrelated_app_is_refused_unless_adopted(apps, app, api):
    apps.configure(a={})
    apps.commit(a=[A, MOVER])
    apps.sync()
    app.repo.commit({"a/app.yaml": None})
    app.commit(MOVER)

    assert f"belongs to app a@{app.namespace}" in app.sync(expect=2).stdout

    app.sync("--adopt")
    apps.commit(a=[A])
    assert apps.sync().changes == set()
    assert owner(api, "mover") == app.name


def test_a_namespace_that_another_app_uses_is_held(apps):
    annex = f"{apps.namespace}-annex"
    apps.configure(a={}, b={"namespace": annex, "depends_on": "a"})
    apps.commit(a=[A, manifest("v1", "Namespace", annex)], b=[B])
    apps.sync()
    apps.commit(a=[A])

    assert apps.sync(expect=3).changes == {f"held Namespace/{annex}"}


def test_renamed_from_carries_over_objects_and_generated_values(apps, api):
    template = manifest(
        "template.openshift.io/v1",
        "Template",
        "t",
        parameters=[{"name": "P", "generate": "expression", "from": "[a-z]{20}"}],
        objects=[config_map("made", password="${P}")],
    )
    once = config_map("once", {"reconciler.dev/state": "once"})
    apps.configure(old={"path": "a"})
    apps.commit(a=[A, MOVER, template, once])
    apps.sync()
    before = api.get("configmaps/made")
    apps.configure(new={"path": "a", "renamed_from": "old"})
    apps.commit(a=[A, template, once])

    assert "delete ConfigMap/mover" in apps.sync().changes

    after = api.get("configmaps/made")
    assert (after["data"], after["metadata"]["uid"]) == (before["data"], before["metadata"]["uid"])
    assert {owner(api, name) for name in ("a", "made", "once")} == {"new"}
    assert not api.list("secrets", "reconciler.dev/record-of=old")
    apps.configure(new={"path": "a"})
    apps.plan("--full")


def test_an_app_that_leaves_the_config_is_orphaned_until_removed_or_forgotten(apps, api):
    apps.configure(a={}, b={}, c={})
    apps.commit(a=[A], b=[B], c=[MOVER])
    apps.sync()
    apps.configure(a={})

    assert apps.sync().changes == set()

    assert apps.run("status", expect=None).stdout.count("orphaned") >= 2
    apps.run("remove", "b", "--yes")
    apps.run("forget", "c", "--yes")
    assert api.list("configmaps").keys() & {"a", "b", "mover"} == {"a", "mover"}
    assert "orphaned" not in apps.run("status", expect=None).stdout


def test_a_rename_without_renamed_from_deletes_nothing(apps, api):
    apps.configure(a={})
    apps.commit(a=[A, MOVER])
    apps.sync()
    apps.configure(z={"path": "a"})
    apps.commit(a=[A])

    assert "belongs to app a" in apps.sync(expect=2).stdout
    assert owner(api, "a") == owner(api, "mover") == "a"

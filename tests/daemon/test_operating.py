"""Orders go through the cluster, and a running daemon obeys them at once."""

import time

from tests.support.objects import config_map, secret
from tests.support.waiting import eventually


def settings(value):
    return config_map("settings", key=value)


def test_status_and_history_tell_what_happened(shared):
    app = shared.add(settings("one"))
    second = app.push(settings("two"))
    app.finished(second)

    status, history = app.status(), app.order("history", "-o", "json").app["history"]

    assert (status["state"], status["health"], status["revision"]) == ("synced", "healthy", second)
    assert [(e["revision"], e["author"], e["counts"]) for e in history] == [
        (second, "Test", {"update": 1}),
        (app.first, "Test", {"create": 1}),
    ]
    assert all(entry["durations"]["total"] > 0 for entry in history)
    assert f"update ConfigMap {app.name}/settings" in app.order("history", "-v").stdout


def test_a_pause_stops_commits_and_repairs_until_resume_or_expiry(shared):
    app = shared.add(settings("one"), config_map("other"))
    app.order("pause", "--reason", "incident 7")
    eventually(lambda: app.metric("paused") == 1)
    app.edit("other")

    app.finished(app.push(settings("two"), config_map("other")), outcome="held")

    assert (app.value(), app.value("other")) == ("one", "edited")
    assert "paused: incident 7" in app.order("status").stdout
    app.order("resume")
    app.becomes("two")
    app.becomes("value", "other")

    app.order("pause")
    app.finished(app.push(settings("three")), outcome="held")
    app.order("pause", "--for", "1s")
    app.becomes("three")


def test_a_rollback_holds_until_resume(shared):
    app = shared.add(settings("one"))
    app.finished(app.push(settings("two")))
    unrelated = app.repo.commit({"README": "nothing for the app"})
    app.announce()
    app.finished(unrelated)
    app.is_repaired("two")
    app.logged("updated", revision=unrelated[:8])

    app.order("rollback")

    app.becomes("one")
    app.push(settings("three"))
    app.is_repaired("one")
    assert app.status()["state"] == "pinned"
    assert "no earlier revision" in app.order("rollback", expect=2).stderr
    assert "not a commit id" in app.order("rollback", "main", expect=2).stderr
    app.order("resume")
    app.becomes("three")


def test_manual_approval_covers_what_was_shown(shared):
    app = shared.add(settings("one"), config_map("other"), approval="manual")
    shown = app.status()["approval_id"]
    app.finished(app.push(settings("two"), config_map("other")), outcome="held")

    app.order("approve", "--id", shown, expect=2)
    assert app.value() is None
    app.order("approve", "--id", app.status()["approval_id"])

    app.becomes("two")
    eventually(lambda: app.told("holds changes") == 2)
    assert f"reconciler approve {app.name}" in shared.receiver.text
    app.finished(app.push(settings("three"), config_map("other")), outcome="held")
    waiting = app.status()["approval_id"]
    app.is_repaired("value", "other")
    app.is_repaired("two")
    app.order("approve", "--id", waiting)
    app.becomes("three")
    assert app.told("holds changes") == 3


def test_a_window_holds_commits_but_not_repairs_and_opens_on_time(shared):
    app = shared.add(settings("one"), config_map("other"))
    always = {"schedule": "* * * * *", "duration": "2m", "kind": "deny"}
    app.settings["windows"] = [always]
    app.commit(settings("two"), config_map("other"))
    shared.save()
    app.logged("held", reason="a deny window is in force")
    app.is_repaired("value", "other")
    app.is_repaired("one")

    now = time.gmtime()
    ending = f"{now.tm_sec + 3}s"
    app.settings["windows"] = [{**always, "schedule": f"{now.tm_min} * * * *", "duration": ending}]
    shared.save()

    app.becomes("two")


def test_an_app_acts_as_its_service_account(shared):
    app = shared.prepare(settings("one"), service_account="limited")
    app.api.kubeconfig_for(["*"], shared.folder, ["configmaps"])
    shared.save()
    app.finished(app.first, outcome="ok")
    app.is_repaired("one")

    app.finished(app.push(settings("one"), secret("login", a="b")), outcome="failed")

    assert f"system:serviceaccount:{app.name}:limited" in " ".join(app.status()["errors"])
    assert app.api.get("secrets/login") is None


def test_an_app_that_leaves_the_config_is_orphaned_until_removed_or_forgotten(shared):
    removed, forgotten = shared.add(settings("one")), shared.add(settings("one"))
    assert "still in the config" in removed.order("remove", "--yes", expect=2).stderr

    shared.drop(removed)
    shared.drop(forgotten)

    assert (removed.status()["state"], removed.value()) == ("orphaned", "one")
    removed.order("remove", "--yes")
    forgotten.order("forget", "--yes")
    assert (removed.value(), forgotten.value()) == (None, "one")
    assert not forgotten.api.get("configmaps/settings")["metadata"].get("labels")
    names = {app["name"] for app in shared.command("status", "-o", "json").json["apps"]}
    assert not names & {removed.name, forgotten.name}


def test_damaged_orders_stop_one_app_and_status_shows_it(shared):
    app, other = shared.add(settings("one")), shared.add(settings("one"))
    app.order("pause")
    orders = f"secrets/reconciler.{app.name}.orders"

    shared.records.patch(orders, {"stringData": {"orders": "{"}})

    apps = {found["name"]: found for found in shared.command("status", "-o", "json").json["apps"]}
    assert (apps[app.name]["state"], apps[other.name]["state"]) == ("damaged", "synced")
    assert "cannot be read" in apps[app.name]["errors"][0]
    assert "cannot be read" in app.order("resume", expect=2).stderr
    eventually(lambda: app.metric("failed") == 1)
    shared.records.delete(orders)
    eventually(lambda: app.metric("failed") == 0)

"""Drift, commits and dependencies, against one shared daemon whose schedule never comes."""

import signal
import subprocess

import pytest

from tests.support.cli import documents
from tests.support.objects import config_map, deployment, secret
from tests.support.waiting import eventually


def settings(value):
    return config_map("settings", key=value)


def stuck_web():
    return deployment("web", {"reconciler.dev/wait-timeout": "30m"}, image="example.test/missing")


def test_drift_is_repaired_and_told_with_who_and_which_field(shared):
    app = shared.add(settings("one"), secret("login", password="planted-marker"))

    app.is_repaired("one")
    app.api.patch("secrets/login", {"stringData": {"password": "other-marker"}})

    assert app.logged("updated", reason="drift, by kubectl-edit")["fields"] == ["data.key"]
    events = eventually(lambda: len(found := app.api.list("events")) == 2 and found)
    (event,) = (e for e in events.values() if e["involvedObject"]["kind"] == "ConfigMap")
    assert event["involvedObject"]["uid"] == app.api.uid("configmaps/settings")
    assert event["reason"] == "Drifted" and "by kubectl-edit: data.key" in event["message"]
    eventually(lambda: f"Secret {app.name}/login: drift" in shared.receiver.text)
    assert app.metric("repairs_total") == 2
    everything = str(events) + shared.receiver.text + shared.daemon.text
    assert "marker" not in everything

    app.api.delete("configmaps/settings")
    app.logged("created", reason="drift: it was deleted")


def test_a_fight_is_reported_and_told_once(shared):
    app = shared.add(settings("one"), config_map("other"))
    for _ in range(5):
        app.edit(manager="rival")
        app.becomes("one")

    eventually(lambda: app.metric("fights") == 1)
    assert "is fought over with rival" in shared.daemon.text
    app.edit(manager="rival")
    app.is_repaired("value", "other")  # The fight delays no other repair.
    eventually(lambda: f"{app.name}/other: drift" in shared.receiver.text)
    assert shared.receiver.text.count(f"{app.name}/settings: drift, by rival") == 1


def test_other_passes_do_not_end_a_fights_back_off(shared):
    app = shared.add(settings("one"), config_map("other"))

    def outlasts_a_pass():
        """The back-off doubles with each round, so it soon outlasts a pass on any machine."""
        app.becomes("one")
        app.edit(manager="rival")
        app.is_repaired("value", "other")
        app.finished(app.push(settings("one"), config_map("other")))
        return app.value() == "edited"

    assert any(outlasts_a_pass() for _ in range(9))

    app.becomes("one")
    app.edit(manager="rival")
    app.push(settings("two"), config_map("other"))
    app.becomes("two")


def test_without_self_heal_drift_is_only_reported(shared):
    app = shared.add(settings("one"), self_heal=False)

    app.edit()

    line = app.logged("drifted")
    assert (line["reason"], line["fields"]) == ("drift, by kubectl-edit", ["data.key"])
    app.finished(app.push(settings("one"), config_map("new")))
    assert (app.value(), app.value("new")) == ("edited", "value")
    assert app.metric("drifted_objects") == 1
    assert eventually(lambda: app.told("has drifted")) == 1


def test_a_stuck_wait_yields_to_drift_and_to_a_new_commit(shared):
    app = shared.add(settings("one"))
    app.push(settings("one"), stuck_web())
    eventually(lambda: app.api.list("pods"))

    app.is_repaired("one")
    fixed = app.push(settings("one"), deployment("web"))

    app.finished(fixed, outcome="ok", health="healthy")
    app.order("rollback")
    eventually(lambda: app.api.get("deployments/web") is None)
    assert app.status()["pin"] == app.first  # The commit that never became healthy is skipped.


def test_the_last_good_revision_outlasts_a_broken_commit_and_git(shared):
    app = shared.add(settings("one"))

    app.finished(app.push(text="kind: [broken"), outcome="failed")
    app.is_repaired("one")
    assert app.metric("failed") == 1

    away = app.repo.path.rename(app.repo.path.with_name("away"))
    app.announce()
    app.finished("", outcome="failed")
    app.is_repaired("one")

    away.rename(app.repo.path)
    app.finished(app.push(settings("two")), outcome="ok")
    eventually(lambda: app.told("recovered"))
    assert (app.told("failed"), app.told("recovered"), app.metric("failed")) == (1, 1, 0)
    events = shared.records.list("events").values()
    assert "SyncFailed" in {e["reason"] for e in events if app.name in e["message"]}


def test_another_apps_commit_costs_no_request(shared, audit):
    app = shared.add(settings("one"))
    bystander = shared.add(*(config_map(f"c{n}") for n in range(5)), repo=app.repo)
    bystander.finished(app.push(settings("two")))
    audit.mark()

    commit = app.push(settings("three"))

    app.finished(commit)
    bystander.finished(commit)
    assert [r for r in audit.requests() if app.name in r.uri]
    assert [r for r in audit.requests() if bystander.name in r.uri] == []


def test_a_newer_commit_from_a_one_shot_sync_is_not_undone(shared):
    app = shared.add(settings("one"))
    newer = app.commit(settings("two"), config_map("new"))

    shared.command("sync", "--app", app.name)

    app.finished(newer)
    assert not shared.daemon.events("deleted", app=app.name)
    assert not shared.daemon.events("updated", app=app.name)


def test_a_folder_is_followed_as_it_is_saved(shared):
    folder = shared.folder / "live"
    folder.mkdir()
    (folder / "app.yaml").write_text(documents(settings("one")))
    app = shared.prepare()
    app.settings.update(repo=str(folder), path=".")
    shared.save()
    app.becomes("one")

    (folder / "app.yaml").write_text(documents(settings("two")))

    app.becomes("two")


def test_a_force_push_to_an_older_commit_lands(shared):
    app = shared.add(settings("one"))
    app.finished(app.push(settings("two")))

    app.repo.git("reset", "--hard", app.first)
    app.announce()

    app.becomes("one")


def test_sighup_asks_git(shared):
    app = shared.add(settings("one"))
    app.commit(settings("two"))

    shared.daemon.process.send_signal(signal.SIGHUP)

    app.becomes("two")


@pytest.mark.parametrize("obstacle", ["unhealthy", "held"])
def test_a_dependant_starts_when_its_dependency_is_healthy(shared, obstacle):
    held = obstacle == "held"
    web = deployment("web") if held else stuck_web()
    base = shared.prepare(web, approval="manual" if held else "automatic")
    app = shared.prepare(settings("one"), depends_on=[base.name])
    shared.save()
    app.logged("waiting for a dependency", dependency=base.name)
    base.finished(base.first) if held else eventually(lambda: base.api.list("pods"))
    assert (app.value(), app.metric("blocked")) == (None, 1)

    base.order("approve") if held else base.push(deployment("web"))

    app.becomes("one")
    assert base.api.get("deployments/web")["status"]["availableReplicas"] == 1


def test_a_blocked_dependant_keeps_its_revision_and_is_repaired(shared):
    base = shared.add(settings("one"))
    app = shared.add(settings("one"), depends_on=[base.name])
    base.finished(base.push(text="kind: [broken"), outcome="failed")
    app.push(settings("two"))
    eventually(lambda: app.metric("blocked") == 1)

    app.is_repaired("one")

    base.push(settings("one"))
    app.becomes("two")


def test_a_cycle_is_named_and_the_last_good_config_stays(shared):
    app = shared.add(settings("one"))
    app.settings["depends_on"] = [app.name]
    shared.save()

    line = shared.daemon.wait_for("the config is bad, so the last good one stays")

    assert f"a cycle: {app.name} -> {app.name}" in line["error"]
    assert shared.metric("config_valid") == 0
    app.is_repaired("one")
    del app.settings["depends_on"]
    shared.save()
    eventually(lambda: shared.metric("config_valid") == 1)


def test_only_signed_commits_land(shared):
    key = shared.folder / "key"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    (shared.folder / "signers").write_text(f"* {key.with_suffix('.pub').read_text()}")
    app = shared.prepare(settings("one"), git={"allowed_signers_file": "signers"})
    app.repo.git("-c", "gpg.format=ssh", "commit", "--allow-empty", "-m", "Signed", f"-S{key}")
    shared.save()
    app.becomes("one")

    app.push(settings("unsigned"))

    app.logged("pass finished", outcome="failed")
    app.is_repaired("one")

"""What takes a daemon of its own: the schedule, restarts, outages, replicas and few rights."""

import json
import os
import shutil
import signal
import socket
import sys
import time

from reconciler.sandbox.control_plane import Sandbox
from tests.support.estate import URL_TOKEN, new_namespace
from tests.support.objects import config_map, deployment, service
from tests.support.proxy import Proxy
from tests.support.waiting import eventually


def settings(value):
    return config_map("settings", key=value)


def stuck_web():
    return deployment("web", {"reconciler.dev/wait-timeout": "30m"}, image="example.test/missing")


def test_the_schedule_finds_commits_and_costs_no_request_while_idle(estate, audit):
    app = estate.prepare(*(config_map(f"c{n}") for n in range(20)), deployment("web"))
    clock = estate.prepare(settings("one"))
    estate.config["interval"] = "200ms"
    with estate.start():
        app.finished(app.first, health="healthy")

        def idle_through_a_commit():
            audit.mark()
            clock.finished(clock.commit(settings(str(time.time()))))
            return not [request for request in audit.requests() if app.name in request.uri]

        assert any(idle_through_a_commit() for _ in range(3))
        passes = app.metric("passes_total")
        assert idle_through_a_commit() and app.metric("passes_total") == passes


# The real command, with its first hour over at once and two objects to a pass.
HOUR_IS_OVER = """
from reconciler.cli.main import main
from reconciler.daemon import timetable
moments = iter([timetable.time.monotonic() + 2])
timetable._next_full_check = lambda: next(moments, float("inf"))
timetable._FULL_CHECK_PART = 2
main()
"""


def test_the_hourly_check_dry_runs_every_object_once(estate, audit, monkeypatch):
    names = [f"c{n}" for n in range(5)]
    app = estate.prepare(*map(config_map, names))
    estate.config["interval"] = "200ms"
    estate.save()
    estate.command("sync")
    monkeypatch.setattr("tests.support.daemon.COMMAND", [sys.executable, "-c", HOUR_IS_OVER])
    audit.mark()

    def checked():
        tried = (r for r in audit.requests() if r.namespace == app.name and "dryRun" in r.uri)
        return sorted(request.name for request in tried)

    with estate.start() as daemon:
        eventually(lambda: len(checked()) >= len(names))
        assert len(daemon.events("pass finished", level="info")) == 1
    assert checked() == names


def test_an_earlier_look_at_the_siblings_does_not_outlive_its_commit(estate):
    giver = estate.prepare(settings("one"), config_map("gone"), config_map("moving"))
    # Its approval keeps it from taking the object before the giver has had to decide.
    taker = estate.prepare(repo=giver.repo, namespace=giver.name, approval="manual")
    with estate.start():
        giver.finished(taker.first)
        giver.finished(giver.push(settings("one"), config_map("moving")))
        assert giver.value("gone") is None

        giver.commit(settings("one"))
        giver.finished(taker.push(config_map("moving")))

        assert f"is moving to app {taker.name}" in estate.daemon.text
        assert giver.value("moving")


def test_apps_share_a_fetch_and_a_burst_of_webhooks_shares_one_more(estate):
    first = estate.prepare(settings("one"))
    apps = [first, *(estate.prepare(settings("one"), repo=first.repo) for _ in range(3))]
    asked, gate, git = (estate.folder / name for name in ("asked", "gate", "git"))
    git.write_text(
        f"""#!/bin/sh
        case "$*" in *ls-remote*) echo >>{asked}; while [ -e {gate} ]; do sleep 0.1; done; esac
        exec {shutil.which("git")} "$@"
        """
    )
    git.chmod(0o755)
    with estate.start(env={"PATH": f"{estate.folder}{os.pathsep}{os.environ['PATH']}"}):
        for app in apps:
            app.finished(apps[-1].first)
        assert asked.read_text() == "\n"
        gate.touch()
        for number in range(5):
            last = first.push(settings(str(number)))
        first.is_repaired("one")  # A slow remote delays no repair.

        gate.unlink()

        for app in apps:
            app.finished(last)
        eventually(lambda: len(asked.read_text()) >= 3)
    assert len(asked.read_text()) == 3
    assert len(estate.daemon.events("updated", reason="")) == 1


def test_drift_is_found_when_watches_end_with_410(estate):
    app = estate.prepare(settings("one"), config_map("other"))
    with Proxy(estate.sandbox, estate.folder / "proxied").serving() as proxy:
        proxy.rule = lambda call: "expired" if "watch=true" in call.path else None
        estate.config["clusters"]["main"]["kubeconfig"] = str(proxy.kubeconfig)
        with estate.start() as daemon:
            app.finished(app.first, outcome="ok")

            app.is_repaired("one")
            app.api.delete("configmaps/other")
            app.becomes("value", "other")

    assert proxy.injected
    assert not daemon.events("deleted") and not daemon.events(outcome="failed")


def test_a_dry_run_reports_and_writes_nothing(estate, audit):
    app = estate.prepare(settings("one"))
    estate.save()
    estate.command("sync")
    audit.mark()
    with estate.start("--dry-run", "--inventory", estate.folder / "hosts.yaml"):
        app.finished(app.first)
        app.edit()
        app.logged("would update", reason="drift, by kubectl-edit")
        app.push(config_map("new"))
        app.logged("would delete")

    ours = (app.name, estate.records.namespace)
    assert [request for request in audit.writes() if request.namespace in ours] == []
    assert (app.value(), app.value("new")) == ("edited", None)
    assert not (estate.folder / "hosts.yaml").exists()


def test_a_restart_enforces_the_last_good_revision_and_repeats_no_news(estate, receiver):
    broken, offline = estate.prepare(settings("one")), estate.prepare(settings("one"))
    held = estate.prepare(settings("one"), approval="manual")
    estate.notify(receiver, events=["failure", "recovery", "hold"])
    receiver.refusals = 1
    with estate.start() as first:
        broken.finished(broken.first)
        offline.finished(offline.first)
        broken.push(text="kind: [broken")
        offline.repo.path.rename(estate.folder / "away")
        offline.announce()
        eventually(lambda: broken.told("failed") and offline.told("failed") and held.told("holds"))
        first.wait_for("a notification was not sent")
    offline.edit()

    with estate.start() as second:
        offline.becomes("one")
        held.finished(held.first)
        broken.logged("pass finished", outcome="failed")
        broken.is_repaired("one")
        offline.is_repaired("one")
        broken.push(settings("two"))
        eventually(lambda: broken.told("recovered"))

    assert (broken.told("failed"), offline.told("failed"), held.told("holds")) == (1, 1, 1)
    assert "drifted" not in receiver.text
    assert URL_TOKEN not in first.text + second.text


def test_a_config_map_reloads_and_a_bad_one_changes_nothing(estate):
    app = estate.prepare(settings("one"))

    def mount(name, text):
        """As the kubelet does it: the file is a link through `..data`, which is swapped."""
        (estate.folder / name).mkdir()
        (estate.folder / name / "config.yaml").write_text(text)
        (estate.folder / "..data_tmp").symlink_to(name)
        (estate.folder / "..data_tmp").replace(estate.folder / "..data")

    mount("..1", json.dumps({**estate.config, "apps": {}}))
    estate.file.symlink_to("..data/config.yaml")
    estate.save = lambda: None
    with estate.start() as daemon:
        daemon.wait_for("started")
        mount("..2", json.dumps(estate.config))
        app.becomes("one")

        mount("..3", "apps:\n  shop: {rpo: x}\n")
        eventually(lambda: "Did you mean 'repo'" in daemon.text)
        app.is_repaired("one")

        # Written in place behind the link, which the config's own folder does not show.
        estate.config["clusters"]["main"]["request_timeout"] = "40s"
        (estate.folder / "..3/config.yaml").write_text(json.dumps(estate.config))
        daemon.wait_for("config reloaded", count=2)
        app.is_repaired("one")


def test_sigterm_ends_a_wait_and_a_hanging_fetch_and_frees_the_leases(estate):
    waiting, hanging = estate.prepare(stuck_web()), estate.prepare()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hanging.settings["repo"] = f"http://127.0.0.1:{silent.getsockname()[1]}/repo.git"
        with estate.start() as daemon:
            eventually(lambda: waiting.api.list("pods"))
            assert len(estate.records.list("leases")) == 2

            daemon.process.terminate()

            assert daemon.process.wait(10) == 0
    assert estate.records.list("leases") == {}
    assert waiting.status()["revision"] == waiting.first


def test_credentials_for_one_namespace_are_enough(estate):
    app = estate.prepare(settings("one"), config_map("old"), deployment("web"))
    limited = app.api.kubeconfig_for(["*"], estate.folder)
    estate.config["clusters"] = {"main": {"kubeconfig": str(limited), "namespaces": [app.name]}}
    estate.config["record_namespace"] = app.name
    hosts = estate.folder / "hosts.yaml"
    with estate.start("--inventory", hosts):
        app.finished(app.first, outcome="ok", health="healthy")
        app.is_repaired("one")
        app.finished(app.push(settings("two"), deployment("web")), outcome="ok")
        assert app.value("old") is None
        app.order("rollback")
        app.becomes("value", "old")
        eventually(lambda: hosts.exists() and f"_main.{app.name}.main" in hosts.read_text())


def test_replicas_share_the_apps_and_take_over_from_one_that_lost_its_lease(estate):
    first = estate.prepare(settings("one"))
    apps = [first, *(estate.prepare(settings("one"), repo=first.repo) for _ in range(15))]

    def share_of(daemon):
        text = daemon.http("/metrics")[1]
        return {app for app in apps if app.name in text}

    def commit_to_all(value):
        for app in apps:
            app.commit(settings(value))

    with estate.start(state="one") as frozen, estate.start(state="two") as survivor:
        eventually(lambda: len(share_of(frozen)) + len(share_of(survivor)) == len(apps))
        orphans = share_of(frozen)
        assert orphans == set(apps) - share_of(survivor)
        commit_to_all("two")
        first.announce()  # To one replica, which tells the other.
        eventually(lambda: all(app.value() == "two" for app in apps))

        # Unlike a killed one, a frozen process is known to be gone only by its Lease.
        frozen.process.send_signal(signal.SIGSTOP)
        try:
            commit_to_all("three")
            first.announce()
            eventually(lambda: len(share_of(survivor)) == len(apps), timeout=20)
            eventually(lambda: all(app.value() == "three" for app in apps))
            before = len(frozen.events())
        finally:
            frozen.process.send_signal(signal.SIGCONT)

        eventually(lambda: "was lost, so writing has stopped" in frozen.text)
        eventually(lambda: share_of(survivor) == set(apps) - orphans)
        for app in orphans:
            frozen.finished(first.repo.git("rev-parse", "HEAD"), app=app.name, outcome="ok")
        assert [line for line in frozen.events()[before:] if "object" in line] == []
        assert frozen.events(outcome="failed") == []

        frozen.process.kill()
        frozen.process.wait()
        eventually(lambda: len(share_of(survivor)) == len(apps), timeout=20)
        next(iter(orphans)).is_repaired("three")


def test_a_stopped_cluster_delays_no_other_and_keeps_its_hosts(estate, tmp_path):
    app = estate.prepare(settings("one"), service("web"), cluster=["main", "far"])
    hosts = tmp_path / "hosts.json"

    def host(cluster):
        found = json.loads(hosts.read_text())["all"]["hosts"] if hosts.exists() else {}
        return found.get(f"web.{app.name}.svc.{cluster}")

    with Sandbox(tmp_path / "far", controllers=False, node=False) as far:
        there = new_namespace(far, app.name)
        estate.config["clusters"]["far"] = {"kubeconfig": str(far.kubeconfig)}
        with estate.start("--inventory", hosts) as daemon:
            eventually(lambda: host("far") and host("main"))

            far.stop_api_server()

            app.finished(app.push(settings("two"), service("web")), cluster="main", outcome="ok")
            app.is_repaired("two")
            eventually(lambda: host("far").get("stale"))
            assert not host("main").get("stale")
            eventually(lambda: estate.metric("cluster_connected", cluster="far") == 0)
            assert (daemon.http("/healthz")[0], daemon.http("/readyz")[0]) == (200, 200)

            far.start_api_server()

            eventually(lambda: there.get("configmaps/settings")["data"]["key"] == "two")
            there.delete("configmaps/settings")
            eventually(lambda: there.get("configmaps/settings"))
            eventually(lambda: not host("far").get("stale"))

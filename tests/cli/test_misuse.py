"""The command in scripts and in a hurry: closed pipes, unset variables and flags that disagree."""

import json
import os
import subprocess

import pytest

from tests.support.cli import COMMAND, reconciler
from tests.support.objects import config_map
from tests.support.waiting import eventually


def test_a_closed_pipe_changes_neither_the_work_nor_the_exit_code(app, tmp_path):
    app.commit(config_map("conf"))
    arguments = app.arguments("sync", "--inventory", tmp_path / "hosts.yaml")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = subprocess.run([*COMMAND, *arguments], stdout=pipe, stderr=pipe, timeout=120)

    assert done.returncode == 0
    assert (tmp_path / "hosts.yaml").exists()
    app.plan(expect=0)


def test_a_run_that_fails_early_still_prints_its_document(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("apps: {a: {repo: ., pth: x}}")

    def run(command, output, *args):
        return reconciler(command, "-c", config, "-o", output, *args, expect=2)

    for ran in (run("sync", "json"), run("plan", "json", "--against", "main")):
        assert ran.app["outcome"] == "failed" and "unknown key" in ran.app["errors"][0]
    markdown = run("plan", "markdown").stdout
    assert "unknown key" in markdown and "`not started`" in markdown
    assert "unknown key" in run("validate", "json").json["errors"][0]["message"]


@pytest.mark.parametrize(
    ("apps", "args", "message"),
    [
        ({}, ("inventory", "--cluster", "east", "--context", "x"), "cannot go with"),
        ({}, ("plan", "."), "Give --cluster one of: east, west"),
        ({"a": {"repo": ".", "cluster": "east"}}, ("sync", "--cluster", "west"), "no chosen app"),
    ],
)
def test_a_choice_of_cluster_that_cannot_work(tmp_path, apps, args, message):
    clusters = {name: {"kubeconfig": "missing"} for name in ("east", "west")}
    (tmp_path / "config.yaml").write_text(json.dumps({"clusters": clusters, "apps": apps}))
    assert message in reconciler(*args, "-c", "config.yaml", cwd=tmp_path, expect=2).stderr


@pytest.mark.parametrize("flag", ["", "--ref", "--path", "--cluster", "--context", "--server"])
def test_an_unset_variable_is_not_taken_for_the_default(tmp_path, flag):
    args = (tmp_path, flag, "") if flag else ("",)
    ran = reconciler("sync", *args, "--kubeconfig", tmp_path / "missing", expect=2)
    assert f"{flag or 'SOURCE'}: is empty" in ran.stderr


@pytest.mark.parametrize("flag", ["-c", "--kubeconfig", "--state-dir", "--inventory"])
def test_an_unset_variable_is_not_taken_for_the_current_folder(tmp_path, flag):
    assert "is empty" in reconciler("sync", ".", flag, "", cwd=tmp_path, expect=2).stderr
    assert list(tmp_path.iterdir()) == []


def test_an_inventory_that_ansible_would_not_read_stops_a_sync_before_it_writes(app, tmp_path):
    app.commit(config_map("conf"))
    ran = app.sync("--inventory", tmp_path / "hosts.ini", expect=2)
    assert "Ansible would not read" in ran.app["errors"][0]
    assert app.plan(expect=1).changes == {"create ConfigMap/conf"}


def test_an_inventory_that_cannot_be_written_fails_the_document_too(app, tmp_path):
    app.commit(config_map("conf"))
    (tmp_path / "file").touch()
    ran = app.sync("--inventory", tmp_path / "file/hosts.yaml", expect=2)

    assert ran.app["outcome"] == "failed" and ran.changes == {"create ConfigMap/conf"}
    assert "cannot write the inventory" in ran.app["problems"][0]["message"]
    assert "cannot write the inventory" in ran.stderr


def test_the_flags_of_a_sync_work_in_its_neighbours(app):
    app.commit(config_map("conf") | {"unheard": "of"})
    reconciler("validate", app.repo.url, "--state-dir", app.state_dir, expect=2)
    reconciler("validate", app.repo.url, "--state-dir", app.state_dir, "--no-strict", expect=0)
    app.sync("--no-strict")

    def run(*args, expect=0):
        where = ("--kubeconfig", app.kubeconfig, "--state-dir", app.state_dir)
        return reconciler(*args, *where, expect=expect)

    assert run("status", "--app", app.name, "-v", "-o", "json").app["name"] == app.name
    assert "hosts printed: 0" in run("inventory", "-n", app.namespace, "-v").stderr
    assert "conf" in run("get", "cm", "-n", app.namespace).stdout
    for args in (("pause",), ("pause", app.name, "--app", "other"), ("approve", "")):
        assert "Name one app" in run(*args, expect=2).stderr


def test_a_first_sync_that_was_interrupted_is_not_called_synced(app, kubectl):
    app.commit(config_map("conf", {"reconciler.dev/wait-for": "type=Never"}))
    with subprocess.Popen([*COMMAND, *app.arguments("sync")]) as process:
        try:
            eventually(lambda: "conf" in kubectl("get", "cm", "-n", app.namespace))
        finally:
            process.terminate()

    assert process.returncode == 130
    assert app.operate("status", "-o", "json").app["state"] == "new"

"""A script that gives every command the same flags."""

import click
import pytest

from reconciler.cli.main import cli
from tests.support.cli import documents, reconciler
from tests.support.objects import config_map, manifest

COMMON = {
    *("-c", "--kubeconfig", "--context", "--server", "--cluster", "--record-namespace", "-n"),
    *("--state-dir", "--app", "--ref", "--path", "--inventory", "--var", "-p", "--no-wait"),
    *("--timeout", "--interval", "--listen", "--adopt", "--no-strict", "-v"),
}
REFUSED = {
    **dict.fromkeys(("plan", "sync", "run", "doctor", "render", "validate"), ()),
    **dict.fromkeys(("inventory", "health", "status", "history"), ()),
    **dict.fromkeys(("approve", "pause", "resume", "rollback"), ("--ref", "--path")),
    **dict.fromkeys(("remove", "forget"), ("--ref", "--path")),
    **dict.fromkeys(("get", "delete", "stop"), ("--ref", "--path", "--app")),
    "init": COMMON - {"-v", "-c", "-n", "--ref", "--path"},
    **dict.fromkeys(("demo", "sandbox up", "sandbox down"), COMMON - {"-v"}),
    **dict.fromkeys(("schema", "completion"), COMMON - {"-v"}),
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_command_refuses_only_the_flags_that_would_mislead(words):
    command = cli
    for word in words.split():
        command = command.get_command(click.Context(command), word)
    taken = [flag for param in command.params for flag in param.opts]

    assert COMMON - set(taken) == set(REFUSED[words])
    assert len(taken) == len(set(taken))


def test_the_same_flags_from_render_to_forget(app, tmp_path):
    first = app.commit(config_map("conf", key="one"))
    same = ("--kubeconfig", app.kubeconfig, "--state-dir", app.state_dir, "-n", app.namespace)
    same += ("--app", app.name, "--var", "a=1", "--no-wait", "--timeout", "30s", "-vv")

    def run(*args, input=None):
        return reconciler(*args, *same, input=input, expect=0).stdout

    assert "key: one" in run("render", app.repo.url)
    assert "0 errors" in run("validate", app.repo.url)
    assert "1 created" in run("sync", app.repo.url)
    assert "healthy" in run("health", input=documents(config_map("conf")))
    assert "synced" in run("status")
    assert "1 create" in run("history")
    assert first[:8] in run("rollback", first)
    assert "follows Git" in run("resume")
    assert "is forgotten" in run("forget", "--yes")


def test_help_leaves_out_the_flags_that_have_no_effect():
    assert "--kubeconfig" not in reconciler("render", "--help", expect=0).stdout


def test_without_an_app_a_namespace_narrows_the_choice(app):
    app.commit(config_map("conf"), manifest("v1", "Namespace", f"{app.namespace}-more"))
    app.sync()
    app.commit(config_map("conf"))
    app.sync(expect=3)

    def run(*args, expect=0):
        return reconciler(*args, "--kubeconfig", app.kubeconfig, expect=expect)

    assert run("status", "-n", app.namespace, "-o", "json").app["name"] == app.name
    assert "nothing is held" in run("approve", "-n", "elsewhere", expect=2).stderr
    assert "Approved" in run("approve", "-n", app.namespace).stdout


def test_variables_reach_the_files_of_a_delete(app, kubectl, tmp_path):
    kubectl.apply(config_map("usual"), config_map("given"), namespace=app.namespace)
    file = tmp_path / "conf.yaml.j2"
    file.write_text(documents(config_map("{{ name | default('usual') }}")))
    where = ("--kubeconfig", app.kubeconfig, "-n", app.namespace)

    ran = reconciler("delete", "-f", file, "--var", "name=given", *where, expect=0)

    assert ran.stdout == f"deleted ConfigMap {app.namespace}/given\n"

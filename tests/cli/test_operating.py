"""What `status` says of an awaited condition, and a question that is interrupted."""

import json
import os
import pty
import signal
import subprocess

import pytest

from tests.page.scene import api, serving
from tests.support.cli import COMMAND, documents, reconciler
from tests.support.objects import config_map, manifest
from tests.support.waiting import eventually


def awaiting_budget():
    """Its kind has conditions, and no health rule."""
    budget = manifest("policy/v1", "PodDisruptionBudget", "web", spec={"minAvailable": 1})
    budget["metadata"]["annotations"] = {"reconciler.dev/wait-for": "type=Blessed"}
    return budget


def test_an_object_is_not_healthy_until_its_condition_has_come(app, kubectl):
    app.commit(awaiting_budget(), config_map("conf"))
    app.sync()

    def healths():
        status = app.operate("status", "-o", "json").app
        where = ("-n", app.namespace, "--kubeconfig", app.kubeconfig)
        row = reconciler("get", "pdb", *where, expect=0).stdout.splitlines()[1].split()
        return status["health"], [obj["health"] for obj in status["objects"]], row[4]

    assert healths() == ("progressing", ["healthy", "progressing"], "progressing")
    assert "waiting for Blessed=True" in app.operate("status").stdout

    blessed = {"type": "Blessed", "status": "True", "reason": "Test", "message": ""}
    blessed["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    patch = json.dumps({"status": {"conditions": [blessed]}})
    kubectl("patch", "pdb/web", "-n", app.namespace, "--subresource=status", "-p", patch)
    assert healths() == ("healthy", ["healthy", "healthy"], "healthy")


def test_nor_is_one_that_the_app_only_patches(app, kubectl):
    kubectl.apply(config_map("theirs"), namespace=app.namespace)
    options = {"reconciler.dev/strategy": "merge", "reconciler.dev/wait-for": "type=Never"}
    app.commit(config_map("theirs", options, more="ours"))
    app.sync()
    assert app.operate("status", "-o", "json").app["health"] == "progressing"


def test_nor_does_the_page_call_it_healthy(app, tmp_path):
    app.commit(awaiting_budget())
    with serving(tmp_path, {}, *app.arguments("--no-wait")) as daemon:
        eventually(lambda: api(daemon, "apps")["apps"][0]["health"] == "progressing")
        (budget,) = api(daemon, f"apps/{app.name}")["objects"]
    assert "wait-for" in budget["message"]


def test_a_name_cannot_steer_the_terminal():
    role = manifest("rbac.authorization.k8s.io/v1", "Role", "\x1b]0;title\x07")
    assert "\\x1b]0;title\\x07" in reconciler("health", input=documents(role), expect=0).stdout


@pytest.mark.parametrize("command", ["remove", "forget"])
def test_ctrl_c_at_the_question_ends_the_command(app, command):
    app.commit(config_map("conf"))
    app.sync()
    ours, theirs = pty.openpty()
    arguments = [*COMMAND, command, app.name, "--kubeconfig", app.kubeconfig]
    with subprocess.Popen(arguments, stdin=theirs, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert process.stderr.read(len(command)) == command.title()
            process.send_signal(signal.SIGINT)
            assert process.wait(30) == 130
        finally:
            os.close(ours)
            os.close(theirs)
    app.plan(expect=0)

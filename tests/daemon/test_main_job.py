import json
import os
import subprocess
import sys
from pathlib import Path

from tests.support.daemon import Daemon
from tests.support.objects import config_map, deployment, service
from tests.support.waiting import eventually


def test_a_commit_lands_as_planned_and_drift_is_repaired(app, kubectl, tmp_path):
    inventory = tmp_path / "inventory.yaml"
    first = app.commit(config_map("stay"), config_map("old"), deployment("web", replicas=1))
    arguments = app.arguments(
        "run", "--ref", "main", "--interval", "200ms", "--inventory", inventory
    )
    with Daemon(arguments, tmp_path / "log") as daemon:
        daemon.finished(first, outcome="ok", health="healthy")
        app.repo.git("switch", "--create", "next")
        second = app.commit(config_map("stay"), service("web"), deployment("web", replicas=2))
        app.repo.git("switch", "main")
        planned = app.plan("--ref", "next", expect=1).app["changes"]

        app.repo.git("merge", "next")

        daemon.finished(second, outcome="ok", health="healthy")
        done = {
            (e["event"], e["object"]) for e in daemon.events(revision=second[:8]) if "object" in e
        }
        assert len(done) == 3
        assert done == {
            (f"{c['action']}d", f"{c['kind']} {c['namespace']}/{c['name']}") for c in planned
        }

        kubectl("set", "image", "deployment/web", "main=other:1", "-n", app.namespace)

        repair = daemon.wait_for("updated", reason="drift, by kubectl-set")
        assert repair["fields"] == ["spec.template.spec.containers[name=main].image"]
        host = f"web.{app.namespace}.svc."
        eventually(lambda: inventory.exists() and host in inventory.read_text())

    command = [Path(sys.executable).with_name("ansible-inventory"), "-i", inventory, "--list"]
    # Ansible's own imports raise Python warnings, whatever it is given to read.
    env = {**os.environ, "PYTHONWARNINGS": "ignore"}
    read = subprocess.run(command, capture_output=True, text=True, input="", env=env)
    assert (read.returncode, read.stderr) == (0, "")
    assert len(json.loads(read.stdout)[f"app_{app.name.replace('-', '_')}"]["hosts"]) >= 3

"""Runs the installed command, as a user would."""

import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.support.forked import run_forked
from tests.support.repo import Repo

# For tests that need a process of their own, to signal it or to run it beside another.
COMMAND = [sys.executable, "-m", "reconciler"]


@dataclass(frozen=True)
class Ran:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    @property
    def app(self):
        """The one app of a `plan` or `sync` with `-o json`."""
        (app,) = self.json["apps"]
        return app

    @property
    def changes(self):
        """Such as {"create ConfigMap/settings"}."""
        return {
            f"{change['action']} {change['kind']}/{change['name']}"
            for app in self.json["apps"]
            for change in app["changes"]
        }


def reconciler(*args, expect=None, env=None, input=None, cwd=None, started=None):
    env = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
    cwd = str(cwd or Path.cwd())
    ran = Ran(*run_forked([*map(str, args)], env, input or "", cwd, started=started))
    assert "Traceback" not in ran.output and "internal error" not in ran.output, ran.output
    assert expect is None or ran.code == expect, f"exit {ran.code}\n{ran.output}"
    return ran


def documents(*objects):
    return "\n---\n".join(json.dumps(obj) for obj in objects).join(("---\n", "\n"))


class App:
    """A Git repo that is synced into one namespace, under the namespace's name."""

    def __init__(self, directory, kubeconfig, namespace):
        self.repo = Repo(directory / "repo")
        self.name = self.namespace = namespace
        self.kubeconfig = kubeconfig
        self.state_dir = directory / "state"

    def commit(self, *objects):
        """Makes these the app's only objects."""
        return self.repo.commit({"app.yaml": documents(*objects)})

    def arguments(self, command, *args):
        where = ("--kubeconfig", self.kubeconfig, "--state-dir", self.state_dir)
        return [command, self.repo.url, "--app", self.name, "-n", self.namespace, *where, *args]

    def plan(self, *args, expect=None):
        return reconciler(*self.arguments("plan", "-o", "json", *args), expect=expect)

    def sync(self, *args, expect=0, wait=False):
        waiting = () if wait else ("--no-wait",)
        return reconciler(*self.arguments("sync", "-o", "json", *waiting, *args), expect=expect)

    def operate(self, command, *args, expect=0):
        """`approve`, `status` and the like."""
        return reconciler(command, self.name, "--kubeconfig", self.kubeconfig, *args, expect=expect)

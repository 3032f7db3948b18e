"""The demo's steps. Each runs the real command that it shows, and fails if that does."""

import contextlib
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from click import style

import reconciler
from reconciler.cli.output import say
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig

_SECONDS = 120
_APP = ("--app", "shop", "-n", "shop")
_AUTHOR = ("-c", "user.name=Demo", "-c", "user.email=demo@example.com")
_NEW_SERVICE_ACCOUNT = "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: orders\n"


def _example_folder() -> Path:
    """Inside the package in a wheel, and beside it in a checkout."""
    package = Path(reconciler.__file__).parent
    beside = package.parent / "manifests-example"
    return beside if beside.is_dir() else package / "manifests-example"


class Demo:
    def __init__(self, folder: Path, kubeconfig: Path, kubectl: Path) -> None:
        self._folder = folder
        self._repo = folder / "shop"
        self._log = folder / "daemon.log"
        self._kubeconfig = kubeconfig
        self._lines_read = 0
        self._programs = {
            "kubectl": [str(kubectl)],
            "reconciler": [sys.executable, "-m", "reconciler"],
        }
        # The user's own clusters and Git settings have no part in this.
        foreign = ("K8S_AUTH_", "RECONCILER_", "GIT_")
        self._env = {name: v for name, v in os.environ.items() if not name.startswith(foreign)} | {
            "KUBECONFIG": str(kubeconfig),
            "KUBECACHEDIR": str(folder / "kubectl-cache"),
            "RECONCILER_STATE_DIR": str(folder / "state"),
            "GIT_CONFIG_GLOBAL": os.devnull,
        }

    @staticmethod
    def chapter(text: str) -> None:
        say(f"\n{style(f'▶ {text}', fg='cyan', bold=True)}")

    def tell(self) -> None:
        url = self._repo.as_uri()
        self.chapter("Deploy the example app from a Git repo, and wait until it is healthy.")
        self._make_repo()
        self._run("reconciler", "sync", url, *_APP)

        self.chapter("Edit, add and remove an object, and see what that would do.")
        self._edit()
        self._run("reconciler", "plan", "./shop", *_APP, expect=1)

        self.chapter("Start the daemon, and commit.")
        with self._daemon(
            "reconciler", "run", url, *_APP, "--interval", "1s", "--inventory", "inventory.yaml"
        ):
            self._follow_log(show=False)
            self._commit("Grow the shop")
            self._follow_log()
            self.chapter("Break something by hand.")
            self._run("kubectl", "-n", "shop", "set", "image", "deployment/web", "nginx=oops:1")
            self._follow_log()
            self.chapter("The Ansible inventory follows the cluster.")
            self._show_inventory()

        self.chapter("The cluster itself remembers what happened.")
        self._run("reconciler", "history", "shop")

    def invite(self) -> None:
        self.chapter("The sandbox is still up. Try it:")
        folder = shlex.quote(str(self._folder))
        say(f"export KUBECONFIG={shlex.quote(str(self._kubeconfig))}")
        say(f"reconciler run {folder}/shop {' '.join(_APP)} --listen 127.0.0.1:8080")
        say(f"reconciler sandbox down --dir {folder}")

    def _start(self, command: tuple[str, ...], **streams: Any) -> "subprocess.Popen[bytes]":
        words = [*self._programs.get(command[0], command[:1]), *command[1:]]
        return subprocess.Popen(
            words, cwd=self._folder, env=self._env, stdin=subprocess.DEVNULL, **streams
        )

    def _run(self, *command: str, expect: int = 0, quietly: bool = False) -> None:
        if not quietly:
            say(style(f"$ {shlex.join(command)}", bold=True))
        with _ending(self._start(command)) as process:
            try:
                code = process.wait(_SECONDS)
            except subprocess.TimeoutExpired:
                raise ReconcilerError(f"{command[0]} did not end in {_SECONDS} s") from None
        if code != expect:
            raise ReconcilerError(f"{command[0]} ended with status {code}")

    def _make_repo(self) -> None:
        shutil.copytree(_example_folder(), self._repo, copy_function=shutil.copyfile)
        self._run("git", "init", "--quiet", "--initial-branch=main", "shop", quietly=True)
        self._commit("Open the shop", quietly=True)

    def _commit(self, message: str, *, quietly: bool = False) -> None:
        if not quietly:
            say(style(f"$ git commit -m {shlex.quote(message)}", bold=True))
        self._run("git", "-C", "shop", "add", "--all", quietly=True)
        self._run("git", "-C", "shop", *_AUTHOR, "commit", "--quiet", "-m", message, quietly=True)

    def _edit(self) -> None:
        web = self._repo / "web.yaml"
        web.write_text(
            web.read_text().replace("replicas: 2", "replicas: 3").replace("1.27", "1.28")
        )
        (self._repo / "orders.yaml").write_text(_NEW_SERVICE_ACCOUNT)
        (self._repo / "banner.yaml").unlink()

    @contextlib.contextmanager
    def _daemon(self, *command: str) -> Iterator[None]:
        say(style(f"$ {shlex.join(command)} &", bold=True))
        with self._log.open("wb") as log, _ending(self._start(command, stderr=log)):
            yield

    def _follow_log(self, *, show: bool = True) -> None:
        """Shows the daemon's log up to the end of its next pass."""
        while True:
            self._until(lambda: self._log.read_text().count("\n") > self._lines_read)
            line = self._log.read_text().split("\n")[self._lines_read]
            self._lines_read += 1
            event = json.loads(line) if line.startswith("{") else {"event": line, "level": "error"}
            if event["level"] == "error":
                raise ReconcilerError(f"the daemon reports: {event['event']}")
            if show:
                parts = (
                    event.get(name) for name in ("event", "object", "reason", "summary", "health")
                )
                say(f"  {style('daemon:', dim=True)} {'  '.join(filter(None, parts))}")
            if event["event"] == "pass finished":
                return

    def _show_inventory(self) -> None:
        from reconciler.formats.yaml_reader import read_value

        file = self._folder / "inventory.yaml"

        def hosts() -> list[str]:
            inventory = read_value(file.read_bytes(), file.name) if file.exists() else None
            return list(dig(inventory, "all", "children", "app_shop", "hosts") or ())

        # Three web pods, the cache's pod and two Services, once the old pods have gone.
        self._until(lambda: len(hosts()) == 6)
        say("Group app_shop in inventory.yaml:")
        for host in hosts():
            say(f"  {host}")

    def _until(self, happened: Callable[[], bool]) -> None:
        deadline = time.monotonic() + _SECONDS
        while not happened():
            if time.monotonic() > deadline:
                raise ReconcilerError(
                    f"the daemon did not get there. Its log:\n{self._log.read_text()}"
                )
            time.sleep(0.02)


@contextlib.contextmanager
def _ending(process: "subprocess.Popen[bytes]") -> Iterator["subprocess.Popen[bytes]"]:
    try:
        yield process
    finally:
        process.terminate()
        process.wait(_SECONDS)

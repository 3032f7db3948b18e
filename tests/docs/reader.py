"""Someone who tries the examples: a folder, an empty cluster, and repos on this machine."""

import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

from tests.docs.manual import commands
from tests.support.api import Api
from tests.support.cli import reconciler
from tests.support.daemon import Daemon
from tests.support.objects import deployment
from tests.support.rendering import write
from tests.support.repo import Repo

WEB = deployment("web", env=[{"name": "LOG_LEVEL", "value": "info"}])
WEB["metadata"]["labels"] = {"app": "web"}
SHOP = "apps: {shop: {repo: 'https://example.com/shop.git', namespace: shop}}\n"

_PLAIN = re.compile(r"reconciler [^|<>$&;~]*")
_ELSEWHERE = re.compile(r"://[\w@.-]*example\.com")
_NAMESPACES = ("reconciler-system", "default", "shop", "staging")
_KINDS = ("deployments", "services", "configmaps", "secrets")


class Reader:
    def __init__(self, sandbox, folder):
        self.sandbox, self.folder = sandbox, folder
        # Always there, so that no command falls back on this machine's /etc/reconciler.
        self.home = write(folder / "home", {"config.yaml": "{}"})
        self.shop = self.repo("shop")
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        # What is put in place of the addresses and paths that examples make up.
        self.stand_ins = {
            "https://example.com": (folder / "git").as_uri(),
            "0.0.0.0": "127.0.0.1",
            ":8080": f":{self.port}",
            "/run/secrets": str(self.home),
        }
        path = (Path(sys.executable).parent, sandbox.bin, os.environ["PATH"])
        self.env = {
            **os.environ,
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(self.home),
            "KUBECONFIG": str(sandbox.kubeconfig),
            "CREDENTIALS_DIRECTORY": str(self.home),
            "RECONCILER_CONFIG": str(self.home / "config.yaml"),
            "RECONCILER_STATE_DIR": str(folder / "state"),
        }

    def empty_the_cluster(self):
        """Most examples are about one app, `shop`, and each starts without it."""
        for namespace in _NAMESPACES:
            api = Api(self.sandbox, namespace)
            api.send("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
            for kind in _KINDS:
                api.send("DELETE", kind, query="labelSelector=provider!=kubernetes")

    def repo(self, name):
        """The one at https://example.com/NAME.git."""
        return Repo(self.folder / "git" / f"{name}.git")

    def publish(self, files, name="shop"):
        """Commits files, in any form that `write` takes."""
        repo = self.repo(name)
        write(repo.path, files)
        return repo.commit({})

    def check_out(self, *options):
        """Makes the folder a clone of the shop."""
        clone = self.folder / "clone"
        self.shop.git("clone", *options, self.shop.url, clone)
        shutil.copytree(clone, self.home, dirs_exist_ok=True)

    def live(self, name, namespace="shop"):
        return Api(self.sandbox, namespace).get(name)

    def local(self, text):
        made_up = "|".join(map(re.escape, self.stand_ins))
        text = re.sub(made_up, lambda match: self.stand_ins[match[0]], text)
        assert not _ELSEWHERE.search(text), f"an address has no stand-in:\n{text}"
        return text

    def configure(self, text):
        write(self.home, {"config.yaml": self.local(text)})

    def reconciler(self, line, expect=0):
        arguments = shlex.split(self.local(line), comments=True)
        return reconciler(*arguments, env=self.env, cwd=self.home, expect=expect)

    def bash(self, script, *options):
        return subprocess.run(
            ["bash", *options, "-c", self.local(script)],
            env=self.env,
            cwd=self.home,
            input="",
            capture_output=True,
            text=True,
            timeout=200,
        )

    def type(self, text, exits=None):
        """Runs commands, and gives what they print. `exits` has each one's code, if not 0."""
        lines = commands(text)
        exits = exits or [0] * len(lines)
        if all(map(_PLAIN.fullmatch, lines)):  # No shell is needed, and this starts sooner.
            arguments = (line.removeprefix("reconciler") for line in lines)
            return "".join(
                self.reconciler(*run).stdout for run in zip(arguments, exits, strict=True)
            )
        done = self.bash("".join(f"{line}\necho exit=$? >&2\n" for line in lines), "-o", "pipefail")
        codes = [int(code) for code in re.findall(r"exit=(\d+)\n", done.stderr)]
        assert codes == exits, done.stdout + done.stderr
        return done.stdout

    @contextmanager
    def daemon(self, line="reconciler run"):
        """Enters once a pass has gone well."""
        arguments = shlex.split(self.local(line), comments=True)[1:]
        with Daemon(arguments, self.folder / "log", env=self.env, cwd=self.home) as daemon:
            assert daemon.wait_for("pass finished")["outcome"] == "ok"
            yield daemon


@contextmanager
def taking_forms():
    """Stands in for a forge. Gives its URL, and the forms that were posted to it."""
    forms = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            forms.append(dict(parse_qsl(body.decode())))
            self.send_response(201)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", forms
        finally:
            server.shutdown()

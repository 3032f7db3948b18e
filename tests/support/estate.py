"""A config file whose apps come and go by reload, each with a repo and a namespace of its own."""

import json
import os
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.api import Api
from tests.support.cli import documents, reconciler
from tests.support.daemon import Daemon
from tests.support.repo import Repo
from tests.support.waiting import eventually

WEBHOOK_SECRET = "hook-secret"
URL_TOKEN = "url-token-marker"


def new_namespace(sandbox, name=None):
    api = Api(sandbox, name or f"test-{uuid.uuid4().hex[:10]}")
    api.create("/api/v1/namespaces", {"metadata": {"name": api.namespace}})
    return api


class Estate:
    def __init__(self, sandbox, folder):
        self.sandbox, self.folder = sandbox, folder
        self.records = new_namespace(sandbox)
        self.file = folder / "config.yaml"
        self.daemon = None
        (folder / "hook").write_text(WEBHOOK_SECRET + "\r\n")
        self.config = {
            "interval": "1h",
            "listen": "127.0.0.1:0",
            "webhook": {"secret_file": "hook"},
            "record_namespace": self.records.namespace,
            "clusters": {"main": {"kubeconfig": str(sandbox.kubeconfig)}},
            "apps": {},
        }

    def save(self, **settings):
        self.config.update(settings)
        (self.folder / "next").write_text(json.dumps(self.config))
        (self.folder / "next").replace(self.file)

    def notify(self, receiver, **settings):
        self.receiver = receiver
        (self.folder / "url").write_text(f"json://127.0.0.1:{receiver.server_port}/{URL_TOKEN}\n")
        self.config["notifications"] = [{"url_file": "url", **settings}]

    def start(self, *args, state="state", env=None):
        self.save()
        arguments = ["run", "-v", "-c", self.file, "--state-dir", self.folder / state, *args]
        log = self.folder / f"log-{uuid.uuid4().hex[:6]}"
        self.daemon = Daemon(arguments, log, env={**os.environ, **(env or {})})
        return self.daemon

    def prepare(self, *objects, repo=None, **settings):
        """An app that the next `save` or `start` brings in."""
        tenant = Tenant(self, repo)
        tenant.first = tenant.commit(*objects)
        place = {"repo": tenant.repo.url, "path": tenant.name, "namespace": tenant.name}
        tenant.settings = self.config["apps"][tenant.name] = {**place, **settings}
        return tenant

    def add(self, *objects, **settings):
        """An app in the running daemon, after its first pass."""
        tenant = self.prepare(*objects, **settings)
        self.save()
        tenant.finished(tenant.first)
        return tenant

    def drop(self, tenant):
        del self.config["apps"][tenant.name]
        self.save()
        eventually(lambda: tenant.name not in self.daemon.http("/metrics")[1])

    def command(self, *args, expect=0):
        state = ("--state-dir", self.folder / "by-hand") if args[0] in ("sync", "plan") else ()
        return reconciler(*args, "-c", self.file, *state, expect=expect)

    def metric(self, name, **labels):
        inside = ",".join(f'{label}="{value}"' for label, value in labels.items())
        series = f"reconciler_{name}" + (f"{{{inside}}}" if inside else "")
        rows = (line.rpartition(" ") for line in self.daemon.http("/metrics")[1].split("\n"))
        return next((float(value) for found, _, value in rows if found == series), None)


class Tenant:
    def __init__(self, estate, repo):
        self.estate = estate
        self.api = new_namespace(estate.sandbox)
        self.name = self.api.namespace
        self.repo = repo or Repo(estate.folder / self.name)

    def commit(self, *objects, text=None):
        return self.repo.commit({f"{self.name}/app.yaml": text or documents(*objects)})

    def push(self, *objects, text=None):
        commit = self.commit(*objects, text=text)
        self.announce()
        return commit

    def announce(self):
        body = json.dumps({"repository": {"clone_url": self.repo.url}})
        assert (
            self.estate.daemon.http("/webhook", body, {"X-Gitlab-Token": WEBHOOK_SECRET})[0] == 202
        )

    def finished(self, commit, **fields):
        return self.estate.daemon.finished(commit, app=self.name, **fields)

    def logged(self, event, **fields):
        return self.estate.daemon.wait_for(event, app=self.name, **fields)

    def value(self, name="settings"):
        found = self.api.get(f"configmaps/{name}")
        return found and found["data"]["key"]

    def becomes(self, value, name="settings"):
        eventually(lambda: self.value(name) == value)

    def edit(self, name="settings", manager="kubectl-edit", value="edited"):
        self.api.patch(f"configmaps/{name}", {"data": {"key": value}}, manager)

    def is_repaired(self, value, name="settings"):
        self.edit(name)
        self.becomes(value, name)

    def order(self, command, *args, expect=0):
        return self.estate.command(command, self.name, *args, expect=expect)

    def status(self):
        return self.order("status", "-o", "json").app

    def metric(self, name):
        return self.estate.metric(f"app_{name}", app=self.name, cluster="main")

    def told(self, headline):
        """How often a notification has said this of the app."""
        return self.estate.receiver.text.count(f"{self.name} on main {headline}")


class Receiver(ThreadingHTTPServer):
    """Takes what Apprise sends to a `json://` URL."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiving)
        self.messages = []
        self.refusals = 0
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def text(self):
        return "\n".join(f"{message['title']}\n{message['message']}" for message in self.messages)


class _Receiving(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        refused = self.server.refusals > 0
        self.server.refusals -= refused
        self.server.messages += [] if refused else [message]
        self.send_response(500 if refused else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass

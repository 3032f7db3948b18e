"""A real daemon with something for each view to show, and markup wherever a user can put it."""

import json
from contextlib import contextmanager

from tests.support.cli import documents
from tests.support.daemon import Daemon
from tests.support.objects import config_map, manifest, secret, service
from tests.support.repo import Repo
from tests.support.waiting import eventually

MARKUP = "<img src=x onerror=alert(1)><b id=injected>"
PASSWORD = "correct-horse-battery"


@contextmanager
def serving(folder, config, *flags, **options):
    file = folder / "config.yaml"
    file.write_text(json.dumps({"listen": "127.0.0.1:0", **config}))
    arguments = ["run", "-c", file, "--state-dir", folder / "state", *flags]
    with Daemon(arguments, folder / "log", **options) as daemon:
        daemon.url = f"http://127.0.0.1:{daemon.wait_for('listening')['port']}/"
        yield daemon


def api(daemon, path):
    status, text = daemon.http(f"/api/{path}")
    assert status == 200, text
    return json.loads(text)


def _ailing_widget(group, message):
    """With its kind, which has no status subresource, so that Git can say how it is doing."""
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Widget", "plural": "widgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    stalled = {"type": "Stalled", "status": "True", "message": message}
    return (
        manifest(
            "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"widgets.{group}", spec=spec
        ),
        manifest(f"{group}/v1", "Widget", "gadget", status={"conditions": [stalled]}),
    )


class Scene:
    """`base` is degraded, `shop` is in sync, and `gated` waits for approval."""

    def __init__(self, folder, kubectl):
        self.folder, self.kubectl = folder, kubectl
        self.namespace = kubectl.new_namespace()
        self.base, self.shop, self.gated = (
            f"{name}-{self.namespace}" for name in ("base", "shop", "gated")
        )
        self.repo = Repo(folder / "repo")

    @contextmanager
    def running(self):
        widget = _ailing_widget(f"{self.namespace}.example.test", f"{MARKUP} with {PASSWORD}")
        role = manifest("rbac.authorization.k8s.io/v1", "Role", MARKUP)
        objects = {
            self.base: [*widget, role, secret("login", password=PASSWORD)],
            self.shop: [config_map("look", colour="red"), service("web", {"note": MARKUP})],
            self.gated: [config_map("gate", text=MARKUP), secret("gate", password=PASSWORD)],
        }
        files = {f"{name}/app.yaml": documents(*own) for name, own in objects.items()}
        self.commit = self.repo.commit(files, MARKUP)
        self.kubectl.apply(config_map("gate", text="before"), namespace=self.namespace)
        common = {"repo": self.repo.url, "namespace": self.namespace, "wait": False}
        apps = {name: {**common, "path": name} for name in objects}
        apps[self.shop]["depends_on"] = [self.base]
        apps[self.gated]["approval"] = "manual"
        clusters = {"lab": {"kubeconfig": str(self.kubectl.sandbox.kubeconfig)}}
        clusters["lab"]["namespaces"] = [self.namespace]
        config = {"apps": apps, "clusters": clusters, "inventory": {"path": "hosts.json"}}
        with serving(self.folder, config) as self.daemon:
            expected = [("synced", "degraded"), ("synced", "healthy"), ("held", None)]
            eventually(lambda: self._standing() == expected)
            yield self

    def _standing(self):
        return [(app["state"], app["health"]) for app in self.api("apps")["apps"]]

    def api(self, path):
        return api(self.daemon, path)

    def meddle(self, colour, manager):
        patch = json.dumps({"data": {"colour": colour}})
        flags = ("-n", self.namespace, "-p", patch, "--field-manager", manager)
        self.kubectl("patch", "configmap", "look", *flags)

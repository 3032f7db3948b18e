"""Fixtures for tests that act behind the product's back. A conftest imports those it offers."""

import base64
import json
from types import SimpleNamespace

import pytest

from tests.support.api import Api
from tests.support.cli import documents, reconciler
from tests.support.objects import config_map
from tests.support.proxy import Proxy, admission
from tests.support.repo import Repo
from tests.support.waiting import eventually

WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"


@pytest.fixture
def api(sandbox, namespace):
    return Api(sandbox, namespace)


@pytest.fixture
def records(sandbox):
    return Api(sandbox, "reconciler-system")


@pytest.fixture
def proxy(sandbox, tmp_path):
    with Proxy(sandbox, tmp_path / "proxied").serving() as running:
        yield running


@pytest.fixture
def webhook(sandbox, api):
    """Sees writes to the namespace's ConfigMaps and Secrets. Set its `judge` to refuse some."""
    hook = SimpleNamespace(judge=lambda request: {"allowed": True}, called=False)

    def judge(request):
        hook.called = True
        return hook.judge(request)

    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps", "secrets"]}
    with admission(sandbox, judge) as url:
        authority = base64.b64encode(sandbox.ca_file.read_bytes()).decode()
        entry = {
            "name": "judge.example.test",
            "clientConfig": {"url": url, "caBundle": authority},
            "rules": [{**rule, "operations": ["*"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": api.namespace}},
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        api.create(WEBHOOKS, {"metadata": {"name": api.namespace}, "webhooks": [entry]})
        eventually(
            lambda: api.send("POST", "configmaps", config_map("x"), "dryRun=All") and hook.called
        )
        yield hook
        api.delete(f"{WEBHOOKS}/{api.namespace}")


class Apps:
    """Several apps in one repo and one namespace, with a config. Each has a folder of its name."""

    def __init__(self, directory, kubeconfig, namespace):
        self.repo = Repo(directory / "repo")
        self.file = directory / "config.yaml"
        self.cluster = {"kubeconfig": str(kubeconfig)}
        self.namespace = namespace

    def configure(self, **apps):
        common = {"repo": self.repo.url, "namespace": self.namespace, "wait": False}
        config = {
            "state_dir": "state",
            "record_namespace": self.namespace,
            "clusters": {"test": self.cluster},
            "apps": {name: {**common, "path": name, **app} for name, app in apps.items()},
        }
        self.file.write_text(json.dumps(config))

    def commit(self, **folders):
        self.repo.commit({f"{name}/app.yaml": documents(*objs) for name, objs in folders.items()})

    def run(self, *args, expect=0, **options):
        return reconciler(*args, "-c", self.file, expect=expect, **options)

    def sync(self, *args, **options):
        return self.run("sync", "-o", "json", *args, **options)

    def plan(self, *args, **options):
        return self.run("plan", "-o", "json", *args, **options)


@pytest.fixture
def apps(sandbox, namespace, tmp_path):
    return Apps(tmp_path, sandbox.kubeconfig, namespace)

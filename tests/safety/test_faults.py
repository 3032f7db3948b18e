"""A bad network or server never causes a wrong delete or a hang."""

import asyncio

import pytest

from reconciler.kube.client import Client
from reconciler.kube.discovery import SECRETS
from reconciler.kube.mirror import Mirror
from reconciler.kube.reads import Scope
from reconciler.settings.schema import Cluster
from tests.support.objects import config_map, secret, service

CHANGES = {"update ConfigMap/conf", "create ConfigMap/new", "delete ConfigMap/old"}


@pytest.fixture
def pending(apps, api, proxy):
    """An app behind the proxy, with CHANGES to make and a hand-added field to take out."""
    apps.configure(a={})
    apps.commit(a=[config_map("conf"), config_map("old"), service("web")])
    apps.sync()
    api.patch("configmaps/conf", {"data": {"added": "1"}})
    apps.commit(a=[config_map("conf", key="new"), config_map("new"), service("web")])
    apps.cluster = {"kubeconfig": str(proxy.kubeconfig), "request_timeout": "5s"}
    apps.configure(a={})
    return apps


@pytest.mark.parametrize("fault", [429, 500, 401, "reset", "lost", "cut", "short"])
def test_a_fault_on_every_first_attempt_changes_nothing(pending, api, proxy, fault):
    spoilt = set()

    def every_other(call):
        spoilt.symmetric_difference_update({call})
        return fault if call in spoilt else None

    proxy.rule = every_other

    assert pending.sync().changes == CHANGES

    assert len(proxy.injected) > 15
    assert api.get("configmaps/conf")["data"] == {"key": "new"}
    assert not api.list("leases")
    proxy.rule = lambda call: None
    pending.plan("--full")


@pytest.mark.parametrize("fault", [429, 500, 503, 401, 403, 410, "page", "reset", "hang", "cut"])
def test_what_cannot_be_read_is_never_taken_for_gone(pending, api, proxy, audit, fault):
    proxy.rule = lambda call: fault if call.method == "GET" and "/configmaps" in call.path else None
    if fault == "hang":
        pending.cluster["request_timeout"] = "1s"
        pending.configure(a={})
    audit.mark()

    pending.sync(expect=2)

    assert {write.resource for write in audit.writes()} <= {"leases", "secrets"}
    proxy.rule = lambda call: None
    assert pending.sync().changes == CHANGES


def test_nothing_is_written_that_the_record_does_not_know(pending, api, proxy):
    proxy.rule = lambda call: 403 if call.writes and "/secrets" in call.path else None

    pending.sync(expect=2)

    assert not api.get("configmaps/new") and api.get("configmaps/old")


@pytest.mark.parametrize("fault", [410, "expired"])
def test_a_watch_that_has_expired_lists_again(api, proxy, fault):
    proxy.rule = lambda call: fault if "watch=true" in call.path else None

    async def follow():
        client = await Client.connect(Cluster(kubeconfig=proxy.kubeconfig))
        changed = asyncio.Event()
        mirror = Mirror(client, Scope(SECRETS, api.namespace), dict, lambda *_: changed.set())
        await mirror.start()
        api.create("secrets", secret("later"))
        await asyncio.wait_for(changed.wait(), 60)
        await mirror.stop()
        await client.close()
        return [key.name for key in mirror.items]

    assert asyncio.run(follow()) == ["later"]

"""The manual's examples that need a running daemon."""

import json

from tests.docs.manual import needs, runs
from tests.docs.reader import SHOP
from tests.support.cluster import Kubectl
from tests.support.estate import Receiver
from tests.support.objects import config_map, deployment
from tests.support.rendering import write
from tests.support.waiting import eventually


@needs("curl", "openssl")
@runs(config="daemon.md: notifications:", hook="daemon.md: X-Signature", log='daemon.md: "event"')
def test_the_daemon(reader, config, hook, log):
    web = deployment("web", replicas=1)
    reader.publish({"platform/a.yaml": config_map("a"), "shop/web.yaml": web}, "ops")
    reader.configure(config.replace("30s", "1h"))  # So that only the webhook can start a pass.
    reader.env["SECRET"] = "sesame"
    with Receiver() as slack:
        url = f"json://127.0.0.1:{slack.server_port}"
        write(reader.home, {"webhook": "sesame", "slack-url": url})
        with reader.daemon() as daemon:
            daemon.wait_for("pass finished", app="shop", outcome="ok")
            Kubectl(reader.sandbox)("scale", "deployment/web", "--replicas=2", "-n", "shop")
            daemon.wait_for(**json.loads(log))

            reader.publish({"shop/web.yaml": "kind: ["}, "ops")
            reader.type(hook)
            eventually(lambda: "web.yaml" in slack.text)


@needs("curl", "jq")
@runs(run="page.md: reconciler run", ask="page.md: | jq")
def test_the_api(reader, run, ask):
    reader.publish({"a.yaml": config_map("a")})
    with reader.daemon(run) as daemon:
        assert reader.type(ask) == ""
        app = daemon.events("pass finished")[0]["app"]
        reader.reconciler(f"pause {app}")
        eventually(lambda: reader.type(ask) == f"{app}\n")


@runs(config="page.md: token_file")
def test_the_pages_token(reader, config):
    reader.publish({"a.yaml": config_map("a")})
    reader.configure(SHOP + config)
    write(reader.home, {"page.token": "0f" * 24})

    with reader.daemon() as daemon:
        assert daemon.http("/")[0] == 401
        assert daemon.http("/", headers={"Authorization": "Bearer " + "0f" * 24})[0] == 200

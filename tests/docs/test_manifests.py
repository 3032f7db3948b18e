"""The manual's manifests, synced to a cluster."""

import re

import yaml

from tests.docs.manual import runs
from tests.docs.reader import SHOP
from tests.support import git_servers
from tests.support.api import Api
from tests.support.cluster import Kubectl
from tests.support.objects import config_map, deployment, manifest

TEMPLATES = "template.openshift.io/v1"


def deploy(reader):
    """Under a name of its own, so that what it leaves outside `shop` is no other test's concern."""
    return reader.reconciler("sync https://example.com/shop.git -n shop -o json").changes


@runs(
    instance="openshift.md: kind: ProcessTemplate",
    generated="openshift.md: generate: expression",
    values="openshift.md: export TITLE",
)
def test_templates(reader, instance, generated, values):
    def template(name, *parameters, more=()):
        data = {key: f"${{{key}}}" for key in [*parameters, *(p["name"] for p in more)]}
        declared = [*({"name": key} for key in parameters), *more]
        objects = [config_map(name, **data)]
        return manifest(TEMPLATES, "Template", name, objects=objects, parameters=declared)

    password = yaml.safe_load(generated)["parameters"]
    reader.publish(
        {
            "deploy/orders.yaml": instance,
            "templates/postgresql.yaml": template(
                "db", "DATABASE_SERVICE_NAME", "REPLICAS", more=password
            ),
            "deploy/web.yaml": template("web", "NAME", "TITLE", "BANNER", "PASSWORD", "LITERAL"),
            "deploy/web.env": values,
            "deploy/namespace.yaml": manifest("v1", "Namespace", "orders"),
        }
    )

    deploy(reader)

    data = reader.live("configmaps/db", "orders")["data"]
    assert re.fullmatch("[a-zA-Z0-9]{16}", data.pop("PASSWORD"))
    assert data == {"DATABASE_SERVICE_NAME": "orders", "REPLICAS": "1"}
    assert reader.live("configmaps/web")["data"] == {
        "NAME": "shop",
        "TITLE": "two words",
        "BANNER": "first line\nsecond line",
        "PASSWORD": "a#b",
        "LITERAL": "pre$NAME",
    }


@runs(text="openshift.md: kind: Router")
def test_a_router(reader, text, tmp_path):
    certificate = git_servers.write_certificate(tmp_path)
    reader.publish(
        {
            "router.yaml": text,
            "namespace.yaml": manifest("v1", "Namespace", "ingress"),
            "certs/wildcard.crt": certificate.read_text(),
            "certs/wildcard.key": certificate.with_name("key.pem").read_text(),
        }
    )

    assert {"create Deployment/edge", "create Secret/edge-certs"} <= deploy(reader)


@runs(text="states.md: reconciler.dev/wave")
def test_annotations(reader, text):
    reader.publish({"web.yaml": deployment("web", replicas=1) | yaml.safe_load(text)})
    assert deploy(reader) == {"create Deployment/web"}
    Kubectl(reader.sandbox)("scale", "deployment/web", "--replicas=2", "-n", "shop")

    assert deploy(reader) == set()


@runs(text="states.md: kind: Selection")
def test_a_selection(reader, text):
    for tier in ("web", "db"):
        metadata = {"name": tier, "labels": {"app": "old", "tier": tier}}
        Api(reader.sandbox, "shop").create("configmaps", {"metadata": metadata})
    reader.publish({"old.yaml": text})

    assert deploy(reader) == {"delete ConfigMap/web"}


@runs(text="templates.md: web.yaml.j2")
def test_jinja(reader, text):
    reader.publish({"web.yaml.j2": text, "nginx.conf.j2": "# {{ app.name }}\nlisten 80;\n"})

    reader.configure(SHOP)
    reader.reconciler("sync")

    data = reader.live("configmaps/shop-settings")["data"]
    assert data == {"workers": "2", "nginx.conf": "# shop\nlisten 80;\n"}

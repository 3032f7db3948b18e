"""`depends_on` in a one-shot pass."""

import json

import pytest

from tests.support.cli import documents, reconciler
from tests.support.objects import config_map, manifest


@pytest.fixture
def chain(app, tmp_path):
    """Runs a command on three apps, each of which depends on the one before."""

    def run(command, base, expect, middle=None, **base_settings):
        contents = {"a": base, "b": middle or [config_map("b")], "c": [config_map("c")]}
        app.repo.commit({f"{name}.yaml": documents(*objs) for name, objs in contents.items()})
        common = {"repo": app.repo.url, "namespace": app.namespace}
        apps = {
            f"{app.name}-c": {**common, "path": "c.yaml", "depends_on": f"{app.name}-b"},
            f"{app.name}-b": {**common, "path": "b.yaml", "depends_on": f"{app.name}-a"},
            f"{app.name}-a": {**common, "path": "a.yaml", **base_settings},
        }
        (config := tmp_path / "config.yaml").write_text(json.dumps({"apps": apps}))
        where = ("--kubeconfig", app.kubeconfig, "--state-dir", app.state_dir)
        return reconciler(command, "-c", config, *where, "-o", "json", expect=expect)

    return run


def test_a_failed_dependency_stops_all_that_follow(chain):
    ran = chain("sync", [config_map("Not_A_Name")], expect=2)

    assert ran.changes == set()
    assert [app["outcome"] for app in ran.json["apps"]] == ["failed"] * 3


def test_a_held_dependency_keeps_all_that_follow_waiting(chain):
    ran = chain("sync", [config_map("a")], expect=3, approval="manual")

    assert ran.changes == {"held ConfigMap/a"}
    assert "which is held" in ran.json["apps"][0]["warnings"][0]


def test_a_plan_knows_the_kinds_that_a_dependency_will_bring(chain, namespace):
    group = f"{namespace}.example.test"
    schema = {"openAPIV3Schema": {"type": "object"}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Gadget", "plural": "gadgets"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    crd = manifest(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", f"gadgets.{group}", spec=spec
    )
    gadget = manifest(f"{group}/v1", "Gadget", "one")

    planned = chain("plan", [crd], expect=1, middle=[gadget]).changes

    assert "create Gadget/one" in planned
    assert chain("sync", [crd], expect=0, middle=[gadget]).changes == planned

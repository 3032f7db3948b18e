"""The main job: plan, sync, repair and prune."""

import pytest

from tests.support.cli import App, reconciler
from tests.support.objects import config_map, deployment, service


def test_a_commit_is_carried_out_as_planned(app, kubectl):
    app.commit(config_map("stay"), config_map("old"), deployment("web"))
    app.sync()
    app.commit(config_map("stay"), service("web"), deployment("web", image="web:2"))

    plan = app.plan(expect=1)

    assert plan.changes == {"update Deployment/web", "create Service/web", "delete ConfigMap/old"}
    (update,) = (change for change in plan.app["changes"] if change["action"] == "update")
    assert update["fields"] == [
        {
            "path": "spec.template.spec.containers[name=main].image",
            "change": "changed",
            "before": "images.example.test/web:1",
            "after": "web:2",
        }
    ]
    assert app.sync(wait=True).changes == plan.changes
    assert kubectl("get", "cm/old", "-n", app.namespace, "--ignore-not-found") == ""
    app.plan("--full", expect=0)


def test_a_plan_writes_nothing(app, audit, tmp_path):
    app.commit(config_map("a"), deployment("web"))

    app.plan("--inventory", tmp_path / "inventory.yaml", expect=1)

    assert audit.writes() == []
    assert not (tmp_path / "inventory.yaml").exists()


def test_an_unchanged_pass_only_lists(app, audit):
    app.commit(*(config_map(f"c{n}") for n in range(20)), deployment("web"), service("web"))
    app.sync(wait=True)
    audit.mark()

    assert app.sync(wait=True).app["unchanged"] == 22

    sent = {(request.verb, request.resource) for request in audit.requests() if request.resource}
    assert sent == {("list", kind) for kind in ("secrets", "configmaps", "deployments", "services")}


@pytest.mark.parametrize(
    ("edit", "change"),
    [
        (("scale", "deployment/web", "--replicas=5"), "update Deployment/web"),
        (("patch", "cm/conf", "-p", '{"data": {"key": null}}'), "update ConfigMap/conf"),
        (("label", "deployment/web", "reconciler.dev/app-"), "update Deployment/web"),
        (("delete", "cm/conf"), "create ConfigMap/conf"),
    ],
)
def test_a_hand_edit_is_repaired(app, kubectl, edit, change):
    app.commit(config_map("conf"), deployment("web", replicas=2))
    app.sync()
    kubectl(*edit, "-n", app.namespace)

    repair = app.sync()

    assert repair.changes == {change}
    assert repair.app["changes"][0]["drift"]
    app.plan("--full", expect=0)


def test_a_missing_namespace_is_created_and_never_pruned(sandbox, kubectl, namespace, tmp_path):
    app = App(tmp_path, sandbox.kubeconfig, f"{namespace}-new")
    app.commit(config_map("a"))

    assert app.plan(expect=1).changes == app.sync().changes == {"create ConfigMap/a"}

    assert kubectl("get", "cm/a", "-n", app.namespace)
    app.plan(expect=0)


def test_a_checkout_and_its_origin_are_one_app_and_another_namespace_is_not(app, kubectl, tmp_path):
    app.repo.commit(
        {"deploy/a.json": '{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"}}'}
    )
    app.repo.git("clone", app.repo.url, tmp_path / "clone")
    common = ("--kubeconfig", app.kubeconfig, "--state-dir", app.state_dir, "-o", "json", "-n")

    first = reconciler("sync", app.repo.url, "--path", "deploy", *common, app.namespace, expect=0)
    same = reconciler("plan", tmp_path / "clone" / "deploy", *common, app.namespace, expect=0)
    other = reconciler("sync", tmp_path / "clone" / "deploy", *common, kubectl.new_namespace())

    assert first.app["name"] == same.app["name"] != other.app["name"]
    assert other.changes == {"create ConfigMap/a"}


def test_a_text_plan_shows_fields_and_a_summary(app):
    app.commit(config_map("conf", colour="red", script="one\ntwo\nthree\n"))
    app.sync()
    app.commit(config_map("conf", colour="blue", script="one\n2\nthree\n", size="\x1b[2J"))

    lines = reconciler(*app.arguments("plan"), expect=1).stdout.splitlines()

    assert lines[0] == f"~ update ConfigMap {app.namespace}/conf  app.yaml:2"
    assert {'    ~ data.colour: "red" → "blue"', "    -   two", "    +   2"} <= set(lines)
    assert '    + data.size: "\\u001b[2J"' in lines
    assert lines[-1].endswith(": 1 to update")

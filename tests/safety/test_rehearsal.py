"""All or nothing to start, and no prune after an error."""

import base64

import pytest

from tests.support.cli import documents
from tests.support.meddling import WEBHOOKS
from tests.support.objects import config_map, deployment, manifest, service
from tests.support.proxy import admission
from tests.support.waiting import eventually

BAD = service("bad", port=70000)
STAY = config_map("stay")


def custom_kind(group):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Namespaced",
        "names": {"kind": "Thing", "plural": "things"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    name = f"things.{group}"
    return manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, spec=spec)


@pytest.mark.parametrize(
    ("on_error", "done"),
    [("stop", set()), ("continue", {"update ConfigMap/conf", "create ConfigMap/new"})],
)
def test_one_rejection_stops_the_revision_unless_told_to_continue(apps, api, on_error, done):
    apps.configure(a={"on_error": on_error})
    apps.commit(a=[config_map("conf"), config_map("old")])
    apps.sync()
    apps.commit(a=[config_map("conf", key="new"), config_map("new"), BAD])

    assert apps.sync(expect=2).changes == done

    assert api.get("configmaps/old")
    assert bool(api.get("configmaps/new")) == bool(done)
    assert (api.get("configmaps/conf")["data"]["key"] == "new") == bool(done)


def test_a_revision_that_only_creates_is_not_rehearsed(app, audit):
    app.commit(STAY, deployment("web"))
    app.sync()

    assert audit.writes() and not any(request.dry_run for request in audit.requests())


def test_what_an_earlier_stage_makes_valid_is_rehearsed_after_it(app, api):
    app.commit(config_map("conf"))
    app.sync()
    annex, group = f"{app.namespace}-annex", f"{app.namespace}.example.test"
    inside = {**config_map("inside"), "metadata": {"name": "inside", "namespace": annex}}
    spec = {**deployment("p")["spec"]["template"]["spec"], "serviceAccountName": "runner"}
    app.commit(
        config_map("conf", key="new"),
        inside,
        manifest("v1", "Namespace", annex),
        manifest(f"{group}/v1", "Thing", "first"),
        custom_kind(group),
        manifest("v1", "Pod", "pod", spec=spec),
        manifest("v1", "ServiceAccount", "runner"),
    )

    planned = app.plan(expect=1).changes

    assert len(planned) == 7 and app.sync().changes == planned
    app.plan("--full", expect=0)


def test_a_deferred_rejection_stops_later_stages_and_the_prune(app, api):
    app.commit(deployment("web"), config_map("old"))
    app.sync()
    annex = f"{app.namespace}-annex"
    bad = {**BAD, "metadata": {"name": "bad", "namespace": annex}}
    app.commit(deployment("web", image="web:2"), manifest("v1", "Namespace", annex), bad)

    assert app.sync(expect=2).changes == {f"create Namespace/{annex}"}


def hook(sandbox, app, url):
    authority = base64.b64encode(sandbox.ca_file.read_bytes()).decode()
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"]}
    entry = {
        "name": "judge.example.test",
        "clientConfig": {"url": url, "caBundle": authority},
        "rules": [{**rule, "operations": ["*"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": app.namespace}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration")
    return manifest(*kind, app.namespace, webhooks=[entry])


def allow(request):
    return {"allowed": True}


def test_a_commit_that_repairs_a_webhook_lands_with_what_the_webhook_blocked(app, api, sandbox):
    with admission(sandbox, allow) as up:
        with admission(sandbox, allow) as down:
            pass
        app.commit(config_map("conf"), config_map("old"), hook(sandbox, app, down))
        app.sync()
        app.commit(config_map("conf", key="new"), hook(sandbox, app, down))
        try:
            eventually(lambda: api.send("POST", "configmaps", STAY, "dryRun=All")[0] == 500)
            assert app.sync(expect=2).changes == set()
            app.commit(config_map("conf", key="new"), hook(sandbox, app, up))

            assert app.sync().changes == {
                f"update ValidatingWebhookConfiguration/{app.namespace}",
                "update ConfigMap/conf",
                "delete ConfigMap/old",
            }
        finally:
            api.delete(f"{WEBHOOKS}/{app.namespace}")

    assert api.get("configmaps/conf")["data"]["key"] == "new"


def test_a_repair_that_waits_for_a_webhook_is_left_when_the_pass_stops_first(app, api, sandbox):
    app.commit(config_map("conf"))
    app.sync()
    api.patch("configmaps/conf", {"data": {"key": "edited"}})
    with admission(sandbox, allow) as down:
        broken = hook(sandbox, app, down)
    api.create(WEBHOOKS, broken)
    annex = f"{app.namespace}-annex"
    bad = {**BAD, "metadata": {"name": "bad", "namespace": annex}}
    app.commit(config_map("conf"), broken, manifest("v1", "Namespace", annex), bad)
    try:
        eventually(lambda: api.send("POST", "configmaps", STAY, "dryRun=All")[0] == 500)

        assert app.sync(expect=2).changes == {f"create Namespace/{annex}"}
    finally:
        api.delete(f"{WEBHOOKS}/{app.namespace}")


def test_a_failed_repair_blocks_nothing_but_the_prune(app, api, webhook):
    app.commit(config_map("locked"), config_map("old"), STAY)
    app.sync()
    api.patch("configmaps/locked", {"data": {"key": "edited"}})
    webhook.judge = lambda request: {"allowed": request["name"] != "locked"}
    app.commit(config_map("locked"), config_map("stay", key="new"))

    assert app.sync(expect=2).changes == {"update ConfigMap/stay"}


@pytest.mark.parametrize("rehearsal_passes", [False, True])
def test_a_refused_delete_is_reported_and_tried_again(app, webhook, rehearsal_passes):
    app.commit(STAY, config_map("old"))
    app.sync()
    app.commit(STAY)
    webhook.judge = lambda request: {"allowed": rehearsal_passes and request["dryRun"]}

    assert "cannot be deleted" in app.sync(expect=2).app["errors"][0]

    webhook.judge = lambda request: {"allowed": True}
    assert app.sync().changes == {"delete ConfigMap/old"}


def test_an_object_whose_kind_is_gone_counts_as_pruned(app, kubectl):
    group = f"{app.namespace}.example.test"
    app.commit(STAY, custom_kind(group), manifest(f"{group}/v1", "Thing", "first"))
    app.sync()
    kubectl("delete", f"crd/things.{group}")
    app.commit(STAY)

    assert app.sync().changes == set()


def test_an_unavailable_api_group_is_not_taken_for_removed(app, api, kubectl):
    group = f"{app.namespace}.example.test"
    thing = manifest(f"{group}/v1", "Thing", "first")
    app.commit(STAY, config_map("old"), custom_kind(group), thing)
    app.sync()
    registration = f"/apis/apiregistration.k8s.io/v1/apiservices/v1.{group}"
    nowhere = {
        "metadata": {"labels": {"kube-aggregator.kubernetes.io/automanaged": None}},
        "spec": {"service": {"name": "absent", "namespace": app.namespace}},
    }
    api.patch(registration, nowhere, form="merge")
    try:
        kubectl("wait", f"apiservice/v1.{group}", "--for=condition=Available=false")
        app.commit(STAY, custom_kind(group))
        first, second = app.sync(expect=2), app.sync(expect=2)
    finally:
        api.delete(registration)

    assert first.changes == second.changes == set()
    assert "has left Git" in second.app["errors"][0]


def test_a_missing_folder_or_repo_prunes_nothing(app, audit):
    app.repo.commit({"deploy/app.yaml": documents(STAY)})
    app.sync("--path", "deploy")
    app.repo.commit({"deploy/app.yaml": None, "moved/app.yaml": documents(config_map("new"))})
    audit.mark()

    assert "deploy does not exist" in app.sync("--path", "deploy", expect=2).stdout
    app.repo.path.rename(app.repo.path.with_name("away"))
    app.sync("--path", "deploy", expect=2)

    assert {write.namespace for write in audit.writes()} == {"reconciler-system"}


def test_a_variable_listed_twice_fails_without_retries(app, audit):
    app.commit(deployment("web", env=[{"name": "A", "value": "1"}, {"name": "A", "value": "2"}]))

    assert "duplicate entries" in app.sync(expect=2).stdout

    assert [w.code for w in audit.writes() if w.resource == "deployments"] == [500]


def test_a_switch_to_the_recreate_strategy_never_deletes(app, api):
    annotations = {"reconciler.dev/recreate": "true"}
    app.commit(deployment("web", annotations))
    app.sync()
    uid = api.uid("deployments/web")
    app.commit(deployment("web", annotations, strategy={"type": "Recreate"}))

    assert app.sync().changes == {"update Deployment/web"}

    assert api.uid("deployments/web") == uid
    assert api.get("deployments/web")["spec"]["strategy"] == {"type": "Recreate"}

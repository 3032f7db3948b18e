"""Adoption, others' objects, and what people and controllers add to ours."""

import json

import pytest

from tests.support.objects import config_map, deployment, secret, service

STAY = config_map("stay")


def variables(api):
    (container,) = api.get("deployments/web")["spec"]["template"]["spec"]["containers"]
    return container.get("env", [])


@pytest.mark.parametrize("made_by", ["apply", "apply --server-side", "create"])
def test_adoption_from_kubectl(app, api, kubectl, made_by):
    objects = [
        config_map("conf", named="1", leaves="2", unnamed="3"),
        secret("keys", named="1", only_here="2"),
        deployment("web", replicas=3),
        service("web", type="NodePort"),
    ]
    listing = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    kubectl(*made_by.split(), "-n", app.namespace, "-f", "-", input=listing)
    api.patch("configmaps/conf", {"data": {"edited": "4"}})
    uid, ports = api.uid("deployments/web"), api.get("services/web")["spec"]["ports"]
    rest = [secret("keys", named="1"), deployment("web"), service("web", type="NodePort")]
    app.commit(config_map("conf", named="1", leaves="2"), *rest)

    assert app.plan(expect=1).changes == app.sync().changes
    app.plan("--full", expect=0)
    app.commit(config_map("conf", named="1"), *rest)
    app.sync()

    never_applied = {"unnamed"} if made_by == "create" else set()
    assert api.get("configmaps/conf")["data"].keys() == {"named", "edited"} | never_applied
    assert api.get("secrets/keys")["data"].keys() == {"named", "only_here"}
    web = api.get("deployments/web")
    assert (web["metadata"]["uid"], web["spec"]["replicas"]) == (uid, 3)
    assert api.get("services/web")["spec"]["ports"] == ports


def others_object(name, section, mark, value):
    return {**config_map(name, key="theirs"), "metadata": {"name": name, section: {mark: value}}}


def test_objects_of_other_tools_are_refused_by_name_unless_adopted(app, api):
    argo_id = f"shop:/ConfigMap:{app.namespace}/argo"
    for manager, *theirs in (
        ("kustomize-controller", "flux", "labels", "kustomize.toolkit.fluxcd.io/name", "shop"),
        ("argocd-controller", "argo", "annotations", "argocd.argoproj.io/tracking-id", argo_id),
        ("argocd-controller", "argo2", "labels", "app.kubernetes.io/instance", "shop"),
        ("helm", "helm", "annotations", "meta.helm.sh/release-name", "shop"),
    ):
        api.create("configmaps", others_object(*theirs), manager)
    names = ("flux", "argo", "argo2", "helm")
    before = [api.get(f"configmaps/{name}") for name in names]
    app.commit(STAY, *map(config_map, names))

    errors = app.sync(expect=2).app["errors"]

    tools = ("Flux Kustomization", "Argo CD application", "Argo CD application", "Helm release")
    assert all(f"{tool} shop" in error for tool, error in zip(tools, errors, strict=True))
    assert [api.get(f"configmaps/{name}") for name in names] == before
    app.sync("--adopt")
    app.plan("--full", expect=0)
    app.commit(STAY)
    assert app.sync().changes == {f"delete ConfigMap/{name}" for name in names}


def test_an_object_that_another_tool_has_taken_is_not_pruned(app, api):
    app.commit(STAY, config_map("taken"))
    app.sync()
    labels = {"kustomize.toolkit.fluxcd.io/name": "shop"}
    api.patch("configmaps/taken", {"metadata": {"labels": labels}}, "kustomize-controller")
    app.commit(STAY)

    assert app.sync().changes == set()
    assert api.get("configmaps/taken")


def test_a_value_set_by_hand_over_a_reference_is_undone(app, api, kubectl):
    env = [{"name": "A", "valueFrom": {"configMapKeyRef": {"name": "stay", "key": "key"}}}]
    app.commit(STAY, deployment("web", env=env))
    app.sync()
    kubectl("set", "env", "-n", app.namespace, "deployment/web", "A=by-hand", "B=added")

    assert app.plan(expect=1).changes == app.sync().changes == {"update Deployment/web"}

    assert variables(api) == env
    app.plan("--full", expect=0)


def test_what_must_stay_after_a_hand_edit(app, api, kubectl):
    app.commit(secret("keys", named="1"), deployment("web"))
    app.sync()
    kubectl("rollout", "restart", "-n", app.namespace, "deployment/web")
    api.patch("deployments/web", {"spec": {"replicas": 2, "minReadySeconds": 7}})
    api.patch("deployments/web", {"spec": {"revisionHistoryLimit": 1}}, "some-operator")
    api.patch("secrets/keys", {"stringData": {"named": "2", "extra": "3"}})

    ran = app.sync()

    spec = api.get("deployments/web")["spec"]
    assert (spec["replicas"], spec["revisionHistoryLimit"]) == (2, 1)
    assert "minReadySeconds" not in spec
    assert "kubectl.kubernetes.io/restartedAt" in spec["template"]["metadata"]["annotations"]
    assert api.get("secrets/keys")["data"] == {"named": "MQ==", "extra": "Mw=="}
    assert "added by hand, which stay: extra" in ran.app["warnings"][0]
    app.plan("--full", expect=0)


def test_an_ignored_field_may_be_added_by_hand(app, api):
    app.commit(config_map("conf", {"reconciler.dev/ignore": "data.free"}))
    app.sync()
    api.patch("configmaps/conf", {"data": {"free": "1", "other": "2"}})

    app.sync()

    assert api.get("configmaps/conf")["data"] == {"key": "value", "free": "1"}
    app.plan("--full", expect=0)


def test_replicas_go_to_an_autoscaler_without_a_dip(app, api):
    app.commit(deployment("web", replicas=2))
    app.sync()
    app.commit(deployment("web", image="web:2"))
    app.sync()
    assert api.get("deployments/web")["spec"]["replicas"] == 2
    api.patch("deployments/web/scale", {"spec": {"replicas": 3}}, "kube-controller-manager")
    app.commit(deployment("web", image="web:3"))

    app.sync()

    assert api.get("deployments/web")["spec"]["replicas"] == 3


def test_a_recreate_spares_an_object_that_was_taken_over_meanwhile(app, api, proxy):
    def fixed(value):
        return {
            **config_map("conf", {"reconciler.dev/recreate": "true"}, k=value),
            "immutable": True,
        }

    app.commit(fixed("1"))
    app.sync()
    uid = api.uid("configmaps/conf")
    app.commit(fixed("2"))

    def meddle(call):
        if call.writes:
            proxy.rule = lambda call: None
            labels = {"kustomize.toolkit.fluxcd.io/name": "shop"}
            api.patch("configmaps/conf", {"metadata": {"labels": labels}}, "kustomize-controller")

    proxy.rule = meddle
    app.sync("--kubeconfig", proxy.kubeconfig, expect=2)

    assert api.uid("configmaps/conf") == uid

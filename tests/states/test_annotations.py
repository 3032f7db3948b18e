"""`recreate`, `prune`, `ignore` and `append-hash`."""

import pytest

from tests.support.objects import config_map, deployment, manifest, service
from tests.support.states import containers, given, job

RBAC = "rbac.authorization.k8s.io"


def test_an_immutable_change_is_an_error_until_recreate_allows_it(bench):
    def objects(second, marks=None):
        role = {"apiGroup": RBAC, "kind": "ClusterRole", "name": "edit" if second else "view"}
        return (
            job("task", marks, image=f"task:{int(second)}"),
            manifest(f"{RBAC}/v1", "RoleBinding", "access", marks, roleRef=role),
            {**config_map("fixed", marks, key=str(second)), "immutable": True},
            service("web", marks, **({"clusterIP": "None"} if second else {})),
            config_map("mutable", marks, key=str(second)),
        )

    bench.app.commit(*objects(False))
    bench.app.sync(wait=True)
    bench.app.commit(*objects(True))

    errors = bench.app.sync(expect=2).app["errors"]

    assert len(errors) == 4 and all("reconciler.dev/recreate" in error for error in errors)
    for field in ("spec.template", "roleRef", "data", "spec.clusterIP"):
        assert any(field in error for error in errors)

    done = bench.land(*objects(True, given(recreate="true")), wait=True)

    recreated = ("Job/task", "RoleBinding/access", "ConfigMap/fixed", "Service/web")
    assert done.changes == {"update ConfigMap/mutable", *(f"recreate {n}" for n in recreated)}


def test_recreating_a_stateful_set_is_held(bench):
    def database(name):
        return {**deployment("db", given(recreate="true"), serviceName=name), "kind": "StatefulSet"}

    bench.app.commit(database("one"))
    bench.app.sync()
    bench.app.commit(database("two"))

    held = bench.app.sync(expect=3)

    assert [change["held_action"] for change in held.app["changes"]] == ["recreate"]
    assert bench.live("sts/db", "spec", "serviceName") == "one"


def test_prune_false_keeps_an_object_that_leaves_git(bench):
    bench.app.commit(config_map("kept", given(prune="false")), config_map("a"), config_map("b"))
    bench.app.sync()

    assert bench.land(config_map("a")).changes == {"delete ConfigMap/b"}

    assert bench.live("cm/kept", "data")


@pytest.mark.parametrize("strategy", ["apply", "merge", "json", "replace"])
def test_ignored_fields_are_left_to_others(bench, strategy):
    inside = "spec.template.spec.containers"
    ignored = ("spec.replicas", "spec.minReadySeconds", f"{inside}.*.image", f"{inside}[0].env")
    marks = given(strategy=strategy, ignore=",".join(ignored))
    bench.app.commit(deployment("web", marks, replicas=1))
    bench.app.sync()
    bench.by_hand("patch", "deploy/web", "-p", '{"spec":{"replicas":0,"minReadySeconds":7}}')
    bench.by_hand("set", "image", "deploy/web", "main=theirs:1")
    bench.by_hand("set", "env", "deploy/web", "DEBUG=1")
    assert bench.app.sync().changes == set()
    wanted = deployment("web", marks, replicas=3, revisionHistoryLimit=4)
    containers(wanted).append({"name": "new", "image": "new:1"})

    bench.land(wanted)

    live = bench.live("deploy/web")
    main, new = containers(live)
    assert (main["image"], new["image"]) == ("theirs:1", "new:1")
    assert main["env"] == [{"name": "DEBUG", "value": "1"}]
    numbers = ("replicas", "minReadySeconds", "revisionHistoryLimit")
    assert [live["spec"][name] for name in numbers] == [0, 7, 4]


def test_ignore_follows_a_list_item_by_name_and_never_hides_our_mark(bench):
    env = "spec.template.spec.containers[0].env"
    ignored = f'{env}[0].value, {env}["name=EXTRA"], {env}[9], metadata.labels'
    variables = [{"name": "THEIRS", "value": "git"}, {"name": "OURS", "value": "git"}]
    bench.make(deployment("web", env=[{"name": "EXTRA", "value": "live"}, *variables]))
    bench.by_hand("set", "env", "deploy/web", "THEIRS=live", "OURS=live")
    bench.by_hand("label", "deploy/web", "team=theirs")

    bench.land(deployment("web", given(ignore=ignored), env=variables))

    live = bench.live("deploy/web")
    values = {variable["name"]: variable["value"] for variable in containers(live)[0]["env"]}
    assert values == {"EXTRA": "live", "THEIRS": "live", "OURS": "git"}
    assert live["metadata"]["labels"] == {"team": "theirs", "reconciler.dev/app": bench.app.name}


def test_a_hashed_config_map_is_pruned_only_after_the_rollout(bench):
    def objects(text, image="web:1"):
        web = deployment("web", given(append_hash="true"), image=image)
        containers(web)[0]["envFrom"] = [{"configMapRef": {"name": "conf"}}]
        return config_map("conf", given(append_hash="true"), text=text), web

    def in_use():
        return containers(bench.live("deploy/web"))[0]["envFrom"][0]["configMapRef"]["name"]

    bench.app.commit(*objects("one"))
    bench.app.sync(wait=True)
    old = in_use()
    bench.app.commit(*objects("two", image="missing:1"))
    bench.app.sync("--timeout", "0.2", wait=True, expect=2)
    assert old != in_use() and {old, in_use()} <= bench.names("cm")

    done = bench.land(*objects("two"), wait=True)

    assert done.changes == {"update Deployment/web", f"delete ConfigMap/{old}"}

"""Every strategy creates, updates and removes as planned, and then has nothing to do."""

import json

import pytest

from reconciler.model.fields import dig
from tests.support.objects import config_map, deployment, manifest, secret, service
from tests.support.states import containers, given, gizmo

STRATEGIES = ("apply", "strategic-merge", "merge", "json", "patch", "replace")
BY_NULL = ("strategic-merge", "merge", "patch")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_deployment_a_service_and_a_custom_resource(bench, gizmos, strategy):
    marks = given(strategy=strategy)
    # Custom resources refuse a strategic merge, so there it needs a second choice.
    custom = given(strategy="strategic-merge,json") if strategy == "strategic-merge" else marks

    def objects(number, extra=True):
        def optional(name, value):
            return {name: value} if extra else {name: None} if strategy in BY_NULL else {}

        web = deployment("web", marks, image=f"web:{number}", **optional("minReadySeconds", 1))
        containers(web)[0].update(optional("livenessProbe", {"httpGet": {"port": 80}}))
        ports = [{"name": "http", "port": 80, "targetPort": 8000 + number}]
        addresses = optional("externalIPs", ["192.0.2.1"])
        return (
            web,
            service("web", marks, type="NodePort", ports=ports, **addresses),
            gizmo("web", custom, size=number, **optional("extra", {"colour": "red"})),
        )

    def each(action):
        return {f"{action} {kind}/web" for kind in ("Deployment", "Service", "Gizmo")}

    def specs():
        listed = json.loads(bench.by_hand("get", "deploy,svc,gizmo", "-o", "json"))
        return [item["spec"] for item in listed["items"]]

    def assigned(spec):
        return spec["clusterIP"], spec["ports"][0]["nodePort"]

    assert bench.land(*objects(1)).changes == each("create")
    first = assigned(specs()[1])

    updated = bench.land(*objects(2))
    assert {c["kind"]: [f["after"] for f in c["fields"]] for c in updated.app["changes"]} == {
        "Deployment": ["web:2"],
        "Service": [8002],
        "Gizmo": [2],
    }

    assert bench.land(*objects(2, extra=False)).changes == each("update")
    web, front, custom_spec = specs()
    main = dig(web, "template", "spec", "containers", 0)
    assert (main["image"], front["ports"][0]["targetPort"]) == ("web:2", 8002)
    assert not {"minReadySeconds", "livenessProbe", "externalIPs"} & {*web, *main, *front}
    assert custom_spec == {"size": 2}
    assert assigned(front) == first


def test_a_list_moves_on_only_when_the_patch_type_is_refused(bench, gizmos):
    bench.app.commit(gizmo("g", size=1), deployment("web"))
    bench.app.sync()
    bench.app.commit(
        gizmo("g", given(strategy="strategic-merge"), size=2),
        deployment("web", given(strategy="merge,replace"), replicas=-1),
    )
    bench.audit.mark()

    errors = "\n".join(bench.app.sync(expect=2).app["errors"])

    assert "merge or patch" in errors and "greater than or equal to 0" in errors
    assert {
        r.verb for r in bench.audit.requests() if r.resource == "deployments" and r.dry_run
    } == {"patch"}
    bench.app.commit(config_map("a", given(strategy="apply,merge")))
    assert "'apply' cannot be in a list" in bench.app.plan(expect=2).stdout


def test_switching_strategy_leaves_no_field_behind(bench):
    for strategy, keys in (("apply", "a"), ("merge", "ab"), ("json", "bc"), ("replace", "cd")):
        bench.app.commit(config_map("c", given(strategy=strategy), **dict.fromkeys(keys, "x")))
        bench.app.sync()
        assert "".join(bench.live("cm/c", "data")) == keys

    bench.land(config_map("c", e="x"))

    assert bench.live("cm/c", "data") == {"e": "x"}


@pytest.mark.parametrize("strategy", ["strategic-merge", "json"])
def test_a_partial_patch_touches_only_its_part_and_is_never_pruned(bench, strategy):
    theirs = deployment("web", replicas=0)
    containers(theirs).append({"name": "side", "image": "side:1", "args": ["x"]})
    bench.make(theirs, config_map("bare", a="1"))
    bench.by_hand("patch", "cm/bare", "--type=merge", "-p", '{"metadata":{"managedFields":[{}]}}')
    before = bench.live("deploy/web", "spec")
    part = {"template": {"spec": {"containers": [{"name": "side", "image": "side:2"}]}}}
    marks = given(strategy=strategy)

    bench.land(
        manifest("apps/v1", "Deployment", "web", marks, spec=part), config_map("bare", marks, b="2")
    )

    before["template"]["spec"]["containers"][1]["image"] = "side:2"
    assert bench.live("deploy/web", "spec") == before
    assert bench.live("cm/bare", "data") == {"a": "1", "b": "2"}
    assert bench.land(config_map("other")).changes == {"create ConfigMap/other"}


@pytest.mark.parametrize("strategy", ["apply", "patch", "merge", "json", "replace"])
def test_tcp_and_udp_ports_of_one_number_both_remain(bench, strategy):
    def dns(target, whole=True):
        tcp = {"name": "tcp", "port": 53, "targetPort": 53}
        udp = {"name": "udp", "port": 53, "protocol": "UDP", "targetPort": target}
        return service("dns", given(strategy=strategy), ports=[tcp, udp] if whole else [udp])

    bench.app.commit(dns(53))
    bench.app.sync()

    bench.land(dns(5353, whole=strategy != "patch"))

    ports = bench.live("svc/dns", "spec", "ports")
    assert [(p["protocol"], p["targetPort"]) for p in ports] == [("TCP", 53), ("UDP", 5353)]


def test_replace_drops_what_others_added_and_keeps_a_restart(bench):
    marks = given(strategy="replace")
    bench.app.commit(deployment("web", marks), secret("login", marks, user="me"))
    bench.app.sync()
    bench.by_hand("rollout", "restart", "deploy/web")
    bench.by_hand("patch", "deploy/web", "--field-manager=other", "-p", '{"spec":{"paused":true}}')
    bench.by_hand("patch", "secret/login", "-p", '{"stringData":{"extra":"by hand"}}')

    repair = bench.app.sync()

    fields = {f["path"] for change in repair.app["changes"] for f in change["fields"]}
    assert fields == {"spec.paused"}
    assert "which stay: extra" in repair.app["warnings"][0]
    bench.assert_idle()


@pytest.mark.parametrize("strategy", ["apply", "json", "replace"])
def test_a_switch_to_recreate_clears_the_servers_default(bench, strategy):
    marks = given(strategy=strategy, recreate="true")
    bench.app.commit(deployment("web", marks))
    bench.app.sync()

    done = bench.land(deployment("web", marks, strategy={"type": "Recreate"}))

    assert done.changes == {"update Deployment/web"}


def test_a_variable_listed_twice_fails_at_once(bench):
    bench.app.commit(deployment("web", env=[{"name": "A", "value": v} for v in "12"]))

    assert "duplicate entries for key" in bench.app.sync(expect=2).stdout

    assert len([r for r in bench.audit.requests() if r.code == 500]) == 1


def test_a_refused_merge_patch_does_not_print_the_live_secret(bench):
    bench.make(secret("login", password="hunter2-hunter2"))
    wrong = manifest("v1", "Secret", "login", given(strategy="merge"), immutable="yes")
    bench.app.commit(wrong)

    failed = bench.app.sync(expect=2)

    assert "login" in failed.app["errors"][0]
    assert "hunter2" not in failed.output
    assert bench.live("secret/login", "data", "password") not in failed.output

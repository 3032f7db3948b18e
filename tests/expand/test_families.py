"""Child apps on the real API server: their life, their safety settings and their rights."""

import json

from tests.expand import definitions as d
from tests.expand.definitions import child, live
from tests.support import charts
from tests.support.cli import reconciler
from tests.support.daemon import Daemon
from tests.support.objects import config_map, secret
from tests.support.waiting import eventually


def test_without_expand_the_error_suggests_it(family):
    family.commit({"root/a.yaml": [d.application("a", family.url, "a")]})
    output = family.app.plan("--path", "root", expect=2).output
    assert "--expand flux" in output and "--expand argocd" in output


def test_a_child_from_first_sync_to_approved_removal(family, kubectl, tmp_path):
    outer, inner = d.kustomization("outer"), d.kustomization("inner")
    family.commit(
        {
            "root/a.yaml": [outer],
            "outer/a.yaml": [inner, config_map("stays"), config_map("moves")],
            "inner/a.yaml": [config_map("deep")],
        }
    )
    name = child(family.sync(), "inner")["name"]
    uid = live(kubectl, family)["moves"]["metadata"]["uid"]

    config = tmp_path / "config.yaml"
    app = {"repo": family.url, "path": "root", "expand": ["flux"]}
    config.write_text(json.dumps({"apps": {family.app.name: app}}))
    assert "orphaned" not in family.operate("status", name, "-c", config).output

    moved = [config_map("deep"), config_map("moves")]
    family.commit({"outer/a.yaml": [inner, config_map("stays")], "inner/a.yaml": moved})
    assert family.sync().changes == {"update ConfigMap/moves"}
    assert live(kubectl, family)["moves"]["metadata"]["uid"] == uid

    family.commit({"outer/a.yaml": "kind: [broken"})
    ran = family.sync(expect=2)
    assert not ran.changes and name not in ran.stdout

    family.commit({"outer/a.yaml": [config_map("stays")]})
    assert family.sync(expect=3).changes == {"held ConfigMap/deep", "held ConfigMap/moves"}
    family.operate("approve", name, "--yes")
    assert family.sync().changes == {"delete ConfigMap/deep", "delete ConfigMap/moves"}
    assert name not in family.sync().stdout
    assert "there is no app" in family.operate("status", name, expect=2).output


def test_their_safety_settings_carry_over(family, kubectl):
    flux, home = "kustomize.toolkit.fluxcd.io", family.namespace
    root = [
        d.kustomization("keeps", prune=False),
        d.kustomization("asleep", suspend=True),
        d.kustomization("marked"),
        d.application("manual", family.url, home, syncPolicy={}),
        d.application("timid", family.url, home, syncPolicy={"automated": {}}),
    ]
    once = {f"{flux}/ssa": "IfNotPresent"}
    merged = config_map("merged", {f"{flux}/ssa": "Merge"})
    files = {
        f"{name}/a.yaml": [config_map(name)] for name in ("keeps", "asleep", "manual", "timid")
    }
    files |= {f"{name}/b.yaml": [config_map(f"{name}-2")] for name in ("keeps", "timid")}
    files["marked/a.yaml"] = [config_map("once", once), config_map("off"), merged]
    family.commit({"root/a.yaml": root, **files})
    ran = family.sync(expect=3)
    assert "held ConfigMap/manual" in ran.changes
    assert "is suspended" in str(child(ran, "asleep")["notes"])
    before = live(kubectl, family)
    assert not {"asleep", "manual"} & before.keys()

    for name, data in (("timid", {"key": "hand"}), ("merged", {"extra": "hand"})):
        kubectl("patch", "configmap", name, "-n", home, "-p", json.dumps({"data": data}))
    off = config_map("off", {f"{flux}/reconcile": "disabled"}, key="new")
    marked = [config_map("once", once, key="new"), off, merged]
    family.commit({"keeps/b.yaml": None, "timid/b.yaml": None, "marked/a.yaml": marked})
    assert family.sync(expect=3).changes == {"held ConfigMap/manual"}
    after = {name: obj["data"] for name, obj in live(kubectl, family).items()}
    edited = {"timid": {"key": "hand"}, "merged": {"key": "value", "extra": "hand"}}
    assert after == {name: obj["data"] for name, obj in before.items()} | edited

    family.operate("pause", family.app.name)
    family.commit({"keeps/a.yaml": [config_map("keeps", key="new")]})
    assert not family.sync().changes


def test_values_come_from_the_family_before_the_cluster_and_stay_hidden(family, kubectl):
    def from_(kind, name, **more):
        return {"kind": kind, "name": name, **more}

    kubectl.apply(
        secret("live", PASSWORD="s3cr3t-live", PIN="42"),
        config_map("settings", REGION="stale"),
        namespace=family.namespace,
    )
    needs_cluster = {"substituteFrom": [from_("Secret", "live")]}
    both = [
        from_("ConfigMap", "settings"),
        from_("Secret", "live"),
        from_("Secret", "no", optional=True),
    ]
    values = [from_("Secret", "live", valuesKey="PASSWORD", targetPath="login.password")]
    release = d.helm_release("shop", valuesFrom=values, values={"region": "${REGION}"})
    template = "sum: {{ .Values.login.password | b32enc }}\nregion: {{ .Values.region }}"
    family.commit(
        {
            "root/a.yaml": [
                d.kustomization("user", postBuild={"substituteFrom": both}),
                d.kustomization("provider", postBuild=needs_cluster),
            ],
            "provider/a.yaml": [config_map("settings", REGION="north")],
            "user/a.yaml": [config_map("user", a="x-${PASSWORD}", pin="p${PIN}"), release],
            **charts.chart(folder="chart/", a=charts.config_map("charted", template)),
        }
    )
    planned = family.plan("-v", expect=1).output
    family.sync()
    data = {name: obj["data"] for name, obj in live(kubectl, family).items()}
    assert data["user"] == {"a": "x-s3cr3t-live", "pin": "p42"}
    assert data["charted"]["region"] == "north" and "north" in planned
    assert not [text for text in ("s3cr3t", "p42", data["charted"]["sum"]) if text in planned]


def test_a_child_acts_as_its_service_account_and_within_its_project(family, kubectl):
    home = family.namespace
    kubectl("create", "serviceaccount", "tenant", "-n", home)
    destinations = [{"server": "*", "namespace": f"{home}*"}]
    project = d.argo("AppProject", "team", sourceRepos=["*"], destinations=destinations)
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": f"{home}-2"}}
    family.commit(
        {
            "root/a.yaml": [
                d.kustomization("tenant", serviceAccountName="tenant"),
                project,
                d.application("limited", family.url, home, project="team"),
                d.application("defines", family.url, f"{home}-team", project="team"),
            ],
            "tenant/a.yaml": [
                d.kustomization("nested"),
                d.kustomization("other", serviceAccountName="admin"),
            ],
            "defines/a.yaml": [d.application("freed", family.url, "default")],
            "freed/a.yaml": [config_map("freed")],
            "nested/a.yaml": [config_map("nested")],
            "limited/a.yaml": [namespace, d.in_namespace("default", config_map("astray"))],
        }
    )
    ran = family.sync(expect=2)
    assert f"system:serviceaccount:{home}:tenant" in str(child(ran, "nested")["errors"])
    assert f"its parent acts as {home}/tenant" in str(child(ran, "other")["errors"])
    errors = str(child(ran, "limited")["errors"])
    assert "is not allowed by the project team" in errors and "is in a namespace that" in errors
    assert "the project team does not allow" in str(child(ran, "freed")["errors"])
    assert not ran.changes


def test_a_dependant_waits_for_the_health_of_what_its_dependency_defines(family, kubectl):
    ready = {"apiVersion": "v1", "kind": "ConfigMap", "current": "data.a == 'ready'"}
    rules = [{**ready, "failed": "data.a == 'no'"}]

    def commit(value):
        release = d.helm_release("base", values={"a": value}, healthCheckExprs=rules, timeout="1s")
        family.commit({"first/a.yaml": [release]})

    second = d.kustomization("second", dependsOn=[{"name": "first"}])
    files = charts.chart(folder="chart/", a=charts.config_map("base", "a: {{ quote .Values.a }}"))
    root = [d.kustomization("first", wait=True), second]
    family.commit({"root/a.yaml": root, "second/a.yaml": [config_map("second")], **files})
    commit("no")
    ran = family.sync(wait=True, expect=2)
    assert "it depends on base-hr-" in str(child(ran, "second")["errors"])
    commit("ready")
    assert family.sync(wait=True).changes == {"update ConfigMap/base", "create ConfigMap/second"}


def test_each_cluster_of_a_parent_has_its_own_children(family, kubectl, tmp_path):
    places = {name: f"{family.namespace}-{name}" for name in ("east", "west")}
    clusters = {
        name: {"kubeconfig": str(family.app.kubeconfig), "record_namespace": at, "vars": {"at": at}}
        for name, at in places.items()
    }
    app = {"repo": family.url, "path": "root", "expand": ["flux"], "cluster": list(places)}
    config = tmp_path / "config.yaml"
    config.write_text(json.dumps({"clusters": clusters, "apps": {family.app.name: app}}))
    definition = json.dumps(d.kustomization("a", targetNamespace="{{ at }}"))
    family.commit({"root/a.yaml.j2": definition, "a/a.yaml": [config_map("a")]})
    ran = reconciler("sync", "-c", config, "--state-dir", family.app.state_dir)
    for name, at in places.items():
        assert kubectl.json("get", "configmap", "a", "-n", at)["data"] == {"key": "value"}
        assert f"@{name}: applying" in ran.stderr and f"@{name}@" not in ran.stderr


def test_children_follow_a_rollback(family, kubectl):
    good = family.commit({"root/a.yaml": [d.kustomization("a")], "a/a.yaml": [config_map("a")]})
    family.sync("--ref", "main")
    family.commit({"a/a.yaml": [config_map("a", key="bad")]})
    family.sync("--ref", "main")
    family.operate("rollback", family.app.name, good)
    family.sync("--ref", "main")
    assert live(kubectl, family)["a"]["data"] == {"key": "value"}


def test_an_object_whose_finalizer_deletes_an_app_is_not_pruned_unasked(app):
    cascading = config_map("cascading")
    cascading["metadata"]["finalizers"] = ["resources-finalizer.argocd.argoproj.io/background"]
    app.commit(cascading, config_map("stays"))
    app.sync()
    app.commit(config_map("stays"))
    assert app.sync(expect=3).changes == {"held ConfigMap/cascading"}


def test_an_app_of_apps_with_an_application_set(family, kubectl, audit):
    url, home = family.url, family.namespace
    generators = [
        {"git": {"repoURL": url, "revision": "HEAD", "directories": [{"path": "services/*"}]}},
        {"list": {"elements": [{"stage": "test"}, {"stage": "live"}]}},
    ]
    prefixed = {"kustomize": {"namePrefix": "{{.stage}}-"}}
    template = {
        "metadata": {"name": "{{ .path.basename | normalize }}-{{.stage}}"},
        "spec": d.application_spec(url, "{{.path.path}}", home, prefixed),
    }
    matrix = [{"matrix": {"generators": generators}}]
    first = {"argocd.argoproj.io/sync-wave": "-1"}
    ignored = [{"kind": "ConfigMap", "jqPathExpressions": ['.data["key"]']}]
    hook = config_map("", {"argocd.argoproj.io/hook": "PreSync"})
    hook["metadata"] = {"generateName": "before-", "annotations": hook["metadata"]["annotations"]}
    files = {
        "root/a.yaml": [d.application("root", url, home)],
        "root/b.yaml": [
            d.application("base", url, home, annotations=first, ignoreDifferences=ignored),
            d.argo("ApplicationSet", "all", goTemplate=True, generators=matrix, template=template),
        ],
        "base/a.yaml": [config_map("base"), hook],
    }
    for name in ("Cart", "mail"):
        files[f"services/{name}/kustomization.yaml"] = "resources: [a.yaml]"
        files[f"services/{name}/a.yaml"] = [config_map(name.lower())]
    family.commit(files)
    audit.mark()
    assert child(family.sync(), "cart-live-app-")["changes"][0]["name"] == "live-cart"
    written = [w.name for w in audit.writes() if (w.resource, w.namespace) == ("configmaps", home)]
    assert written[0].startswith("before-") and written[1] == "base"
    assert sorted(written[2:]) == ["live-cart", "live-mail", "test-cart", "test-mail"]

    kubectl("patch", "configmap", "base", "-n", home, "-p", '{"data": {"key": "hand"}}')
    family.commit({"services/mail/kustomization.yaml": None, "services/mail/a.yaml": None})
    assert family.sync(expect=3).changes == {"held ConfigMap/live-mail", "held ConfigMap/test-mail"}


def test_a_checkout_stands_for_its_origin_and_a_flux_system_for_itself(family):
    bootstrap = {"kind": "GitRepository", "name": "flux-system"}
    itself = d.kustomization("flux-system", "./root", sourceRef=bootstrap, namePrefix="")
    itself["spec"]["postBuild"] = {"substitute": {"WHERE": "apps"}}
    apps = d.kustomization(
        "apps", "./${WHERE}", sourceRef=bootstrap, targetNamespace=family.namespace
    )
    controller = config_map("controller")
    controller["metadata"]["labels"] = {"app.kubernetes.io/part-of": "flux"}
    root = [d.git_repository(d.URL, "flux-system"), itself, apps, controller]
    root = [d.in_namespace("flux-system", obj) for obj in root]
    family.commit({"root/source.yaml": root, "apps/a.yaml": [config_map("old")]})
    family.repo.git("remote", "add", "origin", d.URL)
    (family.repo.path / "apps/a.yaml").write_text(json.dumps(config_map("proposed")))
    arguments = family.app.arguments("plan", *family.flags, "-o", "json")
    ran = reconciler("plan", family.repo.path, *arguments[2:], expect=1)
    assert ran.changes == {"create ConfigMap/proposed"} and len(ran.json["apps"]) == 3


def test_replicas_follow_a_family_as_it_changes(family, kubectl, tmp_path):
    def values():
        return {name: obj["data"]["key"] for name, obj in live(kubectl, family).items()}

    def with_value(name, value):
        return d.kustomization(name, postBuild={"substitute": {"V": value}})

    files = {f"{name}/a.yaml": [config_map(name, key="${V}")] for name in ("one", "two")}
    family.commit({"root/a.yaml": [with_value("one", "a")], **files})
    flags = (*family.flags, "--interval", "300ms", "--record-namespace", family.namespace)
    arguments = family.app.arguments("run", *flags)
    with Daemon(arguments, tmp_path / "1.log") as one, Daemon(arguments, tmp_path / "2.log") as two:
        eventually(lambda: values() == {"one": "a"})
        family.commit({"root/a.yaml": [with_value("one", "b"), with_value("two", "b")]})
        eventually(lambda: values() == {"one": "b", "two": "b"})

        commit = family.commit({"root/a.yaml": "kind: [broken"})
        owner = eventually(lambda: [r for r in (one, two) if r.events(revision=commit[:8])])[0]
        kubectl("delete", "configmap", "two", "-n", family.namespace)
        eventually(lambda: values() == {"one": "b", "two": "b"})

        family.commit({"root/a.yaml": [with_value("one", "c")]})
        eventually(lambda: values() == {"one": "c", "two": "b"})
        owner.wait_for("pass finished", outcome="held")
        owner.process.terminate()
        owner.process.wait(30)
        family.commit({"root/a.yaml": [with_value("one", "d")]})
        eventually(lambda: values() == {"one": "d", "two": "b"})


def test_disable_wait_holds_for_its_own_action(family):
    never = [{"apiVersion": "v1", "kind": "ConfigMap", "current": "false", "failed": "true"}]

    def commit(value):
        common = {"values": {"a": value}, "healthCheckExprs": never, "timeout": "1s"}
        root = [d.helm_release(on, **common, **{on: {"disableWait": True}}) for on in actions]
        family.commit({"root/a.yaml": root})

    def failing():
        ran = family.sync(wait=True, expect=2)
        return [on for on in actions if child(ran, on)["errors"]]

    actions = ("install", "upgrade")
    data = "a: {{ quote .Values.a }}\nb: {{ randAlpha 9 }}"
    template = charts.config_map("NAME", data).replace("NAME", "{{ .Release.Name }}")
    family.commit(charts.chart(folder="chart/", a=template))
    commit("first")
    assert failing() == failing() == ["upgrade"]
    commit("second")
    assert failing() == ["install"]


def test_drift_is_repaired_from_the_last_good_definition(family, kubectl, tmp_path):
    def commit(**spec):
        good = {"postBuild": {"substitute": {"V": "good"}}}
        return family.commit({"root/a.yaml": [d.kustomization("outer", **good | spec)]})

    def values():
        return {name: obj["data"]["key"] for name, obj in live(kubectl, family).items()}

    def repairs(daemon, cause):
        eventually(lambda: cause in daemon.text)
        kubectl("delete", "configmap", "outer", "inner", "-n", family.namespace)
        eventually(lambda: values() == {"outer": "good", "inner": "value"})

    outer = [config_map("outer", key="${V}"), d.kustomization("inner")]
    family.commit({"outer/a.yaml": outer, "inner/a.yaml": [config_map("inner")]})
    commit()
    name = child(family.sync(), "outer")["name"]
    commit(path="./nowhere")
    family.sync(expect=2)
    arguments = family.app.arguments("run", *family.flags, "--interval", "500ms")
    with Daemon(arguments, tmp_path / "log") as daemon:
        repairs(daemon, "nowhere is no folder")
        commit(prnue=True)
        repairs(daemon, "spec.prnue")
        assert "failed" in family.operate("status", name, expect=None).stdout
        commit(postBuild={"substitute": {"V": "better"}})
        eventually(lambda: values()["outer"] == "better")
        commit()
        eventually(lambda: values()["outer"] == "good")
        invalid = json.dumps([{"op": "add", "path": "/data/a b", "value": "c"}])
        commit(patches=[{"patch": invalid, "target": {"kind": "ConfigMap"}}])
        repairs(daemon, "a valid config key")

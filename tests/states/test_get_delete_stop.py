"""`get`, `delete` and `stop`."""

import os
import pty
import subprocess

import pytest
import yaml

from tests.support.cli import COMMAND, documents, reconciler
from tests.support.objects import config_map, deployment, manifest, secret, service
from tests.support.states import given, job


def names(ran):
    return {item["metadata"]["name"] for item in ran.json["items"]}


def labelled(obj, **labels):
    return {**obj, "metadata": {**obj["metadata"], "labels": labels}}


def test_get_finds_by_name_label_field_and_namespace(bench):
    mark = bench.app.namespace
    bench.make(labelled(config_map("a"), mark=mark), config_map("b"), service("web"))

    def get(*args):
        return names(bench.command("get", *args, "-o", "json"))

    assert get("cm", "a", "b", "nope") == get("configmap/a", "ConfigMap/b") == {"a", "b"}
    assert get("cm", "-l", f"mark={mark}") == get("cm", "-A", "-l", f"mark={mark}") == {"a"}
    assert get("cm,svc", "--field-selector", "metadata.name=web") == {"web"}
    assert get("ns", mark) == {mark}
    table = bench.command("get", "svc").stdout.splitlines()
    assert table[1].split()[:5] == [mark, "Service", "web", "-", "healthy"]
    listing = yaml.safe_load(bench.command("get", "cm/a", "-o", "yaml").stdout)
    assert listing["items"][0]["data"] == {"key": "value"}
    for nothing in (("cm", "nope"), ("cm", ".."), ("cm", "-l", "mark=other"), ("jobs",)):
        assert bench.command("get", *nothing, "-o", "json", expect=1).json["items"] == []
    assert "Did you mean 'configmaps'" in bench.command("get", "confgmaps", expect=2).stderr


def test_files_may_be_repeated_listed_nested_or_piped(bench, tmp_path):
    bench.make(*map(config_map, "abc"))
    folder = tmp_path / "files"
    (folder / "sub").mkdir(parents=True)
    a, b, c = folder / "a.yaml", folder / "b.yaml", folder / "sub" / "c.yaml"
    for file in (a, b, c):
        file.write_text(documents(config_map(file.stem)))

    def get(*args, **more):
        return names(bench.command("get", *args, "-o", "json", **more))

    assert get("-f", a, "-f", c) == get("-f", f"{a},{c}") == {"a", "c"}
    assert get("-f", folder) == {"a", "b"}
    assert get("-f", folder, "-R") == {"a", "b", "c"}
    assert get("-f", "-", input=b.read_text()) == {"b"}
    assert "does not exist" in bench.command("delete", "-f", folder / "no.yaml", expect=2).stderr

    b.write_text(documents(config_map("b", given(state="exists"))))
    bench.command("delete", "-f", folder)
    assert bench.names("cm") - {"kube-root-ca.crt"} == {"b", "c"}


@pytest.mark.parametrize(
    "args",
    [
        (),
        ("cm",),
        ("cm", "-A"),
        ("cm", ""),
        ("cm/",),
        ("cm", "-l", ""),
        ("cm", "-l", " , "),
        ("cm", "--all", "-l", ""),
        ("cm", "--field-selector", ","),
        ("cm", "--all", "-n", ""),
        ("cm", "a", "--all"),
        ("cm", "svc/a"),
        ("-f", ""),
        ("-f", "a.yaml,"),
    ],
)
def test_what_is_empty_or_unclear_never_means_everything(args):
    assert "Usage:" in reconciler("delete", *args, "--yes", expect=2).stderr


def test_get_hides_secrets_also_where_only_the_record_knows_of_them(bench):
    web = deployment("web", env=[{"name": "TOKEN", "value": "${TOKEN}"}])
    drawn = {"name": "TOKEN", "generate": "expression", "from": "[a-z]{20}"}
    template = manifest("template.openshift.io/v1", "Template", "t", objects=[web])
    bench.app.commit({**template, "parameters": [drawn]})
    bench.app.sync(wait=True)
    bench.make(secret("login", password="hunter2-hunter2"))
    container = ("spec", "template", "spec", "containers", 0)
    token = bench.live("deploy/web", *container, "env", 0, "value")

    shown = bench.command("get", "deploy,rs,po,secret", "-o", "json")

    assert len(shown.json["items"]) == 4
    assert shown.json["items"][-1]["data"] == {"password": "(hidden)"}
    assert "images.example.test/web:1" in shown.stdout
    for value in (token, "hunter2", bench.live("secret/login", "data", "password")):
        assert value not in shown.output

    reader = bench.kubeconfig_allowing(("deployments replicasets pods", "get list"))
    blind = bench.command("get", "deploy", "-o", "json", kubeconfig=reader)
    assert token not in blind.output
    assert "cannot be read" in blind.stderr


def test_get_waits_for_existence_health_and_conditions(bench):
    bench.make(deployment("web"), deployment("bad", image="missing:1"))

    ready = bench.command("get", "deploy/web", "--wait", "-o", "json")

    assert ready.json["items"][0]["status"]["availableReplicas"] == 1
    bench.command("get", "deploy/bad", "--wait-for", "type=Available,status=False")
    failed = bench.command("get", "deploy/bad", "--wait", "--timeout", "0.3", expect=2)
    assert "gave up waiting" in failed.stderr
    bench.command("get", "deploy/nope", "--wait", "--timeout", "0.3", expect=1)


def test_a_sweep_needs_yes_and_a_dry_run_changes_nothing(bench):
    bench.make(labelled(service("a"), old="yes"), service("b"), service("c"))
    bench.audit.mark()

    for sweep in (("-l", "old=yes"), ("--all",), ("--field-selector", "metadata.name=a")):
        refusal = bench.command("delete", "svc", *sweep, expect=2).stderr
        assert f"Service {bench.app.namespace}/a" in refusal and "--yes" in refusal
    rehearsed = bench.command("delete", "svc", "--all", "--dry-run", "-o", "json").json
    assert [change["name"] for change in rehearsed["changes"]] == ["a", "b", "c"]
    assert bench.audit.writes() == []

    bench.command("delete", "svc", "-l", "old=yes", "--yes")
    assert bench.command("delete", "svc/b").stdout == f"deleted Service {bench.app.namespace}/b\n"
    assert "does not exist" in bench.command("delete", "svc/b").stderr
    assert bench.names("svc") == {"c"}


def test_a_terminal_is_asked_and_only_what_it_was_shown_is_deleted(bench):
    def delete(answer, meanwhile=lambda: None):
        ours, theirs = pty.openpty()
        where = ("-n", bench.app.namespace, "--kubeconfig", bench.app.kubeconfig)
        command = [*COMMAND, "delete", "svc", "a", "b", *where]
        with subprocess.Popen(command, stdin=theirs, stderr=subprocess.PIPE, text=True) as process:
            assert process.stderr.readline().strip() == f"Service {bench.app.namespace}/a"
            meanwhile()
            os.write(ours, answer)
            assert "Delete 2 objects?" in process.stderr.read()
        for descriptor in (ours, theirs):
            os.close(descriptor)
        return process.returncode

    def replace_b():
        bench.by_hand("delete", "svc/b")
        bench.make(service("b"))

    bench.make(service("a"), service("b"))
    assert delete(b"\n") == 2
    assert bench.names("svc") == {"a", "b"}
    assert delete(b"y\n", replace_b) == 0
    assert bench.names("svc") == {"b"}


def test_delete_points_out_data_and_apps_and_waits(bench):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    stuck = config_map("stuck")
    stuck["metadata"]["finalizers"] = ["example.test/hold"]
    bench.make(manifest("v1", "PersistentVolumeClaim", "data", spec=claim), stuck)
    bench.app.commit(config_map("ours"))
    bench.app.sync("--record-namespace", bench.app.namespace)

    warned = bench.command("delete", "pvc/data", "cm/ours", "--wait").stderr

    assert "destroys its data" in warned and "would put it back" in warned
    assert bench.live("pvc/data") is None
    slow = bench.command("delete", "cm/stuck", "--wait", "--timeout", "0.3", expect=2)
    assert "example.test/hold" in slow.stderr
    bench.command("delete", "secrets", "--all", "--yes")
    assert bench.names("secrets") == {f"reconciler.{bench.app.name}"}


def test_stop_scales_down_and_suspends_until_an_app_puts_it_back(bench, tmp_path):
    bench.app.commit(deployment("web"), service("web"))
    bench.app.sync()
    bench.by_hand("scale", "deploy/web", "--replicas=2")
    task = job("task")
    task["spec"]["template"]["metadata"] = {
        "annotations": {"sandbox.reconciler.dev/simulate": "running"}
    }
    bench.make(task)

    assert "would stop" in bench.command("stop", "deploy/web", "--dry-run").stdout
    assert bench.live("deploy/web", "spec", "replicas") == 2
    stopped = bench.command("stop", "-f", bench.app.repo.path, "--wait")
    bench.command("stop", "jobs", "--all", "--yes")

    assert f"app {bench.app.name} would put it back" in stopped.stderr
    assert not bench.live("deploy/web", "status", "replicas")
    assert bench.live("job/task", "spec", "suspend") is True
    assert bench.command("stop", "deploy/web").stdout == "1 already stopped\n"
    assert "cannot be stopped" in bench.command("stop", "svc/web", expect=2).stderr
    bench.command("stop", "deploy/nope", expect=1)
    assert bench.app.sync().changes == {"update Deployment/web"}
    assert bench.live("deploy/web", "spec", "replicas") == 2
    bench.assert_idle()

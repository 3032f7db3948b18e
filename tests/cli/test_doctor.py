"""`doctor` against the real server's access reviews."""

import json
import re
import shlex
import shutil

import pytest

from tests.expand import definitions as d
from tests.support import charts
from tests.support.cli import reconciler
from tests.support.objects import config_map, deployment, manifest
from tests.support.waiting import eventually


@pytest.fixture
def newcomer(kubectl, namespace, tmp_path):
    """The kubeconfig of a user with no rights."""
    config = kubectl.json("config", "view", "--raw", "--flatten")
    config["users"][0]["user"]["as"] = f"user-{namespace}"
    (tmp_path / "newcomer").write_text(json.dumps(config))
    return tmp_path / "newcomer"


def configured(app, kubeconfig, top=None, **settings):
    config = {
        "record_namespace": app.namespace,
        "state_dir": str(app.state_dir),
        "clusters": {"default": {"kubeconfig": str(kubeconfig)}},
        "apps": {"shop": {"repo": app.repo.url, "namespace": app.namespace, **settings}},
    }
    file = app.state_dir.with_name("config.yaml")
    file.write_text(json.dumps(config | (top or {})))
    return file


def follow_advice(kubectl, ran):
    commands = re.findall(r"kubectl (create [^&\n]+)", ran.stdout)
    assert commands, ran.output
    for command in commands:
        kubectl(*shlex.split(command))


def failed(ran):
    return re.findall(r"(?m)^FAIL +(.*)", ran.stdout)


def test_all_is_well_and_nothing_is_written(app, audit):
    commit = app.commit(deployment("web"))
    audit.mark()
    ran = reconciler(*app.arguments("doctor"), expect=0)
    assert commit[:8] in ran.stdout and "1 object\n" in ran.stdout
    assert {r.resource for r in audit.writes()} == {
        "selfsubjectreviews",
        "selfsubjectaccessreviews",
    }
    assert not app.state_dir.exists()


def test_its_advice_is_enough_for_a_sync(app, kubectl, newcomer):
    selection = {"state": "absent", "resource": "svc", "selector": "old=yes"}
    app.commit(
        deployment("web"),
        config_map("a"),
        manifest("reconciler.dev/v1", "Selection", "old", spec=selection),
    )
    config = configured(app, newcomer)
    ran = reconciler("doctor", "-c", config, expect=2)
    assert failed(ran) == ["records in default", "shop in default: rights"]
    assert (
        "may not create, delete, get, list, patch, watch configmaps, deployments.apps" in ran.stdout
    )
    assert "may not delete, get, list, watch services" in ran.stdout
    assert "may not create events" in ran.stdout
    follow_advice(kubectl, ran)
    eventually(lambda: reconciler("doctor", "-c", config).code == 0)
    reconciler("sync", "-c", config, expect=0)
    app.commit(deployment("web"))
    assert "delete ConfigMap/a" in reconciler("sync", "-c", config, "-o", "json", expect=0).changes


def test_an_app_is_judged_as_its_service_account(app, kubectl, newcomer):
    app.commit(config_map("a"))
    top = {"inventory": {"path": "inventory.yaml"}}
    ran = reconciler(
        "doctor", "-c", configured(app, newcomer, top, service_account="bot"), expect=2
    )
    assert "may not impersonate serviceaccounts bot" in ran.stdout
    assert re.search(r"warn +inventory.*\n.*may not list, watch pods, services", ran.stdout)
    config = configured(app, app.kubeconfig, service_account="bot")
    ran = reconciler("doctor", "-c", config, expect=2)
    assert failed(ran) == ["shop in default: rights"]
    assert f"system:serviceaccount:{app.namespace}:bot may not" in ran.stdout


def test_each_fault_is_reported_beside_the_others(app, tmp_path):
    app.repo.commit(charts.chart(a=charts.config_map("a")))
    (tmp_path / "bin").mkdir()
    for program in ("git", "env"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    (tmp_path / "file").touch()
    top = {
        "inventory": {"path": "file/inventory.yaml"},
        "webhook": {"secret_file": "absent"},
        "page": {"token_file": "absent"},
        "apps": {
            "chart": {"repo": app.repo.url},
            "typo": {"repo": app.repo.url, "ref": "mian", "git": {"gpg_keys_file": "keys"}},
        },
    }
    config = configured(app, tmp_path / "no-kubeconfig", top)
    ran = reconciler("doctor", "-c", config, env={"PATH": tmp_path / "bin"}, expect=2)
    assert failed(ran) == [
        "programs",
        "files",
        "cluster default",
        "chart in default: render",
        "typo: source",
    ]
    for words in ("gpg is needed", "inventory.path", "secret_file", "helm is needed", "'main'?"):
        assert words in ran.stdout
    assert "page.token_file: cannot read" in ran.stdout


def test_refused_credentials_and_unknown_kinds(app, sandbox):
    app.commit(manifest("apps/v1", "Deploymnet", "a"))
    assert "'Deployment'?" in reconciler(*app.arguments("doctor"), expect=2).stdout
    cluster = {"host": sandbox.url, "ssl_ca_cert": str(sandbox.ca_file), "api_key": "hunter2"}
    ran = reconciler("doctor", "-c", configured(app, "", {"clusters": {"c": cluster}}), expect=2)
    assert failed(ran) == ["cluster c"]
    assert "credentials" in ran.stdout and "hunter2" not in ran.output


def test_child_apps_are_examined_too(app, audit, render_tools, tmp_path):
    family, url, home = d.Family(app), app.repo.url, app.namespace
    root = [
        d.application("fine", url, home, "plain"),
        d.application("typo", url, home, "plain", source={"targetRevision": "mian"}),
        d.kustomization("tenant", "plain", serviceAccountName="bot"),
        d.kustomization("asleep", "nowhere", suspend=True),
        d.helm_release("chart"),
    ]
    chart = charts.chart(folder="chart/", a=charts.config_map("b"))
    family.commit({"root/a.yaml": root, "plain/a.yaml": [config_map("a")], **chart})

    def examined(kubeconfig, **options):
        config = configured(app, kubeconfig, path="root", expand=["flux", "argocd"])
        ran = reconciler("doctor", "-c", config, expect=2, **options)
        return ran.stdout, {re.sub("-[^:]*", "", subject) for subject in failed(ran)}

    audit.mark()
    text, failures = examined(app.kubeconfig)
    assert failures == {"typo: source", "tenant: rights"}
    assert f"system:serviceaccount:{home}:bot may not" in text and "is suspended" in text
    assert all(write.resource.startswith("selfsubject") for write in audit.writes())

    (tmp_path / "bin").mkdir()
    for program in ("git", "env", "kustomize"):
        (tmp_path / "bin" / program).symlink_to(shutil.which(program))
    text, failures = examined(tmp_path / "no-kubeconfig", env={"PATH": tmp_path / "bin"})
    assert failures == {"cluster default", "typo: source", "chart: render"}
    assert "helm is needed" in text


def test_a_bad_config(tmp_path):
    (tmp_path / "c.yaml").write_text("intervall: 5s\n")
    ran = reconciler("doctor", "-c", tmp_path / "c.yaml", expect=2)
    assert failed(ran) == ["config"]
    assert "c.yaml:1" in ran.stdout and "'interval'?" in ran.stdout

"""The manifests for the cluster, on the real server. Its node runs no containers."""

import pytest

from reconciler.sandbox.credentials import write_kubeconfig
from tests.support.cli import reconciler
from tests.support.objects import config_map
from tests.support.paths import ROOT
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def home(kubectl):
    """Deployed under other names, since the tests that share this server use reconciler-system."""
    name = kubectl.new_namespace()
    text = kubectl("kustomize", ROOT / "deploy")
    text = text.replace("reconciler-system", name).replace("reconciler-apps", name)
    done = kubectl.run("apply", "--validate=strict", "-f", "-", input=text)
    assert done.returncode == 0 and "violate" not in done.stderr, done.stderr
    yield name
    kubectl("delete", "deployment/reconciler", "-n", name)


def test_two_pods_pass_the_restricted_level(kubectl, home):
    kubectl("rollout", "status", "deployment/reconciler", "-n", home, "--timeout=60s")
    assert len(kubectl.json("get", "pods", "-n", home)["items"]) == 2
    refused = kubectl.run("run", "plain", "--image=plain", "-n", home)
    assert 'violates PodSecurity "restricted' in refused.stderr


def test_the_config_and_the_accounts_rights(kubectl, sandbox, home, app, tmp_path):
    token = kubectl("create", "token", "reconciler", "-n", home).strip()
    app.kubeconfig = tmp_path / "kubeconfig"
    write_kubeconfig(app.kubeconfig, sandbox.url, sandbox.ca_file, token)
    text = kubectl.json("get", "configmap/reconciler", "-n", home)["data"]["config.yaml"]
    (tmp_path / "config.yaml").write_text(text)
    app.commit(config_map("a"))
    arguments = app.arguments("doctor", "-c", tmp_path / "config.yaml", "--record-namespace", home)
    reconciler(*arguments, expect=0)

    kubectl("delete", "clusterrolebinding", home)
    ran = eventually(lambda: (ran := reconciler(*arguments)).code == 2 and ran)
    assert "ok    records" in ran.stdout and "may not create" in ran.stdout

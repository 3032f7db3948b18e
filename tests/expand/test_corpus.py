"""Flux's example repo and Argo CD's own sync tests, with no edit to their files."""

import shutil

import pytest

from tests.expand.definitions import application, by_name, child, crd, flux_build
from tests.support import charts
from tests.support.cli import reconciler
from tests.support.cluster import Kubectl
from tests.support.paths import CORPUS, needs_corpus

pytestmark = needs_corpus
FLUX = CORPUS / "flux"


@pytest.fixture
def stand_ins(render_tools):
    """The flags that lead the example's three charts to a server on loopback."""
    folder = CORPUS / "helm" / "podinfo"
    podinfo = {str(f.relative_to(folder)): f.read_text() for f in folder.rglob("*") if f.is_file()}
    issuers = crd("cert-manager.io", "ClusterIssuer", "clusterissuers", "Cluster")
    guarded = f"{{{{ if .Values.crds.enabled }}}}\n{issuers}\n{{{{ end }}}}"
    gateway = charts.chart("gateway-helm", version="1.8.1", settings=charts.config_map("envoy"))
    for kind, plural, scope in (
        ("GatewayClass", "gatewayclasses", "Cluster"),
        ("Gateway", "gateways", "Namespaced"),
        ("HTTPRoute", "httproutes", "Namespaced"),
    ):
        gateway[f"crds/{plural}.yaml"] = crd("gateway.networking.k8s.io", kind, plural, scope)
    stood_in = {
        "https://stefanprodan.github.io/podinfo": ("podinfo", "6.14.1", podinfo),
        "oci://docker.io/envoyproxy/gateway-helm": ("gateway-helm", "1.8.1", gateway),
        "oci://quay.io/jetstack/charts/cert-manager": (
            "cert-manager",
            "1.19.0",
            charts.chart("cert-manager", version="1.19.0", crds=guarded),
        ),
    }
    pages = {
        f"/{name}{path}": page
        for name, version, files in stood_in.values()
        for path, page in charts.chart_pages(name, {version: charts.packed(files)}).items()
    }
    with charts.serving(pages) as (host, _):
        yield [f"--override-source={url}=http://{host}/{c[0]}/repo" for url, c in stood_in.items()]


def test_the_flux_example_is_planned_on_an_empty_cluster_and_synced(
    stand_ins, own_sandbox, tmp_path
):
    args = [FLUX, "--path", "clusters/production", "--expand", "flux", *stand_ins, "-o", "json"]
    args += ["--kubeconfig", own_sandbox.kubeconfig, "--state-dir", tmp_path / "state"]
    planned = reconciler("plan", *args, expect=1)
    assert len(planned.json["apps"]) == 7
    assert {
        "create ClusterIssuer/letsencrypt",
        "create Gateway/envoy",
        "create Deployment/podinfo-redis",
        "create HTTPRoute/podinfo",
    } <= planned.changes
    assert reconciler("sync", *args, expect=0).changes == planned.changes
    kubectl = Kubectl(own_sandbox)
    issuer = kubectl.json("get", "clusterissuer", "letsencrypt")
    assert issuer["spec"]["acme"]["server"].startswith("https://acme-v02.")
    route = kubectl.json("get", "httproute", "podinfo", "-n", "podinfo")
    assert route["spec"]["hostnames"] == ["podinfo.production"]
    assert not reconciler("plan", *args, expect=0).changes


@pytest.mark.parametrize("cluster", ["staging", "production"])
def test_the_flux_example_gives_the_objects_of_flux_build(cluster, stand_ins, tmp_path):
    copy = shutil.copytree(FLUX, tmp_path / "flux", copy_function=shutil.copyfile)
    for folder in (copy, *filter(lambda path: path.is_dir(), copy.rglob("*"))):
        folder.chmod(0o755)  # flux writes into the folder that it builds.
    args = ["--path", f"clusters/{cluster}", "--expand", "flux", *stand_ins]
    ran = reconciler(
        "render", FLUX, *args, "--state-dir", tmp_path / "state", "-o", "json", expect=0
    )
    ours = by_name(ran.json["items"])
    theirs = [
        obj
        for name, path, file in (
            ("infra-controllers", "infrastructure/controllers", "infrastructure.yaml"),
            ("infra-configs", "infrastructure/configs", "infrastructure.yaml"),
            ("apps", f"apps/{cluster}", "apps.yaml"),
        )
        for obj in flux_build(name, copy / path, copy / "clusters" / cluster / file)
        if "fluxcd.io" not in obj["apiVersion"]
    ]
    assert len(theirs) == 6
    assert {name: ours.get(name) for name in by_name(theirs)} == by_name(theirs)
    assert ours["HTTPRoute/podinfo"]["spec"]["hostnames"] == [f"podinfo.{cluster}"]


def test_argo_cds_sync_tests_run_as_applications(family, kubectl, audit):
    folders = sorted(path.name for path in (CORPUS / "argo" / "sync").iterdir())
    spaces = {name: f"{family.namespace}-{name}" for name in folders}
    url = "https://git.example.test/argo-cd.git"
    family.commit({"root/apps.yaml": [application(n, url, spaces[n]) for n in folders]})
    override = f"--override-source={url}={CORPUS / 'argo' / 'sync'}"
    audit.mark()
    ran = family.sync(override, wait=True)

    def order(folder):
        writes = [w for w in audit.writes() if w.namespace == spaces[folder] and w.code < 300]
        return [f"{w.verb} {w.name}" for w in writes if w.resource != "namespaces"]

    assert order("sync-waves") == ["patch cm-1", "patch cm-2"]
    assert order("hook") == ["patch pod", "patch hook"]
    assert order("hook-and-deployment") == ["patch my-deployment", "patch my-hook"]
    assert order("multi-namespace-hook") == [
        "patch nginx-deployment",
        "patch my-hook",
        "delete my-hook",
    ]
    assert order("syncwaves-prune-order")[2:] == [
        "patch modify-pods-rolebinding",
        "patch pod-with-finalizers",
    ]
    assert order("pre-delete-hook") == ["patch guestbook-ui"]
    assert order("post-delete-hook") == []
    assert "PostDelete hook" in str(child(ran, "post-delete-hook")["warnings"])
    assert not family.plan(override, expect=0).changes


def test_a_folder_of_argo_cd_annotations_needs_no_application(app):
    folder = CORPUS / "argo" / "sync" / "pre-delete-hook"
    where = ("-n", app.namespace, "--kubeconfig", app.kubeconfig, "--state-dir", app.state_dir)
    ran = reconciler("sync", folder, "--expand", "argocd", *where, "-o", "json", expect=0)
    assert ran.changes == {"create ConfigMap/guestbook-ui"}


def test_argo_cds_reference_application_is_refused_by_the_field(tmp_path):
    folder = CORPUS / "argo" / "applications" / "application.yaml"
    ran = reconciler("render", folder, "--expand", "argocd", "--state-dir", tmp_path, expect=2)
    assert "Application argocd/guestbook: spec.source.helm.version must be v3" in ran.stderr

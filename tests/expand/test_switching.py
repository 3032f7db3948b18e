"""The guides' own commands, run against what Helm really leaves, and Flux and Argo CD would."""

import json
import os
import re
import shlex
import subprocess
import textwrap

import pytest

from tests.expand import definitions as d
from tests.expand.definitions import crd
from tests.support import charts
from tests.support.cli import documents, reconciler
from tests.support.cluster import Audit, Kubectl
from tests.support.daemon import Daemon
from tests.support.objects import deployment
from tests.support.paths import ROOT
from tests.support.repo import Repo

_HOOK = "'helm.sh/hook': 'pre-install,pre-upgrade'"
CHART = charts.chart(
    folder="chart/",
    secret=charts.secret("login", "password: {{ randAlphaNum 20 | quote }}"),
    hook=charts.config_map("hook", annotations=_HOOK),
    web=json.dumps(deployment("charted", env=[{"name": "SEED", "value": "{{ randAlpha 9 }}"}])),
)


class Guide:
    def __init__(self, page, sandbox, folder, peer, home):
        text = (ROOT / "docs" / page).read_text()
        blocks = map(textwrap.dedent, re.findall(r"```sh\n(.*?) *```", text, re.DOTALL))
        self.watch, self.take_over, self.remove, self.way_back = blocks
        self.sandbox, self.kubectl, self.folder, self.home = sandbox, Kubectl(sandbox), folder, home
        self.repo = Repo(folder / "repo")
        self.kubectl("create", "namespace", home)
        self.kubectl.apply(deployment("controller", replicas=0), namespace=home)
        app = {"repo": self.repo.url, "path": "root", "expand": [peer], "namespace": home}
        (folder / "config.yaml").write_text(json.dumps({"apps": {"fleet": app}}))
        path = f"{sandbox.bin}{os.pathsep}{os.environ['PATH']}"
        self.env = {"KUBECONFIG": str(sandbox.kubeconfig), "PATH": path, "HOME": str(folder)}
        self.env["RECONCILER_STATE_DIR"] = str(folder / "state")

    def run(self, block):
        for step in filter(str.strip, re.split(r"(?m)^(reconciler .*)$", block)):
            if step.startswith("reconciler "):
                where = ("--kubeconfig", self.sandbox.kubeconfig)
                reconciler(*shlex.split(step)[1:], *where, env=self.env, cwd=self.folder, expect=0)
            else:
                done = subprocess.run(
                    ["sh", "-ec", step], env=self.env, capture_output=True, text=True, timeout=150
                )
                assert done.returncode == 0, done.stderr

    def install(self, group, kind, plural, obj=None, finalizer=None):
        self.kubectl.apply(json.loads(crd(group, kind, plural, "Namespaced")))
        if obj:
            self.kubectl("wait", "crd", f"{plural}.{group}", "--for=condition=Established")
            metadata = {**obj["metadata"], "finalizers": [finalizer]}
            live = {**obj, "apiVersion": f"{group}/v1", "metadata": metadata}
            self.kubectl.apply(live, namespace=self.home)

    def essentials(self, namespace):
        found = self.kubectl.json("get", "deployment,secret,configmap", "-n", namespace)["items"]
        return {
            name: (obj["metadata"]["uid"], obj.get("spec"), obj.get("data"))
            for name, obj in d.by_name(found).items()
        }

    def follow(self, namespace, apps, their_marks):
        before, audit = self.essentials(namespace), Audit(self.sandbox)
        where = ("--kubeconfig", self.sandbox.kubeconfig, "--state-dir", self.folder / "state")
        refused = reconciler("sync", "-c", self.folder / "config.yaml", *where, expect=2)
        assert "is managed by" in refused.output
        audit.mark()
        arguments = [*shlex.split(self.watch)[1:], *where]
        with Daemon(arguments, self.folder / "log", cwd=self.folder) as daemon:
            daemon.wait_for("pass finished", count=apps)
        assert not audit.writes()

        def marks():
            found = self.kubectl.json("get", "deployment", "-n", namespace)["items"]
            return json.dumps(
                [[o["metadata"].get(s) for s in ("labels", "annotations")] for o in found]
            )

        self.run(self.take_over)
        assert "reconciler.dev/app" in marks()
        assert not [mark for mark in their_marks if f'"{mark}"' in marks()]
        assert self.essentials(namespace) == before
        self.run(self.way_back)
        assert "reconciler.dev/app" not in marks()
        self.kubectl("scale", "deployment", "--all", "--replicas=0", "-n", self.home)
        self.run(self.remove)
        reconciler("sync", "-c", self.folder / "config.yaml", *where, expect=0)
        assert "reconciler.dev/app" in marks()
        assert self.essentials(namespace) == before
        reconciler("forget", "fleet", "--yes", *where[:2], expect=0)


@pytest.fixture
def target(own_sandbox, render_tools):
    return Kubectl(own_sandbox).new_namespace()


def test_switching_from_flux(own_sandbox, target, tmp_path):
    guide = Guide("from-flux.md", own_sandbox, tmp_path, "flux", "flux-system")
    plain = d.kustomization("plain", targetNamespace=target)
    release = d.helm_release("shop", targetNamespace=target, releaseName="shop")
    root = [d.git_repository(guide.repo.url), plain, release]
    guide.repo.commit(
        d.as_files({"root/a.yaml": root, "plain/a.yaml": [deployment("plain")], **CHART})
    )
    guide.install(
        "kustomize.toolkit.fluxcd.io",
        "Kustomization",
        "kustomizations",
        plain,
        "finalizers.fluxcd.io",
    )
    guide.install("helm.toolkit.fluxcd.io", "HelmRelease", "helmreleases")
    guide.install("source.toolkit.fluxcd.io", "GitRepository", "gitrepositories")
    labelled = deployment("plain")
    labelled["metadata"]["labels"] = {
        "kustomize.toolkit.fluxcd.io/name": "plain",
        "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
    }
    as_flux = ("--server-side", "--field-manager=kustomize-controller")
    guide.kubectl("apply", *as_flux, "-n", target, "-f", "-", input=documents(labelled))
    guide.run(f"helm install shop {guide.repo.path / 'chart'} -n {target}")

    guide.follow(target, 3, ["kustomize.toolkit.fluxcd.io/name", "meta.helm.sh/release-name"])
    assert "fluxcd.io" not in guide.kubectl("get", "crd", "-o", "name")


def test_switching_from_argo_cd(own_sandbox, target, tmp_path):
    guide = Guide("from-argocd.md", own_sandbox, tmp_path, "argocd", "argocd")
    web = d.application("web", guide.repo.url, target)
    hook = charts.config_map("hook", annotations="argocd.argoproj.io/hook: PreSync")
    files = {"root/a.yaml": [web], "web/a.yaml": [deployment("web")], "web/hook.yaml": hook}
    guide.repo.commit(d.as_files(files))
    finalizer = "resources-finalizer.argocd.argoproj.io"
    guide.install("argoproj.io", "Application", "applications", web, finalizer)
    guide.install("argoproj.io", "ApplicationSet", "applicationsets")
    guide.install("argoproj.io", "AppProject", "appprojects")
    tracked = deployment(
        "web", {"argocd.argoproj.io/tracking-id": f"web:apps/Deployment:{target}/web"}
    )
    as_argo = "--field-manager=argocd-controller"
    guide.kubectl("apply", as_argo, "-n", target, "-f", "-", input=documents(tracked))

    guide.follow(target, 2, ["argocd.argoproj.io/tracking-id"])
    assert "argoproj.io" not in guide.kubectl("get", "crd", "-o", "name")

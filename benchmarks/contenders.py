"""How each tool syncs and plans a workload: no waits, and its default safety checks on."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import RECONCILER, Command, Sample, counted, timed, total
from benchmarks.workload import NAMESPACE, Workload
from reconciler.formats.yaml_reader import read_documents
from reconciler.sandbox import tools
from reconciler.sandbox.control_plane import Sandbox

FLUX = ("flux=2.8.8",)
ANSIBLE = "ansible==12.3.0"
_FOUNDATIONS = ("CustomResourceDefinition", "Namespace")


class Contender:
    """A tool that has no sync, or no plan, answers None."""

    name = ""

    def __init__(self, sandbox: Sandbox, work: Workload, folder: Path) -> None:
        self.sandbox, self.work, self.folder = sandbox, work, folder
        self.kubectl = sandbox.bin / "kubectl"
        self.env = {
            "KUBECONFIG": str(sandbox.kubeconfig),
            "KUBECACHEDIR": str(folder / "kube-cache"),
            "RECONCILER_STATE_DIR": str(folder / "state"),
        }
        timed([self.kubectl, "create", "namespace", NAMESPACE], env=self.env)

    def sync(self) -> Sample | None:
        return None

    def plan(self) -> Sample | None:
        """Must find a change."""
        return None

    def empty_caches(self) -> None:
        """As on a CI runner."""
        for name in ("KUBECACHEDIR", "RECONCILER_STATE_DIR"):
            shutil.rmtree(self.env[name], ignore_errors=True)

    def _measure(self, command: Command, ok: tuple[int, ...] = (0,)) -> Sample:
        return counted(self.sandbox, command, ok, self.env)


class Reconciler(Contender):
    name = "reconciler"

    def _command(self, verb: str) -> Command:
        source = (self.work.repo.as_uri(), "--path", "templates")
        return [RECONCILER, verb, *source, "-n", NAMESPACE, "--no-wait"]

    def sync(self) -> Sample:
        return self._measure(self._command("sync"))

    def plan(self) -> Sample:
        return self._measure(self._command("plan"), ok=(1,))


class Kubectl(Contender):
    name = "kubectl"

    def _command(self, verb: str) -> Command:
        return [
            self.kubectl,
            verb,
            "--server-side",
            "-n",
            NAMESPACE,
            "-R",
            "-f",
            self.work.manifests,
        ]

    def sync(self) -> Sample:
        return self._measure(self._command("apply"))

    def plan(self) -> Sample:
        return self._measure(self._command("diff"), ok=(1,))


class StagedKubectl(Kubectl):
    """For published sets, whose CRDs and Namespaces kubectl needs in a run of their own."""

    def __init__(self, sandbox: Sandbox, work: Workload, folder: Path) -> None:
        super().__init__(sandbox, work, folder)
        files = sorted(work.manifests.rglob("*.yaml"))
        objects = [doc.value for file in files for doc in read_documents(file.read_bytes(), "")]
        first = [obj for obj in objects if obj["kind"] in _FOUNDATIONS]
        rest = [obj for obj in objects if obj["kind"] not in _FOUNDATIONS]
        self._has_crds = any(obj["kind"] == _FOUNDATIONS[0] for obj in first)
        self._stages = [first, rest] if self._has_crds else [first + rest]

    def sync(self) -> Sample:
        """Its wait for the CRDs is not timed, though ours is."""
        samples = []
        for stage in self._stages:
            (file := self.folder / "stage.json").write_text("\n".join(map(json.dumps, stage)))
            apply = ("apply", "--server-side", "--force-conflicts", "-f", file)
            samples.append(self._measure([self.kubectl, *apply]))
            if self._has_crds:
                timed(
                    [self.kubectl, "wait", "crd", "--all", "--for=condition=Established"],
                    env=self.env,
                )
        return total(samples)


class Helm(Contender):
    name = "helm"

    def sync(self) -> Sample:
        helm = tools.install(tools.RENDER_TOOLS) / "helm"
        return self._measure(
            [helm, "upgrade", "--install", "bench", self.work.repo, "-n", NAMESPACE]
        )


class Flux(Contender):
    """Only its plan is a command. Its sync is stood in for, untimed, by applying its build."""

    name = "flux"

    def __init__(self, sandbox: Sandbox, work: Workload, folder: Path) -> None:
        super().__init__(sandbox, work, folder)
        self._file = folder / "kustomization.json"
        self._file.write_text(json.dumps(_FLUX_KUSTOMIZATION))
        self._apply(json.dumps(_FLUX_CRD).encode())
        built = subprocess.run(
            [*self._command("build"), "--dry-run"], check=True, capture_output=True
        )
        self._apply(built.stdout)
        self._apply(self._file.read_bytes())

    def _apply(self, manifests: bytes) -> None:
        (file := self.folder / "applied.yaml").write_bytes(manifests)
        manager = "--field-manager=kustomize-controller"
        timed([self.kubectl, "apply", "--server-side", manager, "-f", file], env=self.env)

    def _command(self, verb: str) -> Command:
        flux = tools.install(FLUX) / "flux"
        where = ("--path", self.work.manifests, "--kustomization-file", self._file, "-n", NAMESPACE)
        return [flux, verb, "kustomization", "bench", *where]

    def plan(self) -> Sample:
        return self._measure([*self._command("diff"), "--progress-bar=false"], ok=(1,))


class Ansible(Contender):
    """One task with every object, which is its fastest form."""

    name = "ansible"

    def _play(self, *flags: str) -> Sample:
        everything = self.folder / "all.yaml"
        everything.write_text(
            "---\n".join(file.read_text() for file in self.work.manifests.iterdir())
        )
        apply = {"apply": True, "server_side_apply": {"field_manager": "ansible"}}
        task = {"kubernetes.core.k8s": {"src": str(everything), "namespace": NAMESPACE, **apply}}
        playbook = self.folder / "play.json"
        playbook.write_text(
            json.dumps([{"hosts": "localhost", "gather_facts": False, "tasks": [task]}])
        )
        self.env["ANSIBLE_COLLECTIONS_PATH"] = str(_ansible_collections())
        return self._measure([Path(sys.executable).with_name("ansible-playbook"), playbook, *flags])

    def sync(self) -> Sample:
        return self._play()

    def plan(self) -> Sample:
        return self._play("--check", "--diff")


def _ansible_collections() -> Path:
    folder = tools.cache_directory() / ANSIBLE.replace("==", "-")
    if not folder.exists():
        options = ("--quiet", "--no-deps", "--no-compile", "--target", folder)
        subprocess.run([sys.executable, "-m", "pip", "install", *options, ANSIBLE], check=True)
    return folder


_FLUX_GROUP = "kustomize.toolkit.fluxcd.io"
_FLUX_KUSTOMIZATION = {
    "apiVersion": f"{_FLUX_GROUP}/v1",
    "kind": "Kustomization",
    "metadata": {"name": "bench", "namespace": NAMESPACE},
    "spec": {
        "interval": "10m",
        "prune": True,
        "targetNamespace": NAMESPACE,
        "sourceRef": {"kind": "GitRepository", "name": "bench"},
    },
}
_ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
_FLUX_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": f"kustomizations.{_FLUX_GROUP}"},
    "spec": {
        "group": _FLUX_GROUP,
        "scope": "Namespaced",
        "names": {"kind": "Kustomization", "plural": "kustomizations"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": _ANYTHING}],
    },
}

ALL: dict[str, type[Contender]] = {
    tool.name: tool for tool in (Reconciler, Kubectl, Helm, Flux, Ansible)
}

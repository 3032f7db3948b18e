"""What the tests of states, strategies and waits share: annotations, and the proof of a pass."""

import json
from dataclasses import dataclass

from reconciler.model.fields import dig
from tests.support.cli import App, reconciler
from tests.support.cluster import Audit, Kubectl
from tests.support.objects import manifest

GIZMO_CRD = manifest(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "gizmos.states.example.test",
    spec={
        "group": "states.example.test",
        "scope": "Namespaced",
        "names": {"kind": "Gizmo", "plural": "gizmos"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {
                    "openAPIV3Schema": {
                        "type": "object",
                        "x-kubernetes-preserve-unknown-fields": True,
                    }
                },
            }
        ],
    },
)


def given(**options):
    """`given(wait_for="type=Up")` is the annotation `reconciler.dev/wait-for`."""
    return {f"reconciler.dev/{name.replace('_', '-')}": str(v) for name, v in options.items()}


def gizmo(name, annotations=None, **spec):
    return manifest("states.example.test/v1", "Gizmo", name, annotations, spec=spec)


def job(name, annotations=None, image="task:1", **spec):
    pod = {"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]}
    return manifest("batch/v1", "Job", name, annotations, spec={"template": {"spec": pod}, **spec})


def selection(annotations=None, **spec):
    body = {"apiVersion": "reconciler.dev/v1", "kind": "Selection", "spec": spec}
    return {**body, "metadata": {"annotations": annotations}} if annotations else body


def containers(workload):
    return workload["spec"]["template"]["spec"]["containers"]


@dataclass
class Bench:
    app: App
    kubectl: Kubectl
    audit: Audit

    def by_hand(self, *args, **more):
        return self.kubectl(*args, "-n", self.app.namespace, **more)

    def make(self, *objects):
        self.kubectl.apply(*objects, namespace=self.app.namespace)

    def live(self, name, *path):
        text = self.by_hand("get", name, "-o", "json", "--ignore-not-found")
        return dig(json.loads(text), *path) if text else None

    def names(self, kinds):
        return set(self.by_hand("get", kinds, "-o", "jsonpath={.items[*].metadata.name}").split())

    def set_status(self, name, status):
        patch = json.dumps({"status": status})
        self.by_hand("patch", name, "--subresource=status", "--type=merge", "-p", patch)

    def land(self, *objects, wait=False):
        """Commits, and proves that the sync does as planned and leaves nothing to do."""
        self.app.commit(*objects)
        plan = self.app.plan()
        assert plan.code == (1 if plan.changes else 0), plan.output
        done = self.app.sync(wait=wait)
        assert done.changes == plan.changes
        assert _updates(done) == _updates(plan)
        self.assert_idle(wait=wait)
        return done

    def assert_idle(self, wait=False):
        self.audit.mark()
        assert self.app.sync(wait=wait).changes == set()
        assert [r for r in self.audit.requests() if r.writes or r.dry_run] == []
        self.app.plan("--full", expect=0)

    def configured(self, command, *args, expect=0, top=None, kubeconfig=None, **settings):
        """Runs the app from a config file, with these settings."""
        app = self.app
        file = app.state_dir.parent / "config.json"
        own = {"repo": app.repo.url, "namespace": app.namespace, **settings}
        file.write_text(json.dumps({"apps": {app.name: own}, **(top or {})}))
        where = () if command == "validate" else ("--kubeconfig", kubeconfig or app.kubeconfig)
        common = ("-c", file, "--state-dir", app.state_dir, "-o", "json", *where)
        return reconciler(command, *common, *args, expect=expect)

    def command(self, *args, expect=0, kubeconfig=None, **more):
        """`get`, `delete` or `stop`, in the app's namespace unless -A is given."""
        where = () if "-A" in args else ("-n", self.app.namespace)
        config = ("--kubeconfig", kubeconfig or self.app.kubeconfig)
        return reconciler(*args, *where, *config, expect=expect, **more)

    def kubeconfig_allowing(self, *rules):
        """For a user with these `(resources, verbs)` in the app's namespace, and no other right."""
        user, group = self.app.namespace, "rbac.authorization.k8s.io"
        rules = [{"apiGroups": ["*"], "resources": r.split(), "verbs": v.split()} for r, v in rules]
        role = {"apiGroup": group, "kind": "Role", "name": "few"}
        subjects = [{"kind": "User", "name": user}]
        self.make(
            manifest(f"{group}/v1", "Role", "few", rules=rules),
            manifest(f"{group}/v1", "RoleBinding", "few", roleRef=role, subjects=subjects),
        )
        config = self.kubectl.json("config", "view", "--raw", "--flatten")
        config["users"][0]["user"]["as"] = user
        file = self.app.state_dir.parent / "few.kubeconfig"
        file.write_text(json.dumps(config))
        return file


def _updates(ran):
    changes = ran.app["changes"]
    return {(c["kind"], c["name"]): c["fields"] for c in changes if c["action"] == "update"}

"""Small Flux and Argo CD objects, and a repo that holds them."""

import json

from reconciler.sandbox import tools
from tests.support import charts
from tests.support.cli import documents, reconciler
from tests.support.objects import manifest
from tests.support.programs import FLUX

# No test reaches this: it is the origin of a checkout, or is overridden.
URL = "https://git.example.test/team/fleet.git"
IN_CLUSTER = "https://kubernetes.default.svc"


def in_namespace(namespace, obj):
    return {**obj, "metadata": {**obj["metadata"], "namespace": namespace}}


def source(kind, name, **spec):
    return manifest("source.toolkit.fluxcd.io/v1", kind, name, spec=spec)


def git_repository(url, name="repo", **spec):
    return source("GitRepository", name, **{"url": url, "ref": {"branch": "main"}, **spec})


def kustomization(name, path=None, **spec):
    reference = {"kind": "GitRepository", "name": "repo"}
    spec = {"path": path or f"./{name}", "sourceRef": reference, "prune": True, **spec}
    return manifest("kustomize.toolkit.fluxcd.io/v1", "Kustomization", name, spec=spec)


def helm_release(name, chart="./chart", kind="GitRepository", source="repo", **spec):
    template = {"spec": {"chart": chart, "sourceRef": {"kind": kind, "name": source}}}
    return manifest(
        "helm.toolkit.fluxcd.io/v2", "HelmRelease", name, spec={"chart": template, **spec}
    )


def application_spec(url, path, namespace, source=None, **spec):
    return {
        "project": "default",
        "source": {"repoURL": url, "path": path, "targetRevision": "HEAD", **(source or {})},
        "destination": {"server": IN_CLUSTER, "namespace": namespace},
        "syncPolicy": {"automated": {"prune": True, "selfHeal": True}},
        **spec,
    }


def argo(kind, name, annotations=None, **spec):
    return manifest("argoproj.io/v1alpha1", kind, name, annotations, spec=spec)


def application(name, url, namespace, path=None, annotations=None, **spec):
    spec = application_spec(url, path or name, namespace, **spec)
    return argo("Application", name, annotations, **spec)


def crd(group, kind, plural, scope):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    names = {"kind": kind, "plural": plural}
    notes = {"api-approved.kubernetes.io": "unapproved, a stand-in"}
    return json.dumps(
        {
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": f"{plural}.{group}", "annotations": notes},
            "spec": {"group": group, "names": names, "scope": scope, "versions": [version]},
        }
    )


def flux_build(name, path, file, namespace="flux-system"):
    flux = tools.install(FLUX) / "flux"
    flags = ["--path", path, "--kustomization-file", file, "--dry-run", "-n", namespace]
    built = charts.printed_by(flux, "build", "kustomization", name, *flags)
    for obj in built:
        labels = obj["metadata"].pop("labels")
        if rest := {k: v for k, v in labels.items() if not k.startswith("kustomize.toolkit.")}:
            obj["metadata"]["labels"] = rest
    return built


def as_files(files):
    """A list of objects becomes a file of documents."""
    return {
        name: documents(*content) if isinstance(content, list) else content
        for name, content in files.items()
    }


class Family:
    """A repo whose folder `root` is an app that expands."""

    def __init__(self, app):
        self.app, self.repo, self.url, self.namespace = app, app.repo, app.repo.url, app.namespace
        self.flags = ("--path", "root", "--expand", "flux,argocd")
        self.repo.commit({"root/source.yaml": documents(git_repository(self.url))})

    def commit(self, files):
        return self.repo.commit(as_files(files))

    def plan(self, *args, expect=None):
        return self.app.plan(*self.flags, *args, expect=expect)

    def sync(self, *args, expect=0, wait=False):
        return self.app.sync(*self.flags, *args, expect=expect, wait=wait)

    def render(self, *args, expect=0):
        where = ("-n", self.namespace, "--state-dir", self.app.state_dir)
        return reconciler(
            "render", self.url, *where, *self.flags, "-o", "json", *args, expect=expect
        )

    def objects(self, *args):
        return by_name(self.render("--show-secrets", *args).json["items"])

    def operate(self, command, name, *args, expect=0):
        return reconciler(command, name, "--kubeconfig", self.app.kubeconfig, *args, expect=expect)


def live(kubectl, family, kind="configmap"):
    found = kubectl.json("get", kind, "-n", family.namespace)["items"]
    return {o["metadata"]["name"]: o for o in found if o["metadata"]["name"] != "kube-root-ca.crt"}


def by_name(objects):
    return {f"{obj['kind']}/{obj['metadata']['name']}": obj for obj in objects}


def child(ran, prefix):
    """The result of the one app whose name starts like this."""
    (found,) = [app for app in ran.json["apps"] if app["name"].startswith(prefix)]
    return found

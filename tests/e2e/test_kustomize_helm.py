import base64

import pytest

from reconciler.sandbox.control_plane import Sandbox
from tests.support.charts import chart, config_map, secret
from tests.support.cli import App, reconciler
from tests.support.cluster import Audit, Kubectl
from tests.support.paths import CORPUS, needs_corpus

pytestmark = pytest.mark.usefixtures("render_tools")

PODS = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations:
        checksum: {{ include (print $.Template.BasePath "/login.yaml") . | sha256sum }}
        deployed: {{ now | quote }}
    spec: {containers: [{name: web, image: web}]}
"""
JOB = """\
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade", helm.sh/hook-weight: "1"}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: migrate, image: migrate}]}}}
"""
KEPT_OR_DRAWN = (
    '{{ dig "data" "password" (randAlpha 20 | b64enc)'
    ' (lookup "v1" "Secret" .Release.Namespace "login") | b64dec | quote }}'
)


@pytest.fixture
def app(tmp_path, sandbox, namespace):
    return App(tmp_path, sandbox.kubeconfig, namespace)


@pytest.fixture(scope="module")
def own_sandbox(tmp_path_factory):
    """The corpus has fixed namespaces, and a webhook that would refuse other tests' Ingresses."""
    with Sandbox(tmp_path_factory.mktemp("corpus"), audit=True) as running:
        yield running


def hook(name, events, weight=0):
    notes = f"helm.sh/hook: '{events}', helm.sh/hook-weight: '{weight}'"
    return config_map(name, annotations=notes)


def written(audit, namespace):
    """The names of the objects written to a namespace since the last call, in order."""
    writes = [w.name for w in audit.writes() if w.namespace == namespace and w.verb != "delete"]
    audit.mark()
    return writes


@needs_corpus
@pytest.mark.parametrize(
    "path",
    [
        "kustomize/podinfo/overlays/dev",
        "kustomize/online-boutique",
        "helm/podinfo",
        "helm/ingress-nginx",
    ],
)
def test_the_corpus_syncs_and_is_then_idle(own_sandbox, tmp_path, path):
    namespace = Kubectl(own_sandbox).new_namespace()
    tool, _, within = path.partition("/")
    command = ["sync", CORPUS / tool, "--path", within, "-n", namespace, "--no-wait", "-o", "json"]
    command += ["--kubeconfig", own_sandbox.kubeconfig]
    first = reconciler(*command, "--state-dir", tmp_path / "one", expect=0)
    assert any(change.startswith("create Deployment/") for change in first.changes)
    audit = Audit(own_sandbox)
    assert not reconciler(*command, "--state-dir", tmp_path / "two", expect=0).changes
    assert not [write for write in audit.writes() if write.namespace != "reconciler-system"]


@pytest.mark.parametrize("password", ["{{ randAlphaNum 20 | quote }}", KEPT_OR_DRAWN])
def test_a_drawn_password_is_never_rotated_or_shown(app, kubectl, audit, password):
    def commit(user):
        login = secret("login", f"user: {user}\npassword: {password}")
        app.repo.commit(chart(login=login, pods=PODS, hook=hook("upgraded", "post-upgrade")))

    def live():
        return kubectl.json("get", "secret", "login", "-n", app.namespace)["data"]

    commit("ann")
    first, drawn = app.sync(), live()["password"]
    audit.mark()
    assert not app.sync().changes and not written(audit, app.namespace)
    assert not app.plan(expect=0).changes
    commit("bob")
    plan = app.plan(expect=1)
    assert app.sync().changes == {
        "update Secret/login",
        "update Deployment/web",
        "create ConfigMap/upgraded",
    }
    assert live() == {"user": base64.b64encode(b"bob").decode(), "password": drawn}
    for form in (drawn, base64.b64decode(drawn).decode()):
        assert form not in first.output + plan.output


def test_hooks_run_in_order_and_only_when_due(app, audit):
    hooks = {
        "a": hook("last", "post-install,post-upgrade"),
        "b": hook("after-job", "pre-install", weight=2),
        "c": JOB,
        "d": hook("first", "pre-install", weight=-1),
        "e": hook("upgrade", "pre-upgrade"),
        "f": hook("never", "test,pre-delete,post-rollback"),
    }
    app.repo.commit(chart(main=config_map("main"), **hooks))
    app.sync()
    assert written(audit, app.namespace) == ["first", "migrate", "after-job", "main", "last"]
    assert not app.sync().changes
    app.repo.commit(chart(main=config_map("main", "a: changed"), **hooks))
    app.sync()
    assert written(audit, app.namespace) == ["upgrade", "migrate", "main", "last"]
    assert not app.sync().changes and not written(audit, app.namespace)


def test_install_hooks_do_not_run_on_adoption(app, kubectl):
    kubectl("apply", "-f", "-", "-n", app.namespace, input=config_map("main"))
    app.repo.commit(chart(main=config_map("main"), a=hook("seed", "pre-install,post-install")))
    app.sync()
    assert not kubectl("get", "configmap", "seed", "--ignore-not-found", "-n", app.namespace)


def test_lookup_follows_the_cluster_and_is_hidden(app, kubectl):
    def give(token):
        kubectl("apply", "-f", "-", "-n", app.namespace, input=secret("given", f"token: {token}"))

    lines = [
        'loud: {{ (lookup "v1" "Secret" .Release.Namespace "given").data.token | b64dec | upper }}',
        'count: {{ (lookup "v1" "Secret" .Release.Namespace "").items | len | quote }}',
    ]
    give("hunter2")
    app.repo.commit(chart(a=config_map("copy", "\n".join(lines))))
    app.sync()
    assert not app.sync().changes
    give("swordfish")
    plan = app.plan(expect=1)
    assert "hunter2" not in plan.output.lower() and "swordfish" not in plan.output.lower()
    app.sync()
    live = kubectl.json("get", "configmap", "copy", "-n", app.namespace)
    assert live["data"] == {"loud": "SWORDFISH", "count": "1"}


def test_an_object_that_helm_would_keep_is_not_pruned(app, kubectl):
    kept = "{{ if .Values.all }}\n%s---\n%s{{ end }}" % (  # noqa: UP031
        config_map("kept", annotations="helm.sh/resource-policy: keep"),
        config_map("gone"),
    )
    files = chart(a=kept, b=config_map("main"))
    app.repo.commit({**files, "values.yaml": "all: true"})
    app.sync()
    app.repo.commit({**files, "values.yaml": "all: false"})
    assert app.sync().changes == {"delete ConfigMap/gone"}
    assert kubectl("get", "configmap", "kept", "-n", app.namespace)

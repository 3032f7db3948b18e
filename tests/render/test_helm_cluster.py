"""Charts that ask the cluster, and charts and kustomizations that are given encrypted files."""

import base64
import json

import pytest
import yaml

from reconciler.model.errors import ReconcilerError
from reconciler.render import pipeline
from reconciler.render.interface import Request
from reconciler.settings.schema import App, Helm
from tests.support.age import Age
from tests.support.charts import chart, config_map, secret, watch_programs
from tests.support.rendering import write

WIDGETS = """\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gizmos.charts.example}
spec: {group: charts.example, names: {kind: Gizmo}, versions: [{name: v1, served: true}]}
"""
TOKEN = '(lookup "v1" "Secret" .Release.Namespace "given").data.token | b64dec'


class KubectlView:
    def __init__(self, kubectl):
        self.kubectl, self.asked = kubectl, []

    def version(self):
        return json.loads(self.kubectl("get", "--raw", "/version"))["gitVersion"]

    def api_versions(self):
        rows = map(str.split, self.kubectl("api-resources", "--no-headers").splitlines())
        return [entry for row in rows for entry in (row[-3], f"{row[-3]}/{row[-1]}")]

    def get(self, api_version, kind, namespace, name):
        self.asked.append((kind, name))
        found = self.kubectl("get", kind, name, "-n", namespace, "-ojson", "--ignore-not-found")
        return json.loads(found) if found else None

    def kubeconfig(self):
        return yaml.safe_load(self.kubectl("config", "view", "--raw", "--flatten"))


@pytest.fixture(autouse=True)
def runs(monkeypatch, render_tools):
    return watch_programs(monkeypatch)


@pytest.fixture
def view(kubectl, namespace):
    kubectl("create", "secret", "generic", "given", "--from-literal=token=hunter2", "-n", namespace)
    return KubectlView(kubectl)


def render(tmp_path, files, view=None, **app):
    root = write(tmp_path / "repo", files)
    return pipeline.render(Request(root, App(**app), view=view, cache_dir=tmp_path / "cache"))


def cached_renders(tmp_path):
    return list(tmp_path.glob("cache/renders/*"))


def test_capabilities_are_the_clusters_and_no_others(tmp_path, view):
    has = "{{ .Capabilities.APIVersions.Has %s | quote }}"
    asked = {"a": '"apps/v1/Deployment"', "b": '"policy/v1beta1"', "c": '"charts.example/v1/Gizmo"'}
    lines = [f"{key}: {has % api}" for key, api in asked.items()]
    files = chart(
        a=config_map("a", "\n".join([*lines, "v: {{ .Capabilities.KubeVersion }}"])),
        b="{apiVersion: unserved.example/v1, kind: Later, metadata: {name: b}}",
    )
    rendered = render(tmp_path, {**files, "crds/gizmos.yaml": WIDGETS}, view)
    by_kind = {manifest.body["kind"]: manifest.body for manifest in rendered.manifests}
    assert by_kind["ConfigMap"]["data"] == {
        "a": "true",
        "b": "false",
        "c": "true",
        "v": view.version(),
    }
    assert "Later" in by_kind and rendered.repeatable and not view.asked


def test_looked_up_values_are_secret_and_never_cached(tmp_path, view, kubectl, namespace):
    files = chart(
        a=config_map("a", f"plain: text\nloud: {{{{ {TOKEN} | upper }}}}"),
        b="{apiVersion: unserved.example/v1, kind: Later, metadata: {name: b}}",
    )
    rendered = render(tmp_path, files, view, namespace=namespace)
    made = rendered.manifests[0]
    assert (made.body["data"]["loud"], made.secret_paths) == ("HUNTER2", (("data", "loud"),))
    assert not made.volatile_paths and not rendered.repeatable and "hunter2" in rendered.secrets
    assert view.asked == [("Secret", "given")] and not cached_renders(tmp_path)
    kubectl("patch", "secret", "given", "-n", namespace, "-p", '{"stringData": {"token": "new"}}')
    assert (
        render(tmp_path, files, view, namespace=namespace).manifests[0].body["data"]["loud"]
        == "NEW"
    )


def test_lookup_lists_and_finds_nothing(tmp_path, view, namespace):
    lines = [
        'all: {{ range (lookup "v1" "Secret" .Release.Namespace "").items }}{{ .metadata.name }}{{ end }}',  # noqa: E501
        'none: {{ lookup "v1" "Secret" .Release.Namespace "nothing" | len | quote }}',
        'own: {{ (lookup "v1" "Namespace" "" .Release.Namespace).metadata.name }}',
    ]
    files = chart(a=config_map("a", "\n".join(lines)))
    made = render(tmp_path, files, view, namespace=namespace).manifests[0]
    assert made.body["data"] == {"all": "given", "none": "0", "own": namespace}


def test_without_a_cluster_lookup_finds_nothing(tmp_path):
    files = chart(a=config_map("a", 'n1: {{ lookup "v1" "Secret" "a" "b" | len | quote }}'))
    assert render(tmp_path, files).manifests[0].body["data"] == {"n1": "0"}


def test_a_refused_lookup_is_an_error_and_not_an_absence(tmp_path, view, namespace):
    def as_nobody(*query):
        raise ReconcilerError(view.kubectl.run("get", "secret", "given", "--as=nobody").stderr)

    view.get = as_nobody
    with pytest.raises(ReconcilerError, match="forbidden"):
        render(
            tmp_path, chart(a=config_map("a", f"a: {{{{ {TOKEN} }}}}")), view, namespace=namespace
        )


@pytest.mark.parametrize(
    ("failure", "expected"), [(f"{TOKEN} | upper | fail", "may hold"), ('fail "set x"', "set x")]
)
def test_an_error_never_quotes_a_looked_up_value(tmp_path, view, namespace, failure, expected):
    with pytest.raises(ReconcilerError, match=f"templates/a.yaml:2: .*{expected}") as caught:
        render(
            tmp_path, chart(a=f"{{{{ {TOKEN} }}}}\n{{{{ {failure} }}}}"), view, namespace=namespace
        )
    assert "hunter2" not in str(caught.value).lower()


@pytest.fixture
def sops(tmp_path):
    """Encrypts the matching fields with the real sops, for the key that it leaves in age.txt."""
    age = Age(tmp_path)
    return lambda text, fields: age.encrypt(text, "--encrypted-regex", fields)


def test_decrypted_values_are_followed_through_the_templates(tmp_path, sops, runs):
    lines = (
        "user: {{ .Values.user }}\nloud: {{ .Values.password | upper }}\npin: '{{ .Values.pin }}'"
    )
    files = chart(a=config_map("a", lines))
    files["secret.yaml"] = sops("user: ann\npassword: hunter2\npin: 7", "^p")
    settings = {
        "helm": Helm(values_files=("secret.yaml",)),
        "sops_age_key_file": tmp_path / "age.txt",
    }
    rendered = render(tmp_path, files, **settings)
    (made,) = rendered.manifests
    assert made.body["data"] == {"user": "ann", "loud": "HUNTER2", "pin": "7"}
    assert set(made.secret_paths) == {("data", "loud"), ("data", "pin")}
    assert "hunter2" in rendered.secrets and "hunter2" not in str(runs)
    assert not cached_renders(tmp_path)
    with pytest.raises(ReconcilerError, match="may hold a decrypted"):
        render(tmp_path, chart(a="{{ fail (b64enc .Values.password) }}"), **settings)


def test_a_kustomization_may_hold_encrypted_resources(tmp_path, sops):
    files = {
        "kustomization.yaml": "namePrefix: p-\nresources: [map.yaml, secret.yaml]",
        "map.yaml": sops(config_map("a", "open: text\npin: '7'"), "^pin$"),
        "secret.yaml": sops(secret("b", "token: hunter2"), "^stringData$"),
    }
    rendered = render(tmp_path, files, sops_age_key_file=tmp_path / "age.txt")
    plain, hidden = rendered.manifests
    assert (plain.body["data"]["pin"], plain.secret_paths) == ("7", (("data", "pin"),))
    assert base64.b64decode(hidden.body["data"]["token"]) == b"hunter2"
    assert hidden.body["metadata"] == {"name": "p-b"} and not cached_renders(tmp_path)
    with pytest.raises(ReconcilerError, match=r"map\.yaml: .*no key"):
        render(tmp_path, files)

"""The last steps of a render: Secret data, hashed names, reloads and the marking of secrets."""

import base64
import json
import subprocess

import pytest

from reconciler.model.fields import dig
from reconciler.model.objects import Key, Manifest, Origin
from reconciler.model.options import Options, State
from reconciler.render.config_hashes import CHECKSUM_ANNOTATION, Entry, append_hashes
from reconciler.render.secret_data import fold_string_data
from reconciler.render.secret_fields import mark_secrets
from reconciler.sandbox import tools
from tests.support.rendering import config_map, hidden, names, obj, refusal, rendered, write

HASHED = {"append-hash": "true"}


def b64(text):
    return base64.b64encode(text.encode()).decode()


def test_string_data_is_folded_with_its_marks():
    body = obj(
        "Secret", "s", data={"a": b64("old"), "b": b64("b")}, stringData={"a": "né", "e": ""}
    )
    marks = (("stringData", "a"),), (("stringData", "e"), ("data", "a"), ("data", "b"))
    folded = fold_string_data(Manifest(body, Origin("f"), *marks))
    assert folded.body == obj("Secret", "s", data={"a": b64("né"), "b": b64("b"), "e": ""})
    assert folded.secret_paths == (("data", "a"),)
    assert folded.volatile_paths == (("data", "e"), ("data", "b"))
    assert "stringData" in body


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"stringData": {"pin": 424242}}, "stringData.pin must be text"),
        ({"data": {"pin": "424242!"}}, "data.pin is not valid base64"),
        ({"data": {"pin": "é424242"}}, "data.pin is not valid base64"),
        ({"data": "424242"}, "data must be a mapping"),
    ],
)
def test_bad_secret_data_is_named_and_not_quoted(tmp_path, fields, expected):
    message = refusal(tmp_path, {"s.yaml": obj("Secret", "s", **fields)})
    assert f"s.yaml:1: Secret s: {expected}" in message
    assert "424242" not in message


@pytest.mark.parametrize(
    "command",
    [
        "configmap c",
        "configmap c --from-file=text --from-literal=Z=1 --from-literal=empty=",
        "configmap c --from-file=binary",
        "configmap c --from-file=binary --from-file=text",
        "secret generic s",
        "secret generic s --from-file=binary --from-file=text",
        "secret generic s --type=Opaque --from-file=text",
        "secret generic s --type=kubernetes.io/basic-auth --from-literal=password=x",
        "secret docker-registry s --docker-username=u --docker-password=p --docker-server=r.test",
    ],
)
def test_hashed_names_equal_kubectls(tmp_path, command):
    text = '<a href="x">&é🌱\u2028\u2029\x7f\b\f\t\x01\\\r\n'
    write(tmp_path, {"text": text, "binary": bytes(range(256))})
    kubectl = tools.install(tools.CONTROL_PLANE) / "kubectl"
    args = [kubectl, "create", *command.split(), "--append-hash", "--dry-run=client", "-o", "json"]
    body = json.loads(subprocess.check_output(args, cwd=tmp_path, timeout=60))
    expected, body["metadata"]["name"] = body["metadata"]["name"], command[0]
    assert names(rendered(tmp_path, {"o.json": json.dumps(body)}, append_hash=True)) == [expected]


def pod():
    env = [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]
    sources = [{"configMap": {"name": "c"}}, {"secret": {"name": "s"}}, {"secret": {"name": "c"}}]
    return {
        "containers": [{"name": "c", "env": env}],
        "initContainers": [{"name": "s", "envFrom": [{"configMapRef": {"name": "c"}}]}],
        "volumes": [
            {"name": "c", "projected": {"sources": sources}},
            {"secret": {"secretName": "s"}},
        ],
    }


def test_references_follow_a_hashed_name(tmp_path):
    template = {"template": {"spec": pod()}}
    users = [
        (obj("Pod", "p", spec=pod()), 2, 3),
        (obj("Deployment", "d", api="apps/v1", spec=template), 2, 3),
        (obj("CronJob", "j", api="batch/v1", spec={"jobTemplate": {"spec": template}}), 2, 3),
        (obj("Rollout", "r", HASHED, api="example.test/v1", spec=template), 2, 3),
        (
            obj("Ingress", "i", api="networking.k8s.io/v1", spec={"tls": [{"secretName": "s"}]}),
            0,
            1,
        ),
        (
            obj("ServiceAccount", "a", secrets=[{"name": "s"}], imagePullSecrets=[{"name": "s"}]),
            0,
            2,
        ),
        (obj("Pod", "far", meta={"namespace": "other"}, spec=pod()), 0, 0),
    ]
    configs = [
        obj("ConfigMap", "c", HASHED, meta={"namespace": "shop"}, data={"k": "v"}),
        obj("Secret", "s", HASHED, stringData={"k": "v"}),
    ]
    files = {"a.yaml": configs, "b.yaml": [body for body, _, _ in users]}
    for _ in range(2):  # The second render starts from cached bodies, which must be untouched.
        result = rendered(tmp_path, files, namespace="shop")
        config, secret, *others = names(result)
        texts = [json.dumps(manifest.body) for manifest in result.manifests[2:]]
        assert [(t.count(config), t.count(secret)) for t in texts] == [user[1:] for user in users]
        assert others == ["p", "d", "j", "r", "i", "a", "far"]


def test_random_entries_do_not_change_a_hashed_name():
    def name(value):
        body = obj("Secret", "s", data={"random": b64(value)})
        manifest = Manifest(body, Origin("f"), volatile_paths=(("data", "random"),))
        return append_hashes([Entry(Key.of(body), manifest, Options(append_hash=True))])[0].key.name

    assert name("a") == name("b") != "s"


def test_reloaded_workloads_change_with_the_config_that_they_use(tmp_path):
    template = {"template": {"spec": pod()}}
    workloads = [
        obj("Deployment", "d", api="apps/v1", spec=template),
        obj("Job", "j", api="batch/v1", spec=template),
    ]

    def checksum(used="1", secret="1", unused="1", state=State.RELOADED):
        configs = [
            config_map("c", k=used),
            config_map("u", k=unused),
            obj("Secret", "s", stringData={"k": secret}),
        ]
        deployment, job, *_ = rendered(
            tmp_path, {"a.yaml": workloads + configs}, state=state
        ).manifests
        assert job.body == workloads[1]
        path = ("spec", "template", "metadata", "annotations", CHECKSUM_ANNOTATION)
        assert deployment.secret_paths == ((path,) if state is State.RELOADED else ())
        return dig(deployment.body, *path)

    assert checksum() == checksum(unused="2")
    assert len({checksum(), checksum(used="2"), checksum(secret="2")}) == 3
    assert checksum(state=State.PRESENT) is None


def test_fields_that_contain_a_secret_are_marked():
    data = {
        "inside": "postgres://u:s3cr3t-pw@db",
        **{f"b{n}": b64("x" * n + "s3cr3t-pw tail") for n in range(3)},
        "pin": "pin=417",
        "other": "14170",
        "one": "1",
        "flag": "true",
    }
    body = obj("Thing", "t", data=data, spec={"users": {"s3cr3t-pw": "x"}, "n": 417, "replicas": 1})
    (marked,) = mark_secrets([Manifest(body, Origin("f"))], {"s3cr3t-pw\n", "417", "1", "true", ""})
    assert hidden(marked) == [
        "data.b0",
        "data.b1",
        "data.b2",
        "data.inside",
        "data.pin",
        "spec.n",
        "spec.users",
    ]

"""Each case gets the expected finding offline, and the same yes or no from a real API server."""

import json
from pathlib import Path

import pytest

from reconciler.formats.yaml_reader import read_value
from reconciler.model.fields import parse_path, with_field
from reconciler.model.objects import Manifest, Origin
from reconciler.sandbox.tools import KUBERNETES_VERSION
from reconciler.settings.schema import Validation
from reconciler.validate.check import validate

CRD = read_value(Path(__file__).with_name("widgets.yaml").read_bytes(), "widgets.yaml")
CONTAINER = "spec.containers[0]"
BASES = {
    "Widget": "{apiVersion: validate.example.com/v1, spec: {}}",
    "Pod": "{apiVersion: v1, spec: {containers: [{name: web, image: web}]}}",
    "Secret": "{apiVersion: v1}",
    "ConfigMap": "{apiVersion: v1}",
    "LimitRange": "{apiVersion: v1}",
    "Role": "{apiVersion: rbac.authorization.k8s.io/v1}",
    "RoleBinding": "{apiVersion: rbac.authorization.k8s.io/v1}",
    "PodDisruptionBudget": "{apiVersion: policy/v1}",
    "PriorityClass": "{apiVersion: scheduling.k8s.io/v1}",
    "CSIDriver": "{apiVersion: storage.k8s.io/v1}",
    "DeviceClass": "{apiVersion: resource.k8s.io/v1}",
    "EndpointSlice": "{apiVersion: discovery.k8s.io/v1}",
}
# Kind, field, its value, and the finding, if any.
CASES = [
    ("Pod", "metadata.creationTimestamp", "null", ""),
    ("Pod", "metadata.labels", "{v: 1}", "metadata.labels.v: must be text, not a whole number"),
    ("Pod", "spec.containers", "null", "spec.containers: is required"),
    ("Pod", "spec.containers", "{name: a}", "must be a list, not a mapping"),
    ("Pod", "spec.hostNetwork", "'true'", "must be a boolean, not text"),
    ("Pod", "spec.securityContext.sysctls", "[{name: kernel.shm_rmid_forced}]", ""),
    ("Pod", f"{CONTAINER}.imagePullpolicy", "Always", "Did you mean 'imagePullPolicy'?"),
    ("Pod", f"{CONTAINER}.limits", "{cpu: 1}", "It is a field of resources"),
    ("Pod", f"{CONTAINER}.nodeSelector", "{a: b}", "It is a field of the level above"),
    ("Pod", f"{CONTAINER}.resources", "null", ""),
    ("Pod", f"{CONTAINER}.resources.limits", "{cpu: 0.5, memory: 1Gi}", ""),
    ("Pod", f"{CONTAINER}.resources.limits", "{cpu: '.5', memory: '1e9'}", ""),
    ("Pod", f"{CONTAINER}.resources.limits", "{memory: 1GB}", "must be a quantity"),
    ("Pod", f"{CONTAINER}.resources.limits", "{memory: 1K}", "must be a quantity"),
    ("Pod", f"{CONTAINER}.resources.limits", "{memory: ''}", "must be a quantity"),
    ("Pod", f"{CONTAINER}.livenessProbe.httpGet", "{port: http, httpHeaders: [{name: A}]}", ""),
    ("Pod", f"{CONTAINER}.livenessProbe.httpGet", "{port: 1.5}", "a whole number or text"),
    ("Pod", f"{CONTAINER}.ports", "[{containerPort: '80'}]", "Write it without quotes."),
    ("Pod", f"{CONTAINER}.ports", "[{containerPort: 3000000000}]", "fits in 32 bits"),
    ("Pod", f"{CONTAINER}.ports", "[{containerPort: 53}, {containerPort: 53, protocol: UDP}]", ""),
    (
        "Pod",
        f"{CONTAINER}.ports",
        "[{containerPort: 53}, {containerPort: 53, protocol: TCP}]",
        "ports[1]: has the same containerPort and protocol as item 0",
    ),
    ("Pod", f"{CONTAINER}.env", "[{name: A}, {name: A}]", "env[1]: has the same name"),
    ("Pod", f"{CONTAINER}.env", "[{name: A, value: true}]", "Put the value in quotes."),
    ("Pod", f"{CONTAINER}.env", "[null]", "env[0]: is empty"),
    ("Secret", "data", '{a: "YWJj\\nZA==", b: ""}', ""),
    ("Secret", "data", "{a: YWJjZA}", "data.a: must be base64"),
    ("ConfigMap", "data", "{a: null}", ""),
    ("ConfigMap", "spec", "{}", "spec: unknown field"),
    ("Role", "rules", "[{apiGroups: [''], resources: [pods]}]", "rules[0].verbs: is required"),
    ("RoleBinding", "roleRef", "{kind: Role, name: a}", ""),
    ("PodDisruptionBudget", "status", "{}", ""),
    ("LimitRange", "spec", "{}", ""),
    ("PriorityClass", "description", "low", ""),
    ("CSIDriver", "metadata.labels", "{}", ""),
    ("DeviceClass", "metadata.labels", "{}", ""),
    ("EndpointSlice", "addressType", "IPv4", ""),
    ("Widget", "metadata.name", "much-too-long", "must have a length of at most 8"),
    ("Widget", "metadata.label", "{}", "Did you mean 'labels'?"),
    ("Widget", "status", "{phase: ''}", ""),
    ("Widget", "spec.mode", "null", ""),
    ("Widget", "spec.mode", "Fast", 'spec.mode: must be one of ["fast", "slow"]'),
    ("Widget", "spec.size", "9", ""),
    ("Widget", "spec.size", "0", "must be more than 0"),
    ("Widget", "spec.size", "10", "must be at most 9"),
    ("Widget", "spec.size", "true", "must be a whole number, not a boolean"),
    ("Widget", "spec.ratio", "0.3", ""),
    ("Widget", "spec.ratio", "0.35", "must be a multiple of 0.1"),
    ("Widget", "spec.port", "80", ""),
    ("Widget", "spec.port", "http", ""),
    ("Widget", "spec.port", "[80]", "must be a whole number or text, not a list"),
    ("Widget", "spec.word", "Éclair", ""),
    ("Widget", "spec.word", "eclair", "must match"),
    ("Widget", "spec.since", "2030-01-31T12:00:00+01:00", ""),
    ("Widget", "spec.since", "yesterday", "must be a time"),
    ("Widget", "spec.free", "{x: {z: [1]}}", ""),
    ("Widget", "spec.anything", "[1, {a: b}]", ""),
    ("Widget", "spec.limits", "{a: x}", "spec.limits.a: must be a whole number"),
    ("Widget", "spec.limits", "{a: 1, b: 2}", "must have at most 1 field(s)"),
    ("Widget", "spec.inner", "{apiVersion: v1, kind: A, metadata: {name: a}, x: 1}", ""),
    ("Widget", "spec.inner", "{apiVersion: v1}", "spec.inner.kind: is required"),
    ("Widget", "spec.pair", "{left: null, right: a}", ""),
    ("Widget", "spec.pair", "{left: a, right: null}", "spec.pair.right: is required"),
    ("Widget", "spec.tags", "[]", "must have at least 1 item(s)"),
    ("Widget", "spec.tags", "[a, a]", "has the same value as item 0"),
    ("Widget", "spec.tags", "[a, null]", "spec.tags[1]: is empty"),
    ("Widget", "spec.slots", "[{name: a}, {name: a, side: right}]", ""),
    ("Widget", "spec.slots", "[{name: a}, {name: a, side: left}]", "the same name and side"),
    ("Widget", "spec.address", "{value: '::1'}", ""),
    ("Widget", "spec.address", "{type: Host, value: web}", ""),
    ("Widget", "spec.address", "{value: web}", "must fit exactly one of"),
    ("Widget", "apiVersion", "validate.example.com/v1beta1", "Use validate.example.com/v1."),
]


@pytest.fixture(scope="module")
def home(kubectl):
    kubectl.apply(CRD)
    kubectl("wait", "--for=condition=Established", "crd", CRD["metadata"]["name"])
    return kubectl.new_namespace()


@pytest.mark.parametrize(("kind", "field", "value", "finding"), CASES)
def test_offline_and_server_agree(kubectl, home, kind, field, value, finding):
    body = read_value(BASES[kind], "base") | {"kind": kind, "metadata": {"name": "a"}}
    body = with_field(body, parse_path(field), read_value(f"value: {value}", "case")["value"])

    manifests = [Manifest(obj, Origin("a.yaml")) for obj in (CRD, body)]
    found = validate(manifests, Validation(version=KUBERNETES_VERSION))
    server = kubectl.run(
        *("apply", "--server-side", "--dry-run=server", "-n", home, "-f", "-"),
        input=json.dumps(body),
    )

    assert found.warnings == ()
    assert [finding in str(error) for error in found.errors] == [True] * bool(finding), found
    assert bool(server.returncode) == bool(finding), server.stderr


def test_a_field_that_the_server_would_drop_in_silence_is_reported(kubectl, home):
    body = {
        "apiVersion": "validate.example.com/v1",
        "kind": "Widget",
        "metadata": {"name": "a"},
        "spec": {"free": {"closed": {"b": "c"}}},
    }
    stored = kubectl(
        *("apply", "--server-side", "--dry-run=server", "-n", home, "-f", "-", "-o", "json"),
        input=json.dumps(body),
    )
    found = validate([Manifest(obj, Origin("a.yaml")) for obj in (CRD, body)], Validation())

    assert json.loads(stored)["spec"]["free"] == {"closed": {}}
    assert [error.message for error in found.errors] == ["spec.free.closed.b: unknown field"]

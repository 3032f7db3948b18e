import json
import random

import pytest

from reconciler.formats.yaml_reader import read_value
from reconciler.health.judge import Judge
from reconciler.health.pods import trouble
from reconciler.model.fields import leaves, with_field
from reconciler.model.health import Health
from reconciler.model.options import parse_condition
from tests.support.paths import CORPUS, needs_corpus

GROUPS = {
    **dict.fromkeys(("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet"), "apps/"),
    **dict.fromkeys(("Job", "CronJob"), "batch/"),
    "Ingress": "networking.k8s.io/",
    "HorizontalPodAutoscaler": "autoscaling/",
    "CustomResourceDefinition": "apiextensions.k8s.io/",
    "APIService": "apiregistration.k8s.io/",
    "DeploymentConfig": "apps.openshift.io/",
    "Route": "route.openshift.io/",
    "Widget": "example.com/",
}
SEEN = "observedGeneration: 2"
ONE = f"{SEEN}, replicas: 1, updatedReplicas: 1, availableReplicas: 1"
THREE = f"{SEEN}, replicas: 3, readyReplicas: 3"
ON_DELETE = "updateStrategy: {type: OnDelete}"
PARTITION = "replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}"
NODES = f"{SEEN}, desiredNumberScheduled: 2, numberAvailable: 2"
PULLING = "{name: web, state: {waiting: {reason: ImagePullBackOff, message: Back-off}}}"


def says(*conditions):
    """From `Type Status [Reason [observedGeneration]]`."""
    names = ("type", "status", "reason", "observedGeneration")
    entries = [dict(zip(names, words.split(), strict=False)) for words in conditions]
    return f"conditions: {json.dumps(entries)}"


LATE = says("Progressing False ProgressDeadlineExceeded")
ROLLED_OUT = says("Progressing True NewReplicationControllerAvailable")
# By kind: spec, status and the verdict, for an object at generation 2.
CASES = {
    "Deployment": [
        ("", "", "progressing"),
        ("replicas: 0", "", "progressing"),
        ("replicas: 0", SEEN, "healthy"),
        ("replicas: 0", ONE, "progressing"),
        ("", ONE, "healthy"),
        ("", ONE.replace(SEEN, "observedGeneration: 1"), "progressing"),
        ("", ONE.replace(" replicas: 1", " replicas: 2"), "progressing"),
        ("paused: true", "", "suspended"),
        ("", f"{SEEN}, {LATE}", "terminal"),
        ("", f"observedGeneration: 1, {LATE}", "progressing"),
        ("", f"{SEEN}, {says('ReplicaFailure True FailedCreate')}", "degraded"),
    ],
    "StatefulSet": [
        ("replicas: 3", f"{THREE}, updatedReplicas: 3", "healthy"),
        ("replicas: 3", f"{THREE}, updatedReplicas: 2", "progressing"),
        ("replicas: 3, minReadySeconds: 5", f"{THREE}, updatedReplicas: 3", "progressing"),
        ("replicas: 2", f"{THREE}, updatedReplicas: 3", "progressing"),
        (f"replicas: 3, {ON_DELETE}", THREE, "healthy"),
        (f"replicas: 4, {ON_DELETE}", THREE, "progressing"),
        (PARTITION, f"{THREE}, updatedReplicas: 1", "healthy"),
        (PARTITION, THREE, "progressing"),
        ("replicas: 0", SEEN, "healthy"),
    ],
    "DaemonSet": [
        ("", "desiredNumberScheduled: 0", "progressing"),
        ("", f"{SEEN}, desiredNumberScheduled: 0", "healthy"),
        ("", f"{NODES}, updatedNumberScheduled: 1", "progressing"),
        ("", f"{NODES}, updatedNumberScheduled: 2", "healthy"),
        (ON_DELETE, NODES, "healthy"),
        (ON_DELETE, f"{SEEN}, desiredNumberScheduled: 2", "progressing"),
    ],
    "ReplicaSet": [("", ONE, "healthy"), ("replicas: 2", ONE, "progressing")],
    "ReplicationController": [("", f"{SEEN}, {says('ReplicaFailure True')}", "degraded")],
    "DeploymentConfig": [
        ("", f"{ONE}, {ROLLED_OUT}", "healthy"),
        ("test: true", f"{SEEN}, {ROLLED_OUT}", "healthy"),
        ("", f"{ONE}, {says('Progressing Unknown')}", "progressing"),
        ("", f"{ONE}, {LATE}", "terminal"),
        ("replicas: 0", SEEN, "healthy"),
    ],
    "Job": [
        ("", "failed: 2, active: 1", "progressing"),
        ("", says("Complete True"), "healthy"),
        ("", says("FailureTarget True"), "degraded"),
        ("suspend: true", says("Failed True"), "terminal"),
        ("suspend: true", "", "suspended"),
    ],
    "CronJob": [("", "", "healthy"), ("suspend: true", "", "suspended")],
    "Pod": [
        ("", "phase: Running", "progressing"),
        ("", f"phase: Running, {says('Ready True')}", "healthy"),
        ("", "phase: Succeeded", "healthy"),
        ("", "phase: Failed", "terminal"),
        ("", says("PodScheduled False Unschedulable"), "progressing"),
        ("", f"containerStatuses: [{PULLING}]", "degraded"),
    ],
    "PersistentVolumeClaim": [
        ("", "phase: Pending", "progressing"),
        ("", "phase: Bound", "healthy"),
        ("", "phase: Lost", "terminal"),
    ],
    "Service": [("", "", "healthy"), ("type: LoadBalancer", "", "progressing")],
    "Ingress": [("", "", "progressing"), ("", "loadBalancer: {ingress: [{ip: a}]}", "healthy")],
    "Route": [
        ("host: a", f"ingress: [{{host: a, {says('Admitted True')}}}]", "healthy"),
        ("host: b", f"ingress: [{{host: a, {says('Admitted True')}}}]", "progressing"),
        ("", f"ingress: [{{{says('Admitted True')}}}, {{{says('Admitted False')}}}]", "degraded"),
    ],
    "HorizontalPodAutoscaler": [
        ("", "", "healthy"),
        ("", says("AbleToScale True", "ScalingActive False FailedGetResourceMetric"), "healthy"),
        ("", says("ScalingActive False AmbiguousSelector"), "degraded"),
        ("", says("AbleToScale False FailedGetScale"), "degraded"),
    ],
    "CustomResourceDefinition": [
        ("", "conditions: null", "progressing"),
        ("", says("Established True"), "healthy"),
        ("", says("NamesAccepted False", "Established True"), "terminal"),
    ],
    "APIService": [
        ("", says("Available False MissingEndpoints"), "progressing"),
        ("", says("Available True"), "healthy"),
    ],
    "ConfigMap": [("", "", "healthy")],
    "Widget": [
        ("", "", "healthy"),
        ("", "observedGeneration: -1", "progressing"),
        ("", f"observedGeneration: '1', {says('Ready True')}", "progressing"),
        ("", f"observedGeneration: c45557fd9, {says('Ready True')}", "healthy"),
        ("", says("Ready True Done 1"), "progressing"),
        ("", says("Stalled True Broken 1", "Ready True Done 2"), "healthy"),
        ("", says("Stalled True"), "terminal"),
        ("", says("Reconciling True", "Ready True"), "progressing"),
        ("", says("Ready False Creating"), "progressing"),
        ("", says("Ready False InstallFailed"), "degraded"),
        ("", says("Ready False InstallFailed", "Ready True"), "healthy"),
        ("", "conditions: [{type: Ready, status: false}]", "progressing"),
        ("", says("Available True", "Progressing False AsExpected"), "healthy"),
        ("", says("Available True", "Progressing True Upgrading"), "progressing"),
        ("", says("Available True", "Degraded True"), "degraded"),
        ("", says("NotReady True Creating"), "progressing"),
        ("", says("Accepted True", "Programmed Unknown Pending"), "progressing"),
        (
            "",
            f"parents: [{{{says('Accepted False')}}}, {{{says('Accepted True')}}}]",
            "progressing",
        ),
        ("", "phase: Failed", "degraded"),
        ("", "state: in-progress", "progressing"),
        ("", "phase: Humming", "healthy"),
        ("suspend: true", "observedGeneration: -1", "suspended"),
    ],
}
ROWS = [(kind, *case) for kind, cases in CASES.items() for case in cases]


def make(kind, spec="", status="", **metadata):
    return read_value(f"spec: {{{spec}}}\nstatus: {{{status}}}", "case") | {
        "apiVersion": GROUPS.get(kind, "") + "v1",
        "kind": kind,
        "metadata": {"name": "a", "generation": 2, **metadata},
    }


def outcome(obj, wait_for=None):
    verdict = Judge().assess(obj, wait_for and parse_condition(wait_for))
    return "terminal" if verdict.terminal else verdict.health


@pytest.mark.parametrize(("kind", "spec", "status", "expected"), ROWS)
def test_verdict(kind, spec, status, expected):
    assert outcome(make(kind, spec, status)) == expected
    assert outcome(make(kind, spec, status, deletionTimestamp="2030")) == "progressing"


def test_a_kind_in_another_letter_case_keeps_its_rule():
    assert outcome(make("Job", "", says("Failed True")) | {"kind": "JOB"}) == "terminal"


def test_missing():
    assert outcome(None) == outcome(None, "type=Ready") == "missing"


@pytest.mark.parametrize(("changed", "expected"), [("09:00", "terminal"), ("11:00", "degraded")])
def test_a_deadline_missed_before_the_last_change_does_not_end_the_wait(changed, expected):
    writes = [
        {"time": f"2030-01-01T{changed}:00Z", "fieldsV1": {"f:spec": {}}},
        {"time": "2030-01-01T12:00:00Z", "fieldsV1": {"f:status": {}}, "subresource": "status"},
    ]
    obj = make("Deployment", "", f"{SEEN}, {LATE}", managedFields=writes)
    obj["status"]["conditions"][0]["lastUpdateTime"] = "2030-01-01T10:00:00Z"
    assert outcome(obj) == expected


@pytest.mark.parametrize(
    "mark", [{"helm.sh/hook": "pre-install"}, {"argocd.argoproj.io/hook": "PreSync"}]
)
def test_a_hook_pod_must_finish(mark):
    hook = make("Pod", "", says("Ready True"), annotations=mark)
    assert outcome(hook) == "progressing"


def test_an_autoscaler_read_as_v1():
    entries = says("AbleToScale False FailedGetScale").removeprefix("conditions: ")
    annotations = {"autoscaling.alpha.kubernetes.io/conditions": entries}
    assert outcome(make("HorizontalPodAutoscaler", annotations=annotations)) == "degraded"


@pytest.mark.parametrize(
    ("kind", "status", "wait_for", "expected"),
    [
        ("Widget", says("Warm True"), "type=warm", "healthy"),
        ("Widget", says("Warm True Sun"), "type=Warm,reason=Fire", "progressing"),
        ("Widget", says("Warm True Sun 1"), "type=Warm", "progressing"),
        ("Widget", "", "type=Warm,status=False", "progressing"),
        ("Deployment", says("Available True"), "type=Available", "progressing"),
        ("Job", says("Failed True"), "type=Complete", "terminal"),
        ("Job", says("Failed True"), "type=Failed", "healthy"),
    ],
)
def test_wait_for(kind, status, wait_for, expected):
    assert outcome(make(kind, "", status), wait_for) == expected


@pytest.mark.parametrize(
    ("group", "kind", "covered"),
    [
        ("", "ConfigMap", False),
        ("", "Secret", False),
        ("policy", "PodDisruptionBudget", False),
        ("rbac.authorization.k8s.io", "Role", False),
        ("networking.k8s.io", "NetworkPolicy", False),
        ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration", False),
        ("networking.k8s.io", "Ingress", True),
        ("gateway.networking.k8s.io", "Gateway", True),
        ("example.com", "Secret", True),
    ],
)
def test_covers(group, kind, covered):
    assert Judge().covers(group, kind) is covered


@pytest.mark.parametrize(
    ("status", "expected"),
    [
        (f"containerStatuses: [{PULLING}]", "container web: ImagePullBackOff: Back-off"),
        (f"initContainerStatuses: [{PULLING}]", "init container web: ImagePullBackOff: Back-off"),
        ("containerStatuses: [{name: a, state: {waiting: {reason: ContainerCreating}}}]", ""),
        ("initContainerStatuses: [{name: a, state: {terminated: {exitCode: 0}}}]", ""),
        (
            "initContainerStatuses: [{name: a, ready: false, state: {running: {}}}]",
            "init container a: running but not ready",
        ),
        (
            "containerStatuses: [{name: a, state: {waiting: {reason: CrashLoopBackOff}},"
            " lastState: {terminated: {reason: OOMKilled, exitCode: 137, message: its log}}}]",
            "container a: CrashLoopBackOff (last run: OOMKilled, exit code 137)",
        ),
        (says("PodScheduled False Unschedulable"), "Unschedulable"),
        ('phase: Failed, reason: Evicted, message: "low\\n\\e[0m"', "Evicted: low [0m"),
    ],
)
def test_trouble(status, expected):
    assert trouble(make("Pod", "", status)) == expected


def test_no_malformed_object_raises():
    junk = [None, "", "x", "²", -1, 1.5, True, [], [None], [[]], {}, {"type": {}}]
    rng = random.Random(4)
    for kind, spec, status, _ in ROWS:
        obj = make(kind, spec, status)
        paths = [path[:n] for path, _ in leaves(obj) for n in range(1, len(path) + 1)]
        for _ in range(40):
            damaged = with_field(obj, rng.choice(paths), rng.choice(junk))
            verdict = Judge().assess(damaged, rng.choice([None, parse_condition("type=Ready")]))
            assert verdict.health is Health.DEGRADED or not verdict.terminal
            assert trouble(damaged).isprintable()


@needs_corpus
def test_agreement_with_argo_cd():
    folder = CORPUS / "health"
    differences = {
        name: (theirs, ours)
        for name, theirs in json.loads((folder / "verdicts.json").read_text()).items()
        if (ours := Judge().assess(read_value((folder / name).read_bytes(), name)).health)
        != theirs.lower()
    }
    assert differences == {"deploymentconfig-degraded.yaml": ("Degraded", "progressing")}

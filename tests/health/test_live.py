"""Verdicts on what the real controllers write."""

import json

from reconciler.health.judge import Judge
from reconciler.health.pods import trouble
from reconciler.model.options import parse_condition
from tests.support.waiting import eventually


def workload(kind, image="web", **spec):
    labels = {"app": kind.lower()}
    pod = {
        "metadata": {"labels": labels},
        "spec": {"containers": [{"name": "web", "image": image}]},
    }
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": "web"},
        "spec": {"selector": {"matchLabels": labels}, "template": pod, **spec},
    }


def write(kubectl, namespace, obj):
    args = ("--server-side", "-n", namespace, "-f", "-", "-o", "json", "--show-managed-fields")
    return json.loads(kubectl("apply", *args, input=json.dumps(obj)))


def verdict(kubectl, namespace, kind, wait_for=None):
    live = kubectl.json("get", kind, "web", "-n", namespace, "--show-managed-fields")
    return Judge().assess(live, wait_for)


def test_workloads_progress_on_each_write_and_then_settle(kubectl, namespace):
    kinds = ("Deployment", "StatefulSet", "DaemonSet")
    for image in ("web:1", "web:2"):
        for kind in kinds:
            written = write(kubectl, namespace, workload(kind, image))
            assert Judge().assess(written).health == "progressing"
        eventually(lambda: all(verdict(kubectl, namespace, k).health == "healthy" for k in kinds))


def test_a_paused_deployment_meets_its_condition(kubectl, namespace):
    paused = parse_condition("type=Progressing,status=Unknown,reason=DeploymentPaused")
    written = write(kubectl, namespace, workload("Deployment", paused=True))
    assert Judge().assess(written).health == "suspended"
    eventually(lambda: verdict(kubectl, namespace, "Deployment", paused).health == "healthy")


def test_a_bad_image_is_terminal_until_it_is_repaired(kubectl, namespace):
    write(kubectl, namespace, workload("Deployment", "web:missing", progressDeadlineSeconds=1))
    eventually(lambda: verdict(kubectl, namespace, "Deployment").terminal)
    (pod,) = kubectl.json("get", "pods", "-n", namespace)["items"]
    assert trouble(pod).startswith(("container web: ImagePullBackOff", "container web: ErrImage"))

    assert not Judge().assess(write(kubectl, namespace, workload("Deployment"))).terminal
    eventually(lambda: verdict(kubectl, namespace, "Deployment").health == "healthy")

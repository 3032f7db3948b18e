from ipaddress import ip_address

import pytest

from reconciler.model.fields import dig
from reconciler.sandbox.node.writes import SIMULATE
from tests.support.waiting import eventually


def make(api_version, kind, name, spec, simulate=None):
    metadata = {"name": name, "annotations": {SIMULATE: simulate} if simulate else {}}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}


def pod_spec(image="web", **more):
    return {"containers": [{"name": "main", "image": image}], **more}


def workload(kind, name, image="web", **more):
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec(image)}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **more}
    return make("apps/v1", kind, name, spec)


def job(name, image, policy, **more):
    template = {"spec": pod_spec(image, restartPolicy=policy)}
    return make("batch/v1", "Job", name, {"template": template, **more})


def claim(name, simulate=None, **more):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    return make("v1", "PersistentVolumeClaim", name, spec | more, simulate)


def conditions(status):
    return {one["type"]: one["status"] for one in status.get("conditions", [])}


@pytest.fixture
def apply(kubectl, namespace):
    return lambda *objects: kubectl.apply(*objects, namespace=namespace)


@pytest.fixture
def items(kubectl, namespace):
    return lambda kinds: kubectl.json("get", kinds, "-n", namespace)["items"]


@pytest.fixture
def statuses(items):
    return lambda kinds: {one["metadata"]["name"]: one.get("status", {}) for one in items(kinds)}


def summary(status):
    containers = status.get("initContainerStatuses", []) + status.get("containerStatuses", [])
    states = [state for one in containers for state in one["state"].items()]
    reasons = [details.get("reason", state) for state, details in states]
    return status["phase"], conditions(status).get("Ready") == "True", *reasons


def test_each_kind_of_pod(apply, statuses, items):
    def init(image, **more):
        return pod_spec(initContainers=[{"name": "init", "image": image, **more}])

    def once(image):
        return pod_spec(image, restartPolicy="Never")

    waits = "PodInitializing"
    table = {
        "plain": (pod_spec(), None, ("Running", True, "running")),
        "once": (once("web"), None, ("Succeeded", False, "Completed")),
        "once-crash": (once("crash"), None, ("Failed", False, "Error")),
        "once-held": (once("web"), "running", ("Running", True, "running")),
        "missing": (pod_spec("web:missing"), None, ("Pending", False, "ImagePullBackOff")),
        "crash": (pod_spec("crash:1"), None, ("Running", False, "CrashLoopBackOff")),
        "overruled": (pod_spec("crashlytics"), "Running", ("Running", True, "running")),
        "unready": (pod_spec(), "unready", ("Running", False, "running")),
        "pending": (pod_spec(), "pending", ("Pending", False)),
        "typo": (pod_spec(), "runing", ("Pending", False)),
        "init": (init("web"), None, ("Running", True, "Completed", "running")),
        "init-crash": (init("crash"), None, ("Pending", False, "CrashLoopBackOff", waits)),
        "sidecar": (init("x", restartPolicy="Always"), None, ("Running", True, *["running"] * 2)),
    }
    apply(*(make("v1", "Pod", name, spec, asked) for name, (spec, asked, _) in table.items()))
    expected = {name: row[2] for name, row in table.items()}
    eventually(lambda: {k: summary(v) for k, v in statuses("pods").items()} == expected)
    addresses = [status["podIP"] for status in statuses("pods").values() if "podIP" in status]
    assert len(set(addresses)) == len(table) - 2
    assert all(ip_address(address).is_loopback for address in addresses)
    warnings = [
        ("crash", "BackOff"),
        ("init-crash", "BackOff"),
        ("missing", "Failed"),
        ("pending", "FailedScheduling"),
        ("typo", "FailedScheduling"),
        ("unready", "Unhealthy"),
    ]
    eventually(
        lambda: (
            sorted((e["involvedObject"]["name"], e["reason"]) for e in items("events")) == warnings
        )
    )


def test_a_live_pod_follows_its_annotation(kubectl, namespace, apply, statuses):
    for asked, expected in [
        ("pending", ("Pending", False)),
        ("crash", ("Running", False, "CrashLoopBackOff")),
        (None, ("Running", True, "running")),
        ("succeeded", ("Succeeded", False, "Completed")),
    ]:
        apply(make("v1", "Pod", "web", pod_spec(), asked))
        eventually(lambda expected=expected: summary(statuses("pods")["web"]) == expected)


def test_workloads_roll_out_and_are_collected(kubectl, namespace, apply, items):
    names = ["deployment/a", "statefulset/b", "daemonset/c"]
    for image in ("web:1", "web:2"):
        apply(
            workload("Deployment", "a", image, replicas=3),
            workload("StatefulSet", "b", image, replicas=2, volumeClaimTemplates=[claim("data")]),
            workload("DaemonSet", "c", image),
        )
        eventually(
            lambda image=image: (
                [
                    (dig(pod, "spec", "containers", 0, "image"), pod["status"]["phase"])
                    for pod in items("pods")
                ]
                == [(image, "Running")] * 6
            )
        )
    for name in names:
        kubectl("rollout", "status", name, "-n", namespace, "--timeout=60s")
    kubectl("delete", *names, "-n", namespace)
    eventually(lambda: not items("pods,replicasets"))
    kubectl("delete", "namespace", namespace, "--timeout=100s")
    assert items("pvc") == []


def test_jobs_complete_fail_and_expire(apply, statuses):
    apply(
        job("good", "web", "OnFailure"),
        job("bad", "crash", "Never", backoffLimit=0),
        job("looping", "crash", "OnFailure"),
        job("brief", "web", "Never", ttlSecondsAfterFinished=0),
    )

    def endings():
        return {
            name: conditions(status).keys() & {"Complete", "Failed"}
            for name, status in statuses("jobs").items()
        }

    eventually(
        lambda: endings() == {"good": {"Complete"}, "bad": {"Failed"}, "looping": {"Failed"}}
    )


def test_claims_are_bound_protected_and_reclaimed(kubectl, namespace, apply, items, statuses):
    def phases():
        return {name: status["phase"] for name, status in statuses("pvc").items()}

    lazy = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "StorageClass",
        "metadata": {"name": namespace},
        "provisioner": "example.test/disk",
        "volumeBindingMode": "WaitForFirstConsumer",
    }
    apply(lazy, claim("held", "pending"), claim("lazy", storageClassName=namespace), claim("plain"))
    eventually(lambda: phases() == {"held": "Pending", "lazy": "Pending", "plain": "Bound"})
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "lazy"}}]
    apply(make("v1", "Pod", "user", pod_spec(volumes=volumes)))
    eventually(lambda: phases()["lazy"] == "Bound")
    volume = kubectl.json("get", "pvc", "lazy", "-n", namespace)["spec"]["volumeName"]
    kubectl("delete", "pvc", "lazy", "plain", "-n", namespace, "--wait=false")
    eventually(lambda: phases().keys() == {"held", "lazy"})
    kubectl("delete", "pod", "user", "-n", namespace)
    eventually(lambda: not kubectl("get", "pv", volume, "--ignore-not-found"))
    kubectl("delete", "storageclass", namespace)


def test_load_balancers_and_ingresses_get_an_address(apply, statuses):
    balanced = {"type": "LoadBalancer", "ports": [{"port": 80}]}
    backend = {"defaultBackend": {"service": {"name": "open", "port": {"number": 80}}}}
    apply(
        make("v1", "Service", "held", balanced, "pending"),
        make("v1", "Service", "open", balanced),
        make("networking.k8s.io/v1", "Ingress", "door", backend),
    )
    eventually(
        lambda: (
            {
                name: dig(status, "loadBalancer", "ingress", 0, "ip")
                for name, status in statuses("services,ingresses").items()
            }
            == {"held": None, "open": "127.0.0.1", "door": "127.0.0.1"}
        )
    )


def test_openshift_kinds(namespace, apply, items, statuses):
    def config(name, spec):
        return make("apps.openshift.io/v1", "DeploymentConfig", name, spec)

    apply(
        config("odd", {"template": "not a template"}),
        config("good", {"replicas": 2, "template": {"spec": pod_spec()}}),
        config("bad", {"template": {"spec": pod_spec("missing")}}),
        make("route.openshift.io/v1", "Route", "open", {}),
        make("route.openshift.io/v1", "Route", "taken", {"host": "a.test"}, "failed"),
        make("template.openshift.io/v1", "Template", "a", {"any": 1}),
        make("image.openshift.io/v1", "ImageStream", "a", {"any": 1}),
        make("build.openshift.io/v1", "BuildConfig", "a", {"any": 1}),
    )
    assert [one["spec"] for one in items("templates,is,bc")] == [{"any": 1}] * 3
    eventually(lambda: all(statuses("dc,routes").values()))
    found = statuses("dc,routes")
    assert found["good"]["availableReplicas"] == 2
    assert conditions(found["good"]) == {"Available": "True", "Progressing": "True"}
    assert conditions(found["bad"]) == {"Available": "False", "Progressing": "False"}
    assert found["open"]["ingress"][0]["host"] == f"open-{namespace}.apps.sandbox.test"
    assert conditions(found["open"]["ingress"][0]) == {"Admitted": "True"}
    assert conditions(found["taken"]["ingress"][0]) == {"Admitted": "False"}


def test_logs_fail_without_dialling_a_kubelet(kubectl, namespace, apply, statuses):
    apply(make("v1", "Pod", "web", pod_spec()))
    eventually(lambda: statuses("pods")["web"]["phase"] == "Running")
    assert "addresses" not in kubectl.json("get", "node", "sandbox")["status"]
    assert "no preferred addresses" in kubectl.run("logs", "web", "-n", namespace).stderr

"""`reconciler inventory` and `reconciler-inventory` on two real servers, read by real Ansible."""

import json
import os
import subprocess
import sys
import threading

import pytest

from reconciler.sandbox.control_plane import Sandbox
from tests.support.cluster import Kubectl
from tests.support.inventory import PROGRAMS, ansible, pod, route, seen_by_a_playbook, service
from tests.support.waiting import eventually

LABELS = {"app.kubernetes.io/name": "my-app", "a": "yes", "b": "0644", "c": "1e3", "d": ""}
ANNOTATIONS = {
    "product": "{{ 7*7 }}",
    "block": "{% x %}",
    "comment": "a {# b #}",
    "header": "#jinja2:variable_start_string:'[[',variable_end_string:']]'\n[[ 7*7 ]]",
    "time": "12:30",
    "lines": "é 😀\r\n\x85\u2028\t\\ \"'\n",
}
SCRIPT = PROGRAMS / "reconciler-inventory"


def run(*command, code=0, **variables):
    done = subprocess.run(
        command, env=os.environ | variables, capture_output=True, encoding="utf-8", timeout=120
    )
    assert done.returncode == code, done.stderr
    assert "Traceback" not in done.stderr
    return done


def inventory(*arguments, code=0):
    return run(sys.executable, "-m", "reconciler", "inventory", *arguments, code=code)


@pytest.fixture(scope="module")
def west(tmp_path_factory):
    """Plain Kubernetes with no node, so that its pods stay pending."""
    with Sandbox(tmp_path_factory.mktemp("west"), controllers=False, node=False) as running:
        yield running


@pytest.fixture(scope="module")
def shop(kubectl, west):
    """A namespace that both clusters have, with the same names in it."""
    name = kubectl.new_namespace()
    Kubectl(west)("create", "namespace", name)
    for one in (kubectl, Kubectl(west)):
        one.apply(
            pod("web", ("main", "side"), labels=LABELS, annotations=ANNOTATIONS),
            service("web", type="NodePort", selector={"a": "yes"}, ports=[{"port": 80}]),
            service("headless", clusterIP="None"),
            service("outside", type="ExternalName", externalName="db.example.test"),
            namespace=name,
        )
    ported = route("ported", host="b.test", path="/b", port={"targetPort": "http"})
    kubectl.apply(route("web", host="a.test"), ported, namespace=name)
    eventually(lambda: "2/2" in kubectl("get", "pod", "web", "-n", name))
    return name


@pytest.fixture
def config(sandbox, west, shop, tmp_path):
    clusters = {
        name: {"kubeconfig": str(server.kubeconfig), "namespaces": [shop]}
        for name, server in (("east", sandbox), ("west", west))
    }
    path = tmp_path / "config.yaml"
    path.write_text(json.dumps({"inventory": {"path": "out/i.yaml"}, "clusters": clusters}))
    return path


def listed(source, home, **variables):
    return json.loads(ansible("ansible-inventory", "-i", source, "--list", home=home, **variables))


@pytest.mark.parametrize("form", ["yaml", "json", "script"])
def test_ansible_reads_every_form_and_evaluates_nothing(config, shop, tmp_path, form):
    source = SCRIPT if form == "script" else tmp_path / f"i.{form}"
    if form != "script":
        assert inventory("-c", config, "--inventory", source).stdout == ""
    variables = {"RECONCILER_CONFIG": str(config)}
    assert len(listed(source, tmp_path, **variables)["_meta"]["hostvars"]) == 12

    hosts = seen_by_a_playbook(source, tmp_path, "hostvars", **variables)
    hosts.pop("localhost", None)  # Older releases add it.
    for cluster in ("east", "west"):
        host = hosts[f"web_main.{shop}.{cluster}"]
        assert (host["annotations"], host["labels"]) == (ANNOTATIONS, LABELS)
        assert host["reconciler"]["clusters"][cluster] == {"stale": False}
    groups = host["groups"]
    assert set(groups["west"]) == {name for name in hosts if name.endswith(".west")}
    assert set(groups[f"namespace_{shop}".replace("-", "_")]) == set(hosts)
    pods = f"namespace_{shop}_pods".replace("-", "_")
    assert groups[f"east_{pods}"] == [f"web_main.{shop}.east", f"web_side.{shop}.east"]
    assert len(groups[pods]) == len(groups["label_app_kubernetes_io_name_my_app"]) == 4


def test_each_hosts_variables(config, shop, sandbox, west, kubectl):
    printed = inventory("-c", config, "-o", "json").stdout
    assert not (config.parent / "out").exists()
    assert sandbox.token not in printed and "last-applied" not in printed
    hosts = json.loads(printed)["all"]["hosts"]

    def has(host, /, **wanted):
        found = hosts[host.replace("NS", shop)]
        assert {name: found[name] for name in wanted} == wanted

    live = kubectl.json("get", "pod", "web", "-n", shop)
    has(
        "web_side.NS.east",
        object_type="pod",
        cluster_name="east",
        kube_namespace=shop,
        pod_name="web",
        pod_node_name=live["spec"]["nodeName"],
        pod_host_ip=live["status"]["hostIP"],
        pod_ip=live["status"]["podIP"],
        pod_phase="Running",
        pod_uid=live["metadata"]["uid"],
        pod_resource_version=live["metadata"]["resourceVersion"],
        pod_self_link=f"/api/v1/namespaces/{shop}/pods/web",
        container_name="side",
        container_image="web:1",
        container_state="Running",
        container_ready=True,
        ansible_connection="community.okd.oc",
        ansible_oc_pod="web",
    )
    has(
        "web_side.NS.west",
        pod_phase="Pending",
        pod_ip=None,
        container_state="Waiting",
        container_ready=False,
        ansible_connection="kubernetes.core.kubectl",
        ansible_kubectl_pod="web",
        ansible_kubectl_container="side",
        ansible_kubectl_namespace=shop,
        ansible_kubectl_context="sandbox",
        ansible_kubectl_kubeconfig=str(west.kubeconfig),
    )
    spec = kubectl.json("get", "service", "web", "-n", shop)["spec"]
    ports = [{"name": None, **spec["ports"][0]}]
    has("web.NS.svc.east", ports=ports, cluster_ip=spec["clusterIP"], selector={"a": "yes"})
    has("headless.NS.svc.west", type="ClusterIP", cluster_ip="None", ports=[])
    has("outside.NS.svc.west", cluster_ip=None, external_name="db.example.test")
    has("web.NS.route.east", object_type="route", host="a.test", path=None, route_port=None)
    has("ported.NS.route.east", path="/b", route_port={"targetPort": "http"})


def test_the_script_answers_for_one_host(config, shop):
    def ask(host):
        return json.loads(run(SCRIPT, "--host", host, RECONCILER_CONFIG=str(config)).stdout)

    assert ask(f"web_main.{shop}.west")["annotations"]["block"] == {"__ansible_unsafe": "{% x %}"}
    assert ask("nobody") == {}


def test_with_no_config_evicted_pods_and_plain_names(west, tmp_path):
    kubectl = Kubectl(west)
    for name in ("1st", "all"):
        kubectl("create", "namespace", name)
        kubectl.apply(pod("p", labels={"k": f"a{'-.'[name == 'all']}b"}), namespace=name)
    evicted = json.dumps({"status": {"phase": "Failed", "reason": "Evicted"}})
    kubectl("patch", "pod", "p", "-n", "1st", "--subresource=status", "-p", evicted)
    cluster = west.url.removeprefix("https://").replace(".", "_").replace(":", "_")

    done = inventory("--kubeconfig", west.kubeconfig)
    assert "label k=a-b" in done.stderr and "label k=a.b" in done.stderr
    (tmp_path / "printed.yaml").write_text(done.stdout, encoding="utf-8")
    hosts = listed(tmp_path / "printed.yaml", tmp_path)["_meta"]["hostvars"]
    assert hosts[f"p_main.1st.{cluster}"]["container_state"] == "Terminated"
    assert f"kubernetes.default.svc.{cluster}" in hosts

    (tmp_path / "c.yaml").write_text("inventory: {path: i.yaml, group_names: plain}")
    inventory("-c", tmp_path / "c.yaml", "--kubeconfig", west.kubeconfig, "-n", "1st")
    groups = listed(tmp_path / "i.yaml", tmp_path)
    assert groups["_1st_pods"] == groups["k_a_b"] == {"hosts": [f"p_main.1st.{cluster}"]}


@pytest.mark.parametrize("named_again", [False, True])
def test_one_namespace_is_refreshed_and_the_others_stay(west, tmp_path, named_again):
    kubectl = Kubectl(west)
    one, other = kubectl.new_namespace(), kubectl.new_namespace()
    config, path = tmp_path / "c.yaml", tmp_path / "i.json"
    config.write_text("inventory: {path: i.json}")

    def services(*flags, file=path):
        inventory("-c", config, "--kubeconfig", west.kubeconfig, *flags)
        names = (name.split(".")[:2] for name in json.loads(file.read_bytes())["all"]["hosts"])
        return {(name, namespace) for name, namespace in names if namespace in (one, other)}

    for namespace in (one, other):
        kubectl.apply(service("old", clusterIP="None"), namespace=namespace)
    assert services() == {("old", one), ("old", other)}
    for namespace in (one, other):
        kubectl("delete", "service/old", "-n", namespace)
        kubectl.apply(service("new", clusterIP="None"), namespace=namespace)

    flags = ("--inventory", path) if named_again else ()
    assert services("-n", one, *flags) == {("new", one), ("old", other)}
    own = path.rename(tmp_path / "own.json")
    assert services("-n", one, "--inventory", own, file=own) == {("new", one)}


def test_no_cluster_is_an_error_and_writes_nothing(tmp_path):
    done = inventory("--inventory", tmp_path / "i.yaml", code=2)
    assert "no cluster is configured" in done.stderr
    assert not (tmp_path / "i.yaml").exists()
    assert run(SCRIPT, "--list", code=2).stdout == ""


def test_a_stopped_server_keeps_its_hosts_and_no_reader_sees_half_a_file(
    config, shop, west, kubectl
):
    path = config.parent / "i.json"
    inventory("-c", config, "--inventory", path)
    first = path.stat()
    inventory("-c", config, "--inventory", path)
    assert (path.stat().st_ino, path.stat().st_mtime_ns) == (first.st_ino, first.st_mtime_ns)

    def write(code):
        inventory("-c", config, "--inventory", path, code=code)
        hosts = json.loads(path.read_bytes())["all"]["hosts"]
        return hosts, {name.rpartition(".")[2] for name, host in hosts.items() if host["stale"]}

    before, versions, finished = path.read_bytes(), set(), threading.Event()

    def read():
        while not finished.wait(0.001):
            versions.add(path.read_bytes())

    reader = threading.Thread(target=read)
    west.stop_api_server()
    try:
        reader.start()
        kubectl("annotate", "service", "headless", "-n", shop, "note=meanwhile")
        hosts, stale = write(code=2)
    finally:
        finished.set()
        reader.join()
        west.start_api_server()
    assert before in versions <= {before, path.read_bytes()}
    assert (len(hosts), stale) == (12, {"west"})
    assert hosts[f"headless.{shop}.svc.east"]["annotations"] == {"note": "meanwhile"}
    assert write(code=0)[1] == set()

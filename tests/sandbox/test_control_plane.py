import socket
import ssl
import urllib.error
import urllib.request

import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.sandbox import flags
from reconciler.sandbox.control_plane import Sandbox
from tests.support.cluster import Kubectl
from tests.support.waiting import eventually


def status(sandbox, path, token=None, certificate=False):
    tls = ssl.create_default_context(cafile=sandbox.ca_file)
    tls.verify_flags |= ssl.VERIFY_X509_STRICT
    if certificate:
        tls.load_cert_chain(sandbox.cert_file, sandbox.key_file)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    request = urllib.request.Request(sandbox.url + path, headers=headers)
    try:
        with urllib.request.urlopen(request, context=tls, timeout=30) as response:
            return response.status
    except urllib.error.HTTPError as error:
        return error.code


def test_credentials_and_rbac(sandbox, kubectl, namespace):
    pods = f"/api/v1/namespaces/{namespace}/pods"
    assert status(sandbox, pods, sandbox.token) == 200
    assert status(sandbox, pods, certificate=True) == 200
    assert status(sandbox, pods, "wrong") == 401
    assert status(sandbox, pods) == 403
    token = kubectl("create", "token", "default", "-n", namespace).strip()
    assert status(sandbox, pods, token) == 403
    account = f"--serviceaccount={namespace}:default"
    kubectl("create", "rolebinding", "view", "--clusterrole=view", account, "-n", namespace)
    eventually(lambda: status(sandbox, pods, token) == 200)  # `view` is an aggregated role


def test_secrets_on_disk_are_private(sandbox):
    for path in (sandbox.kubeconfig, sandbox.key_file, sandbox.key_file.parent):
        assert path.stat().st_mode & 0o077 == 0


def test_the_audit_log_shows_each_request_once(kubectl, namespace, audit):
    create = ("create", "configmap", "a", "-n", namespace)
    kubectl(*create, "--dry-run=server")
    kubectl(*create)
    kubectl(*create, check=False)
    kubectl("get", "--raw", f"/api/v1/namespaces/{namespace}/configmaps?watch=1&timeoutSeconds=1")
    seen = [
        (request.verb, request.name, request.dry_run, request.code)
        for request in audit.requests("kubectl")
        if (request.resource, request.namespace) == ("configmaps", namespace)
    ]
    assert seen == [
        ("create", "a", True, 201),
        ("create", "a", False, 201),
        ("create", "a", False, 409),
        ("watch", "", False, 200),
    ]
    assert len(audit.writes("kubectl")) == 2
    assert audit.requests("nobody") == []
    audit.mark()
    assert audit.requests("kubectl") == []


def test_a_second_sandbox_keeps_its_data_and_node_across_an_outage(sandbox, tmp_path):
    with Sandbox(tmp_path, controllers=False) as second:
        assert status(second, "/api", sandbox.token) == 401
        kubectl = Kubectl(second)
        kubectl("create", "configmap", "kept")
        second.stop_api_server()
        assert "refused" in kubectl.run("get", "--raw", "/api").stderr
        second.start_api_server()
        assert kubectl.json("get", "configmap", "kept")["metadata"]["name"] == "kept"
        kubectl("run", "web", "--image=web")
        eventually(lambda: kubectl.json("get", "pod", "web")["status"]["phase"] == "Running")
    assert "refused" in kubectl.run("get", "--raw", "/api").stderr


def test_a_folder_in_use_is_refused(sandbox):
    with pytest.raises(ReconcilerError, match="already running"):
        Sandbox(sandbox.directory).start()
    assert status(sandbox, "/api", sandbox.token) == 200


@pytest.mark.parametrize("name", ["kubeconfig", "sandbox-state/notes"])
def test_a_users_file_is_never_replaced(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(ReconcilerError, match="is not a sandbox's"):
        Sandbox(tmp_path).start()
    assert (tmp_path / name).read_text() == "mine"


def test_a_program_that_fails_is_named_and_the_rest_are_stopped(tmp_path, monkeypatch):
    ports = []

    def bad_flags(port, etcd_port, **_):
        ports.append(etcd_port)
        return ["--nonsense"]

    monkeypatch.setattr(flags, "api_server", bad_flags)
    with pytest.raises(ReconcilerError, match=r"kube-apiserver exited.*nonsense"):
        Sandbox(tmp_path).start()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", ports[0]))

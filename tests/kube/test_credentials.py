"""Every way of logging in, judged by whom the real API server takes us for."""

import asyncio
import base64
import contextlib
import json
import os
import ssl
import subprocess
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aiohttp
import pytest
import yaml
from aiohttp import web

from reconciler.kube import profiles
from reconciler.kube.client import Client
from reconciler.kube.credentials import load_credentials
from reconciler.kube.errors import ApiError, UnreachableError
from reconciler.model.errors import ReconcilerError
from reconciler.sandbox.credentials import ADMIN
from reconciler.settings.schema import Cluster
from tests.support.waiting import eventually

REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
EXEC_API = "client.authentication.k8s.io/v1"
ACCOUNT = "system:serviceaccount:default:default"


async def identity(client):
    return (await client.request("POST", REVIEWS, body=REVIEW)).body["status"]["userInfo"]


@contextlib.asynccontextmanager
async def connected(cluster):
    client = await Client.connect(cluster)
    try:
        yield client
    finally:
        await client.close()


async def ask(cluster):
    async with connected(cluster) as client:
        return await identity(client)


def who(**settings):
    return asyncio.run(ask(Cluster(**settings)))["username"]


def b64(path):
    return base64.b64encode(path.read_bytes()).decode()


@pytest.fixture(scope="module")
def account_token(kubectl):
    return kubectl("create", "token", "default", "-n", "default").strip()


@pytest.fixture
def direct(sandbox):
    return {"name": "a", "host": sandbox.url, "ssl_ca_cert": sandbox.ca_file}


@pytest.fixture
def kubeconfig(sandbox, tmp_path):
    def write(user, cluster=None, name="one", current=None):
        server = {"server": sandbox.url, "certificate-authority": str(sandbox.ca_file)}
        config = {
            "current-context": name if current is None else current,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            "clusters": [{"name": name, "cluster": server | (cluster or {})}],
            "users": [{"name": name, "user": user}],
        }
        path = tmp_path / name / "config"
        path.parent.mkdir(exist_ok=True)
        path.write_text(yaml.safe_dump(config))
        return path

    return write


@pytest.fixture
def plugin(kubeconfig):
    def write(script, **fields):
        path = kubeconfig({"exec": {"apiVersion": EXEC_API, "command": "./login", **fields}})
        (path.parent / "login").write_text(f"#!/bin/sh\n{script}\n")
        (path.parent / "login").chmod(0o700)
        return path

    return write


def answer(**status):
    body = json.dumps({"apiVersion": EXEC_API, "kind": "ExecCredential", "status": status})
    return f"printf %s '{body}'"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(sandbox, kubeconfig, account_token, encoding):
    path = kubeconfig({"tokenFile": "token"}, {"certificate-authority": "ca.pem"})
    path.write_text(path.read_text(), encoding, newline="\r\n")
    (path.parent / "token").write_text(account_token + "\n", encoding, newline="\r\n")
    pem = "# Société\n" + sandbox.ca_file.read_text()
    (path.parent / "ca.pem").write_text(pem, "utf-8-sig", newline="\r\n")
    assert who(kubeconfig=path) == ACCOUNT


def test_several_files_merge_as_kubectl_merges_them(
    sandbox, kubeconfig, account_token, monkeypatch, tmp_path
):
    (tmp_path / "empty").touch()
    files = [
        tmp_path / "missing",
        tmp_path / "empty",
        kubeconfig({"token": "unused"}, name="zero", current=""),
        kubeconfig({"token": account_token}, name="one"),
        kubeconfig({"token": sandbox.token}, name="two"),
        tmp_path / "shadowed",
    ]
    files[-1].write_text("users: [{name: one, user: {token: unused}}]")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(map(str, files)))
    command = [sandbox.bin / "kubectl", f"--cache-dir={tmp_path}", "auth", "whoami", "-o", "json"]
    oracle = json.loads(subprocess.check_output(command, timeout=60))
    assert who() == oracle["status"]["userInfo"]["username"] == ACCOUNT
    assert who(context="two") == ADMIN


def test_host_with_each_kind_of_proof(sandbox, direct, account_token, tmp_path):
    (tmp_path / "token").write_text(account_token + "\n")
    (tmp_path / "both").write_text(sandbox.key_file.read_text() + sandbox.cert_file.read_text())
    assert who(**direct, api_key=account_token) == ACCOUNT
    assert who(**direct, api_key_file=tmp_path / "token") == ACCOUNT
    assert who(**direct, cert_file=sandbox.cert_file, key_file=sandbox.key_file) == ADMIN
    assert who(**direct, cert_file=tmp_path / "both", key_file=tmp_path / "both") == ADMIN
    bare = sandbox.url.removeprefix("https://") + "/"
    assert who(**direct | {"host": bare}, api_key=f"Bearer {account_token}") == ACCOUNT


def test_the_server_is_verified_unless_told_otherwise(sandbox, kubeconfig):
    with pytest.raises(UnreachableError, match="ssl_ca_cert"):
        who(host=sandbox.url, api_key=sandbox.token)
    assert who(host=sandbox.url, api_key=sandbox.token, verify_ssl=False) == ADMIN
    lax = {"insecure-skip-tls-verify": True, "certificate-authority": None}
    path = kubeconfig({"token": sandbox.token}, lax)
    assert who(kubeconfig=path) == ADMIN
    assert load_credentials(Cluster(kubeconfig=path, verify_ssl=True)).tls.check_hostname


def test_tls_server_name(sandbox, kubeconfig):
    user = {"token": sandbox.token}
    assert who(kubeconfig=kubeconfig(user, {"tls-server-name": "localhost"})) == ADMIN
    with pytest.raises(UnreachableError, match="other"):
        who(kubeconfig=kubeconfig(user, {"tls-server-name": "other"}))


def test_inline_keys_leave_no_file_and_work_for_kubectl(sandbox, kubeconfig, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    user = {"client-certificate-data": b64(sandbox.cert_file), "client-key": str(sandbox.key_file)}
    path = kubeconfig(user, {"tls-server-name": "localhost"})
    assert who(kubeconfig=path) == ADMIN
    assert not list(scratch.iterdir())

    whole = json.dumps(load_credentials(Cluster(kubeconfig=path)).kubeconfig)
    assert str(sandbox.directory) not in whole
    path.write_text(whole)
    command = [sandbox.bin / "kubectl", f"--kubeconfig={path}", f"--cache-dir={tmp_path}"]
    assert ADMIN in subprocess.check_output([*command, "auth", "whoami"], text=True, timeout=60)


def test_host_overrides_only_the_server(sandbox, kubeconfig, account_token, monkeypatch):
    path = kubeconfig({"token": account_token}, {"server": "https://127.0.0.1:1"})
    assert who(name="a", kubeconfig=path, host=sandbox.url) == ACCOUNT
    monkeypatch.setenv("KUBECONFIG", str(path))
    assert who(host=sandbox.url) == ACCOUNT


def test_a_named_cluster_borrows_nothing(sandbox, direct, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(sandbox.kubeconfig))
    monkeypatch.setenv("K8S_AUTH_API_KEY", sandbox.token)
    with pytest.raises(ApiError, match="system:anonymous"):
        who(**direct)


def test_k8s_auth_variables(sandbox, account_token, monkeypatch):
    monkeypatch.setenv("K8S_AUTH_HOST", sandbox.url)
    monkeypatch.setenv("K8S_AUTH_API_KEY", account_token)
    monkeypatch.setenv("K8S_AUTH_VERIFY_SSL", "No")
    assert who() == ACCOUNT
    assert who(kubeconfig=sandbox.kubeconfig) == ADMIN
    monkeypatch.delenv("K8S_AUTH_API_KEY")
    monkeypatch.setenv("K8S_AUTH_VERIFY_SSL", "True")
    monkeypatch.setenv("K8S_AUTH_SSL_CA_CERT", str(sandbox.ca_file))
    monkeypatch.setenv("K8S_AUTH_CERT_FILE", str(sandbox.cert_file))
    monkeypatch.setenv("K8S_AUTH_KEY_FILE", str(sandbox.key_file))
    monkeypatch.setenv("K8S_AUTH_IMPERSONATE_USER", "ada")
    assert who() == "ada"


def test_in_cluster_account(sandbox, account_token, tmp_path, monkeypatch):
    monkeypatch.setattr(profiles, "ACCOUNT_FOLDER", tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", sandbox.url.rpartition(":")[2])
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "mistyped"))
    with pytest.raises(ReconcilerError, match=r"no kubeconfig at .*mistyped"):
        who()
    monkeypatch.delenv("KUBECONFIG")
    with pytest.raises(ReconcilerError, match="automountServiceAccountToken"):
        who()
    (tmp_path / "token").write_text(account_token)
    (tmp_path / "namespace").write_text("shop")
    (tmp_path / "ca.crt").write_bytes(sandbox.ca_file.read_bytes())
    assert who() == ACCOUNT
    found = load_credentials(Cluster())
    assert (found.namespace, found.lifetime) == ("shop", 60)


def test_impersonation(sandbox, kubeconfig):
    acting = {"as": "ada", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["z"]}}
    cluster = Cluster(kubeconfig=kubeconfig({"token": sandbox.token, **acting}))
    assert asyncio.run(ask(cluster)) == {
        "username": "ada",
        "uid": "7",
        "groups": ["a", "b", "system:authenticated"],
        "extra": {"x/y": ["z"]},
    }


def test_oidc_provider_token_is_used_as_it_is(kubeconfig, account_token):
    provider = {"name": "oidc", "config": {"id-token": account_token}}
    assert who(kubeconfig=kubeconfig({"auth-provider": provider})) == ACCOUNT


def test_a_rotated_token_is_read_after_a_401(direct, account_token, tmp_path):
    (token := tmp_path / "token").write_text("expired")

    async def scenario():
        async with connected(Cluster(**direct, api_key_file=token)) as client:
            tls = client.login.credentials.tls
            token.write_text(account_token)
            assert (await identity(client))["username"] == ACCOUNT
            assert client.login.credentials.tls is tls

    asyncio.run(scenario())


def test_a_reload_stays_with_its_context_and_server(sandbox, kubeconfig):
    cluster = Cluster(kubeconfig=kubeconfig({"token": "first"}))
    earlier = load_credentials(cluster)
    kubeconfig({"token": "second"}, current="elsewhere")
    assert load_credentials(cluster, earlier).authorization == "Bearer second"
    kubeconfig({"token": "third"}, {"server": "https://127.0.0.1:1"})
    with pytest.raises(ReconcilerError, match="now names"):
        load_credentials(cluster, earlier)


def test_exec_plugin_gets_its_arguments_and_the_cluster(sandbox, plugin, account_token, tmp_path):
    path = plugin(
        f'echo "$KUBERNETES_EXEC_INFO" > "$FOLDER/$1"; {answer(token=account_token)}',
        args=["seen"],
        env=[{"name": "FOLDER", "value": str(tmp_path)}],
        provideClusterInfo=True,
        interactiveMode="Never",
    )
    assert who(kubeconfig=path) == ACCOUNT
    spec = json.loads((tmp_path / "seen").read_text())["spec"]
    assert (spec["interactive"], spec["cluster"]["server"]) == (False, sandbox.url)


def test_exec_plugin_with_a_certificate(sandbox, plugin):
    certificate, key = sandbox.cert_file.read_text(), sandbox.key_file.read_text()
    path = plugin(answer(clientCertificateData=certificate, clientKeyData=key))
    assert who(kubeconfig=path) == ADMIN


def test_exec_plugin_runs_again_only_near_expiry(sandbox, plugin, account_token):
    def expiring(token, seconds):
        moment = datetime.now(UTC) + timedelta(seconds=seconds)
        return plugin(answer(token=token, expirationTimestamp=f"{moment:%Y-%m-%dT%H:%M:%SZ}"))

    async def scenario():
        async with connected(Cluster(kubeconfig=expiring(account_token, 1))) as client:
            expiring(sandbox.token, 3600)
            async with asyncio.timeout(30):
                while (await identity(client))["username"] != ADMIN:
                    await asyncio.sleep(0.1)
            plugin("exit 1")
            assert (await identity(client))["username"] == ADMIN
            assert 3400 < client.login.credentials.lifetime < 3600

    asyncio.run(scenario())


@pytest.mark.parametrize(
    ("script", "fields", "message"),
    [
        ("echo hunter2; echo 'SSO session expired' >&2; exit 3", {}, "3: SSO session expired"),
        ("echo hunter2", {}, "no valid ExecCredential"),
        (answer(token="hunter2", expirationTimestamp="soon"), {}, "no valid ExecCredential"),
        (answer(token=["hunter2"]), {}, "no valid ExecCredential"),
        (answer(), {}, "no valid ExecCredential"),
        ("", {"command": "./absent", "installHint": "Get it\nhere."}, "start .* Get it here"),
        ("", {"env": [{"value": "hunter2"}]}, "malformed"),
    ],
)
def test_a_failing_exec_plugin_is_an_error(plugin, script, fields, message):
    with pytest.raises(ReconcilerError, match=message) as raised:
        who(kubeconfig=plugin(script, interactiveMode="Never", **fields))
    assert "hunter2" not in str(raised.value)


def test_a_hanging_exec_plugin_is_ended(plugin, tmp_path):
    script = f"echo $$ > {tmp_path}/pid; echo 'open a browser' >&2; sleep 200"
    with pytest.raises(ReconcilerError, match="did not end within 1 s: open a browser"):
        who(kubeconfig=plugin(script, interactiveMode="Never"), request_timeout=1)
    eventually(lambda: not Path("/proc", (tmp_path / "pid").read_text().strip()).exists())


def test_basic_authentication_through_a_gateway(sandbox, tmp_path):
    """Kubernetes itself dropped passwords; a gateway in front of it checks them."""
    wanted = "Basic " + base64.b64encode("zoë:p:ß € ".encode()).decode()
    (tmp_path / "password").write_text("p:ß € \r\n", encoding="utf-8")

    async def gateway(request):
        if request.headers.get("Authorization") != wanted:
            return web.Response(status=401)
        async with aiohttp.ClientSession() as session:
            reply = await session.post(
                sandbox.url + request.path.removeprefix("/k8s"),
                json=await request.json(),
                headers={"Authorization": f"Bearer {sandbox.token}"},
                ssl=ssl.create_default_context(cafile=sandbox.ca_file),
            )
            return web.json_response(await reply.json())

    async def scenario():
        runner = web.ServerRunner(web.Server(gateway))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        login = {"host": f"http://127.0.0.1:{runner.addresses[0][1]}/k8s/", "username": "zoë"}
        try:
            for proof in ({"password": "p:ß € "}, {"password_file": tmp_path / "password"}):
                assert (await ask(Cluster(**login, **proof)))["username"] == ADMIN
            with pytest.raises(ApiError, match="401"):
                await ask(Cluster(**login, password="wrong"))
        finally:
            await runner.cleanup()

    asyncio.run(scenario())


def test_proxies(sandbox, kubeconfig, monkeypatch):
    tunnels = []

    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def tunnel(reader, writer):
        tunnels.append((await reader.readuntil(b"\r\n\r\n")).decode())
        onward = await asyncio.open_connection("127.0.0.1", int(sandbox.url.rpartition(":")[2]))
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(copy(reader, onward[1]), copy(onward[0], writer))

    async def scenario():
        server = await asyncio.start_server(tunnel, "127.0.0.1", 0)
        proxy = f"http://me:pw@127.0.0.1:{server.sockets[0].getsockname()[1]}"
        monkeypatch.setenv("HTTPS_PROXY", proxy)
        for cluster, count in (
            (Cluster(kubeconfig=sandbox.kubeconfig), 0),
            (Cluster(kubeconfig=sandbox.kubeconfig, proxy=proxy), 1),
            (Cluster(kubeconfig=kubeconfig({"token": sandbox.token}, {"proxy-url": proxy})), 2),
        ):
            assert (await ask(cluster))["username"] == ADMIN
            assert len(tunnels) == count
        server.close()

    asyncio.run(scenario())
    assert all("Basic bWU6cHc=" in text and sandbox.token not in text for text in tunnels)

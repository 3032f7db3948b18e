"""Probes, metrics, webhooks and systemd's protocol."""

import hmac
import json
import re
import signal
import socket
import sys
import uuid
from urllib.parse import urlencode

import pytest

from reconciler.daemon.webhooks import MAX_BYTES
from tests.support.estate import WEBHOOK_SECRET
from tests.support.objects import config_map
from tests.support.paths import ROOT
from tests.support.waiting import eventually


def mac(body, secret=WEBHOOK_SECRET):
    return hmac.new(secret.encode(), body.encode(), "sha256").hexdigest()


FORGES = {
    "github": lambda body, secret: {"X-Hub-Signature-256": f"sha256={mac(body, secret)}"},
    "gitlab": lambda body, secret: {"X-Gitlab-Token": secret},
    "gitea": lambda body, secret: {"X-Gitea-Signature": mac(body, secret)},
    "generic": lambda body, secret: {"X-Signature": f"sha256={mac(body, secret)}"},
}


@pytest.fixture(scope="module")
def two(shared):
    return shared.add(config_map("settings")), shared.add(config_map("settings"))


def deliver(estate, body, forge="github", secret=WEBHOOK_SECRET):
    return estate.daemon.http("/webhook", body.encode(), FORGES[forge](body, secret))[0]


@pytest.mark.parametrize("forge", FORGES)
def test_a_signed_webhook_starts_a_pass(shared, two, forge):
    app = two[0]
    app.commit(config_map("settings", key=forge))
    body = json.dumps({"repository": {"clone_url": app.repo.url}})

    assert deliver(shared, body, forge, "wröng") == 401
    assert deliver(shared, body, forge) == 202

    app.becomes(forge)
    assert shared.daemon.events("webhook")[-1]["repos"] == 1


def test_any_signed_body_is_taken_and_one_that_names_no_repo_polls_all(shared, two):
    named = json.dumps({"repository": {"ssh_url": two[0].repo.url + ".git/"}})
    odd = ["", "[]", "{", "payload=", '{"repository": 1}', "[" * 5000, " " * 2**20 + named]
    odd += [json.dumps({"repository": {"url": url}}) for url in ("a:", "file:///\0", 7, "x://")]

    for body, repos in [(urlencode({"payload": named}), 1), *((body, 2) for body in odd)]:
        assert deliver(shared, body) == 202, body[:50]
        assert shared.daemon.events("webhook")[-1]["repos"] == repos


def test_webhooks_have_limits(shared, two):
    http, signed = shared.daemon.http, FORGES["gitlab"]("", WEBHOOK_SECRET)
    assert http("/webhook", b"{}")[0] == 401
    assert http("/webhook", b"", {**signed, "Content-Length": str(MAX_BYTES + 1)})[0] == 413

    port = shared.daemon.events("listening")[-1]["port"]
    request = f"POST /webhook HTTP/1.1\r\nHost: x\r\nX-Gitlab-Token: {WEBHOOK_SECRET}\r\n\r\n"
    with socket.create_connection(("127.0.0.1", port), 60) as burst, burst.makefile("rb") as lines:
        burst.sendall(request.encode() * 300)
        answers = (line for line in lines if b"HTTP/1.1 " in line)
        assert any(b" 429 " in next(answers) for _ in range(300))
    assert shared.metric("webhooks_total", code="429") >= 1
    eventually(lambda: deliver(shared, "{}") == 202)


def test_the_secret_rotates_and_without_one_webhooks_are_off(shared):
    (shared.folder / "hook").write_text("\ufeffrotated\n")
    assert deliver(shared, "{}") == 401
    eventually(lambda: deliver(shared, "{}", secret="rotated") == 202)  # A burst may be draining.
    (shared.folder / "hook").write_text("\n")
    assert deliver(shared, "{}", "gitlab", "") == 503
    (shared.folder / "hook").write_text(WEBHOOK_SECRET)

    shared.save(webhook=None)
    eventually(lambda: deliver(shared, "{}") == 404)
    shared.save(webhook={"secret_file": "hook"})
    eventually(lambda: deliver(shared, "{}") == 202)


def test_metrics_follow_the_apps_and_hold_all_that_the_alerts_use(shared):
    app = shared.add(config_map("settings"))
    assert (shared.daemon.http("/healthz")[0], shared.daemon.http("/readyz")[0]) == (200, 200)
    assert (app.metric("changes_total"), app.metric("failed")) == (1, 0)
    served = set(re.findall(r"^reconciler_\w+", shared.daemon.http("/metrics")[1], re.MULTILINE))
    used = set(re.findall(r"reconciler_\w+", (ROOT / "deploy/alerts.yaml").read_text()))
    assert used and used <= served

    shared.drop(app)

    assert app.metric("changes_total") is None


def test_listen_moves_on_reload_and_a_busy_port_is_a_clear_error(shared):
    shared.daemon.wait_for("listening")
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        busy = f"cannot listen on 127.0.0.1:{port}: Address already in use"
        shared.save(listen=f"127.0.0.1:{port}")
        eventually(lambda: busy in shared.daemon.text)
        assert shared.metric("config_valid") == 0
        assert len(shared.daemon.events("listening")) == 1
        assert busy in shared.command("run", expect=2).stderr

    shared.daemon.process.send_signal(signal.SIGHUP)

    shared.daemon.wait_for("listening", port=port)
    eventually(lambda: shared.metric("config_valid") == 1)


# The real command, in which a pass hangs with no deadline, as only a fault of ours could make it.
HANGING = """
import asyncio, pathlib
from reconciler.cli.main import main
from reconciler.daemon import heartbeat
from reconciler.engine.fleet import Fleet
run = Fleet.run
async def hanging(*args):
    await asyncio.sleep(3600 if pathlib.Path("hang").exists() else 0)
    return await run(*args)
heartbeat._SLACK, Fleet.run = -10**6, hanging
main()
"""


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_of_each_stage(estate, abstract, monkeypatch):
    if abstract and sys.platform != "linux":
        pytest.skip("abstract sockets are Linux's")
    monkeypatch.chdir(estate.folder)  # A socket's path is short.
    name = f"@{uuid.uuid4().hex}" if abstract else "notify"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(name.replace("@", "\0"))
        systemd.settimeout(60)

        def hear(pattern):
            while not re.fullmatch(pattern, systemd.recv(4096).decode()):
                pass

        with estate.start(env={"NOTIFY_SOCKET": name, "WATCHDOG_USEC": "3000000"}) as daemon:
            hear("READY=1")
            hear("STATUS=Apps: none\nWATCHDOG=1")
            daemon.process.send_signal(signal.SIGHUP)
            hear(r"RELOADING=1\nMONOTONIC_USEC=\d+")
            hear("READY=1")
            daemon.process.terminate()
            hear("STOPPING=1")
            assert daemon.process.wait(30) == 0


def test_a_stuck_pass_fails_healthz_and_starves_the_watchdog(estate, monkeypatch):
    app = estate.prepare(config_map("settings"))
    estate.save()
    monkeypatch.chdir(estate.folder)
    monkeypatch.setenv("NOTIFY_SOCKET", "notify")
    monkeypatch.setenv("WATCHDOG_USEC", "600000")
    monkeypatch.setattr("tests.support.daemon.COMMAND", [sys.executable, "-c", HANGING])
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd, estate.start() as daemon:
        app.finished(app.first)
        eventually(lambda: daemon.http("/healthz")[0] == 200)
        (estate.folder / "hang").touch()

        app.edit()

        eventually(lambda: daemon.http("/healthz") == (503, f"a pass of {app.name} is stuck\n"))
        systemd.bind("notify")
        systemd.settimeout(60)
        assert systemd.recv(4096) == b"STATUS=Apps: 1 ok"

import base64
import json
import os
from unittest.mock import Mock

import pytest
from aiohttp import HttpVersion10, web
from aiohttp.test_utils import make_mocked_request

from reconciler.daemon.page.access import check_access
from reconciler.settings.schema import Page
from tests.page.scene import serving
from tests.support.cli import reconciler
from tests.support.waiting import eventually

TOKEN = "0123456789abcdef:0123"
PATHS = ["/", "/static/main.js", "/api/apps", "/api/apps/a", "/api/changes", "/api/drift"]
PATHS += ["/api/inventory", "/api/events"]


def status(settings, peer="127.0.0.1", headers=None, **more):
    """The peer is only a value here, since the tests' own traffic stays on loopback."""
    transport = Mock(get_extra_info={"peername": (peer, 4000)}.get)
    headers = {"Host": "localhost:8080", **(headers or {})}
    try:
        check_access(
            make_mocked_request("GET", "/", headers, transport=transport, **more), settings
        )
    except web.HTTPException as refusal:
        return refusal.status
    return 200


def basic(pair):
    return f"Basic {base64.b64encode(pair.encode()).decode()}"


@pytest.mark.parametrize(
    ("peer", "headers", "expected"),
    [
        ("127.0.0.1", {}, 200),
        ("::1", {"Host": "[::1]:8080"}, 200),
        ("::ffff:127.0.0.1", {"Host": "LOCALHOST"}, 200),
        ("192.0.2.7", {}, 403),
        ("127.0.0.1", {"Host": "page.example.test"}, 403),
        ("127.0.0.1", {"Host": "localhost.example.test"}, 403),
        ("127.0.0.1", {"Host": "127.0.0.1.example.test"}, 403),
        ("127.0.0.1", {"Host": "0.0.0.0:8080"}, 403),
        ("127.0.0.1", {"Host": ""}, 403),
        ("127.0.0.1", {"X-Forwarded-For": "127.0.0.1"}, 403),
        ("127.0.0.1", {"forwarded": "for=192.0.2.7"}, 403),
        ("127.0.0.1", {"Via": "1.1 proxy"}, 403),
    ],
)
def test_without_a_token(peer, headers, expected):
    assert status(None, peer, headers) == expected


def test_a_proxy_that_shows_only_by_its_protocol():
    assert status(None, version=HttpVersion10) == 403


@pytest.mark.parametrize("saved", [TOKEN, f"\ufeff{TOKEN}\r\n"])
@pytest.mark.parametrize(
    ("given", "expected"),
    [
        *((right, 200) for right in (f"Bearer {TOKEN}", basic(f"me:{TOKEN}"), basic(f":{TOKEN}"))),
        *((wrong, 401) for wrong in ("", TOKEN, f"Bearer {TOKEN[:-1]}", "Bearer é", "Basic é=")),
    ],
)
def test_with_a_token_the_peer_does_not_matter(tmp_path, saved, given, expected):
    (tmp_path / "token").write_text(saved)
    for peer in ("127.0.0.1", "192.0.2.7"):
        assert status(Page(tmp_path / "token"), peer, {"Authorization": given}) == expected


def test_a_daemon_guards_every_route_and_follows_its_config(tmp_path):
    token, bearer = tmp_path / "token", {"Authorization": f"Bearer {TOKEN}"}
    token.write_text(TOKEN)
    with serving(tmp_path, {"apps": {}}) as daemon:
        foreign = {"Host": "page.example.test"}
        assert {daemon.http(path, headers=foreign)[0] for path in PATHS} == {403}
        assert daemon.http("/healthz", headers=foreign)[0] == 200
        assert daemon.http("/api/apps")[0] == 200
        assert {daemon.http(path, body="{}")[0] for path in PATHS} == {405}

        config = {"listen": "127.0.0.1:0", "apps": {}, "page": {"token_file": "token"}}
        (tmp_path / "config.yaml").write_text(json.dumps(config))
        eventually(lambda: daemon.http("/api/apps")[0] == 401)
        assert {daemon.http(f"{path}?token={TOKEN}")[0] for path in PATHS} == {401}
        assert daemon.http("/api/apps", headers=bearer | foreign)[0] == 200

        token.write_text("")
        assert daemon.http("/api/apps", headers={"Authorization": "Bearer "})[0] == 503
    assert TOKEN not in daemon.text


@pytest.mark.parametrize(
    ("page", "message"),
    [
        ({"token_env": "PAGE_TOKEN"}, "at least 16 ASCII characters"),
        ({"token_file": "absent"}, os.strerror(2)),
        ({"token_file": "a", "token_env": "B"}, "exactly one of"),
    ],
)
def test_a_daemon_does_not_start_with_an_unusable_token(tmp_path, page, message):
    config = tmp_path / "config.yaml"
    config.write_text(json.dumps({"listen": "127.0.0.1:0", "page": page}))
    assert message in reconciler("run", "-c", config, env={"PAGE_TOKEN": "short"}, expect=2).output

"""Mistakes in credentials, and the choice of a proxy. Nothing here sends a request."""

from pathlib import Path

import pytest

from reconciler.kube.addresses import proxy_for, server_url
from reconciler.kube.credentials import load_credentials
from reconciler.model.errors import ReconcilerError
from reconciler.settings.schema import Cluster

HOST = "https://127.0.0.1:1"
PEM = "-----BEGIN CERTIFICATE-----\nhunter2\n-----END CERTIFICATE-----\n"


def config(user="{}", cluster="", context="c"):
    return f"""
current-context: {context}
contexts: [{{name: c, context: {{cluster: c, user: c}}}}]
clusters: [{{name: c, cluster: {{server: "{HOST}", {cluster}}}}}]
users: [{{name: c, user: {user}}}]
"""


def refusal(**settings):
    with pytest.raises(ReconcilerError) as raised:
        load_credentials(Cluster(**settings))
    assert "hunter2" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("some text, hunter2", "not a kubeconfig"),
        ("a: 1\n---\nb: 2", "config:3: not a kubeconfig"),
        ('users:\n- token: "hunter2\n', "not valid YAML"),
        ("users: {token: hunter2}", "`users` is malformed"),
        ("users: [{name: a}, {name: a}]", "two users are named 'a'"),
        (config(context='""'), "--context"),
        (config(context="C"), "Did you mean 'c'?"),
        (config().replace("user: c}", "user: gone}"), "no user 'gone'"),
        (config("{token: [hunter2]}"), "`token` has the wrong type"),
        (config("{token: hunter2 hunter2}"), "spaces"),
        (config("{tokenFile: absent}"), "cannot read the token file"),
        (config("{password: hunter2}"), "only one of a username and a password"),
        (config("{token: hunter2, username: a, password: b}"), "Keep one"),
        (config("{client-key-data: hunter2}"), "not base64"),
        (config("{client-key-data: aHVudGVyMg==}"), "not in PEM form"),
        (config("{as-groups: [a]}"), "Name a user too"),
        (config("{auth-provider: {name: azure}}"), "exec plugin"),
        (config(cluster='insecure-skip-tls-verify: "false"'), "true or false"),
        (config(cluster='proxy-url: "socks5://a:hunter2@127.0.0.1:1"'), "not an http or https"),
    ],
)
def test_a_bad_kubeconfig(tmp_path, text, message):
    (tmp_path / "config").write_text(text)
    assert message in refusal(kubeconfig=tmp_path / "config")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "no cluster is configured"),
        ({"context": "prod"}, "no context 'prod'"),
        ({"kubeconfig": Path("absent")}, "No such file"),
        ({"host": "https://a:hunter2@127.0.0.1:1"}, "holds a user"),
        ({"host": "https://127.0.0.1:port"}, "not an http or https URL"),
        ({"host": "http://cluster.invalid", "api_key": "hunter2"}, "unencrypted"),
        ({"host": HOST, "key_file": Path(PEM)}, "cannot read the client key:"),
    ],
)
def test_bad_settings(settings, message):
    assert message in refusal(**settings)


def test_damaged_certificates(tmp_path):
    (pem := tmp_path / "pem").write_text(PEM)
    assert "CA certificate is damaged" in refusal(host=HOST, ssl_ca_cert=pem)
    assert "belong together" in refusal(host=HOST, cert_file=pem, key_file=pem)
    assert "Give both" in refusal(host=HOST, cert_file=pem)


def test_an_unclear_truth_value_is_not_guessed(monkeypatch):
    monkeypatch.setenv("K8S_AUTH_VERIFY_SSL", "flase")
    assert "K8S_AUTH_VERIFY_SSL" in refusal(host=HOST)


@pytest.mark.parametrize(
    ("server", "no_proxy", "proxied"),
    [
        ("api.example.test", "", True),
        ("localhost:6443", "", False),
        ("127.0.0.2", "", False),
        ("[::1]:6443", "", False),
        ("http://api.example.test", "", False),
        ("api.example.test", "*", False),
        ("api.example.test", "other, Example.test", False),
        ("api.example.test", ".example.test", False),
        ("api.example.test", "*.example.test", False),
        ("api.example.test", "ample.test", True),
        ("api.example.test:6443", "api.example.test:6443", False),
        ("api.example.test:6443", "api.example.test:443", True),
        ("192.0.2.1", "192.0.2.0/24", False),
        ("192.0.2.1", "192.0.2.128/25", True),
        ("[2001:db8::1]", "2001:db8::/32", False),
    ],
)
def test_the_environments_proxy(monkeypatch, server, no_proxy, proxied):
    monkeypatch.setenv("https_proxy", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    expected = "http://127.0.0.1:3128" if proxied else None
    assert proxy_for(server_url(server), None, None) == expected


def test_a_configured_proxy_heeds_only_its_own_exceptions(monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    assert proxy_for(server_url(HOST), "http://127.0.0.1:2", None) == "http://127.0.0.1:2"
    assert proxy_for(server_url(HOST), "http://127.0.0.1:2", "127.0.0.1") is None

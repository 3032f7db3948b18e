"""Files made by the real ansible-vault library and the real sops."""

import base64
import json
import textwrap
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from reconciler.formats.yaml_writer import dump
from reconciler.settings.schema import Edit
from tests.support.age import Age
from tests.support.rendering import config_map, hidden, obj, refusal, rendered, write

HEAD = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata:\n"
MARKER = "hunter2-marker"


def vaulted(plain, vault_id=None):
    return VaultLib().encrypt(plain, VaultSecret(b"open sesame"), vault_id).decode()


def tagged(plain):
    return "!vault |\n" + textwrap.indent(vaulted(plain), " " * 8)


@pytest.fixture
def vault(tmp_path):
    write(tmp_path, {"password": "open sesame\r\n"})
    return {"root": tmp_path / "repo", "vault_password_file": tmp_path / "password"}


@pytest.mark.parametrize("vault_id", [None, "prod"])
def test_a_whole_vaulted_manifest(vault, vault_id):
    listing = {"apiVersion": "v1", "kind": "List", "items": [config_map("front", k=MARKER, n="1")]}
    files = {
        "a.yaml": vaulted(dump(listing), vault_id).replace("\n", "\r\n"),
        "b.yaml": config_map("b", of="front", n="1"),
    }
    result = rendered(files=files, **vault)
    assert result.manifests[0].body == listing["items"][0]
    assert [hidden(manifest) for manifest in result.manifests] == [["data.k", "data.n"], []]
    assert result.secrets == {MARKER}


def test_vault_values_in_a_manifest(vault):
    text = f"{HEAD}  open: '1'\n  pin: {tagged('1')}  k: {tagged(MARKER)}"
    edits = (Edit("put", "data.copy", f"x{MARKER}"),)
    (manifest,) = rendered(files={"a.yaml": text}, edits=edits, **vault).manifests
    assert manifest.body["data"] == {"open": "1", "pin": "1", "k": MARKER, "copy": f"x{MARKER}"}
    assert hidden(manifest) == ["data.copy", "data.k", "data.pin"]


def test_vault_faults(vault, tmp_path):
    files = {"a.yaml": vaulted("a: 1"), "b.yaml": f"{HEAD}  k: {tagged('x')}"}
    lines = refusal(vault["root"], files).splitlines()
    assert [line.split()[0] for line in lines] == ["a.yaml:", "b.yaml:5:"]
    assert all("vault_password_file" in line for line in lines)
    assert "damaged" in refusal(files={"a.yaml": vaulted("a: 1")[:-8]}, **vault)
    assert MARKER not in refusal(files={"a.yaml": vaulted(f"a: {MARKER}: x")}, **vault)
    for options in ({"wave": MARKER}, {"wait-for": f"type=A,status={MARKER}"}, {"state": MARKER}):
        message = refusal(files={"a.yaml": vaulted(dump(obj("Pod", "p", options)))}, **vault)
        assert "annotation" in message
        assert MARKER not in message.lower()
    write(tmp_path, {"password": "wrong"})
    assert "password is wrong" in refusal(**vault)


DERIVED = {
    "plain": "{{ password }}",
    "alias": "{{ url }}",
    "b64": "{{ password | b64encode }}",
    "upper": "{{ password | upper | reverse }}",
    "hash": "{{ password | hash('sha256') }}",
    "length": "{{ password | length }}",
    "first": "{{ password[0] }}",
    "short": "{{ one }}",
    "flag": "{{ flag | ternary('a', 'b') }}",
    "file": "{{ lookup('file', 'key.bin') | b64encode }}",
}


def test_fields_made_from_secrets_are_marked_and_no_others(vault):
    files = {
        "vault.yml": vaulted("one: 1\nflag: true\n"),
        "vars.yml": f"open: 1\nurl: 'db://{{{{ password }}}}'\npassword: {tagged(MARKER)}",
        "key.bin": vaulted(b"\xff\x00key"),
        "c.j2": HEAD
        + "".join(f'  {key}: "{text}"\n' for key, text in DERIVED.items())
        + "  open: '{{ open }}'\n",
        "d.j2": config_map("d", open="{{ open }}"),
    }
    result = rendered(files=files, vars_files=("vault.yml", "vars.yml"), **vault)
    made, other = result.manifests
    assert made.body["data"]["alias"] == f"db://{MARKER}"
    assert base64.b64decode(made.body["data"]["file"]) == b"\xff\x00key"
    assert (hidden(made), hidden(other)) == (sorted(f"data.{key}" for key in DERIVED), [])
    assert {MARKER, made.body["data"]["upper"]} <= result.secrets
    assert json.dumps(list(result.secrets), ensure_ascii=False).encode()


@pytest.mark.parametrize(
    "template",
    [
        HEAD + "  k: {{ (blob | from_yaml).inner | upper }}\n",
        HEAD + "  {{ blob[7:] | upper }}: x\n",
        vaulted(HEAD + f"  k: {{{{ '{MARKER}' | upper }}}}\n"),
    ],
    ids=["parsed", "key", "encrypted template"],
)
def test_what_cannot_be_traced_is_hidden_whole(vault, template):
    files = {"vars.yml": f"blob: {tagged(f'inner: {MARKER}')}", "c.j2": template}
    (manifest,) = rendered(files=files, vars_files=("vars.yml",), **vault).manifests
    assert MARKER.upper() in str(manifest.body["data"])
    assert hidden(manifest) == ["data"]


def test_template_errors_never_quote_a_secret(vault):
    files = {
        "vars.yml": f"password: {tagged(MARKER)}",
        "a.j2": "{{ app[password | upper] }}",
        "b.j2": "{{ lookup('file', password[:9]) }}",
        "c.j2": "{{ password[:9] }}: 1\n{{ password[:9] }}: 2\n",
        "d.j2": vaulted("{{ hunter2 }}"),
        "e.j2": "{{ password }}\n{{ nowhere }}",
    }
    lines = refusal(files=files, vars_files=("vars.yml",), **vault).lower().splitlines()
    assert [line.split()[0] for line in lines] == [
        "a.j2:1:",
        "b.j2:1:",
        "c.j2:2:",
        "d.j2:1:",
        "e.j2:2:",
    ]
    assert "hunter2" not in str(lines)
    assert "'nowhere' is undefined" in lines[-1]


@pytest.fixture
def age(tmp_path, render_tools, monkeypatch):
    for name in ("SOPS_AGE_KEY", "SOPS_AGE_KEY_FILE"):
        monkeypatch.delenv(name, raising=False)
    return Age(tmp_path / "keys")


def test_sops_manifests_and_vars(tmp_path, age):
    two = (
        dump(config_map("a", k=MARKER, open="y"))
        + "---\n"
        + dump(obj("Secret", "s", stringData={"k": "1"}))
    )
    files = {
        "a.yaml": age.encrypt(two, "--encrypted-regex", "^k$").replace("\n", "\r\n"),
        "b.json": age.encrypt(json.dumps(config_map("whole", k="second")), form="json"),
        "vars.yaml": age.encrypt("token: '{{third'\nport_unencrypted: 80\n"),
        "c.j2": HEAD + "  k: {{ token | b64encode }}\n  port: '{{ port_unencrypted }}'\n",
    }
    result = rendered(
        tmp_path / "repo", files, vars_files=("vars.yaml",), sops_age_key_file=age.file
    )
    assert [(m.body["data"], hidden(m)) for m in result.manifests] == [
        ({"k": MARKER, "open": "y"}, ["data.k"]),
        ({"k": "MQ=="}, ["data.k"]),
        ({"k": "second"}, ["data.k"]),
        ({"k": "e3t0aGlyZA==", "port": "80"}, ["data.k"]),
    ]
    assert "sops" not in result.manifests[0].body
    assert {MARKER, "second", "{{third"} <= result.secrets
    assert not {"whole", "ConfigMap"} & result.secrets


def test_sops_keys_and_faults(tmp_path, age, monkeypatch):
    root, text = (
        tmp_path / "repo",
        age.encrypt(dump(config_map("a", k=MARKER)), "--encrypted-regex", "^k$"),
    )
    assert "a.yaml: encrypted with SOPS, and there is no key" in refusal(root, {"a.yaml": text})
    assert "not one of its recipients" in refusal(
        root, sops_age_key_file=Age(tmp_path / "other").file
    )
    monkeypatch.setenv("SOPS_AGE_KEY", age.key)
    assert rendered(root).secrets == {MARKER}
    assert "changed after encryption" in refusal(
        root, {"a.yaml": text.replace("name: a", "name: b")}
    )
    assert "data.k is still encrypted with SOPS" in refusal(
        root, {"a.yaml": text.split("sops:")[0]}
    )


def test_sops_calls_no_server_that_the_repo_names(tmp_path, age):
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self):
            calls.append(self.path)
            self.send_error(403)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        body = json.loads(age.encrypt(json.dumps(config_map("a")), form="json"))
        source = {"vault_address": f"http://127.0.0.1:{server.server_port}", "engine_path": "e"}
        source |= {"key_name": "k", "enc": "x", "created_at": body["sops"]["lastmodified"]}
        body["sops"]["hc_vault"] = [source]
        wrong = Age(tmp_path / "other").file
        message = refusal(tmp_path / "repo", {"a.json": json.dumps(body)}, sops_age_key_file=wrong)
        server.shutdown()
    assert ("not one of its recipients" in message, calls) == (True, [])


def test_ciphertext_is_never_applied(vault):
    encoded = base64.b64encode(vaulted("x").encode()).decode()
    for body in (config_map("c", k=vaulted("x")), obj("Secret", "s", data={"k": encoded})):
        assert "data.k is still encrypted with Ansible Vault" in refusal(
            files={"a.yaml": body}, **vault
        )
    prose = config_map("c", k="A file that starts with $ANSIBLE_VAULT; is encrypted")
    assert rendered(files={"a.yaml": prose}, **vault).manifests[0].body == prose

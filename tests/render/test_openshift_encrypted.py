"""Parameter files and router keys that the real ansible-vault and sops encrypted."""

import subprocess
import sys
from pathlib import Path

import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.render.openshift.recovery import secret_text
from reconciler.sandbox import tools
from tests.support.openshift import (
    by_name,
    certificate,
    config_map,
    instruction,
    rendered,
    template,
    write,
)
from tests.support.programs import AGE

CERT, KEY = certificate()
PLAIN = {"t.env": "TOKEN=dummy-token\nPIN=12\n", "tls.key": KEY}
FILES = {
    "t.yaml": template(
        [config_map("c", {"url": "x?${TOKEN}", "pin": "p${PIN}", "a": "b"})], TOKEN="", PIN=""
    ),
    "r.yaml": instruction("Router", "edge", certFile="tls.crt", keyFile="tls.key"),
    "tls.crt": CERT,
}


def run(*command):
    done = subprocess.run(command, input="", capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return done.stdout


def with_vault(keys, files):
    (keys / "password").write_text("dummy-vault\n")
    program = Path(sys.executable).with_name("ansible-vault")
    run(program, "encrypt", f"--vault-password-file={keys / 'password'}", *files)
    return {"vault_password_file": keys / "password"}


def with_sops(keys, files, form="binary"):
    keygen = tools.install(AGE) / "age-keygen"
    run(keygen, "-o", keys / "age")
    recipient = run(keygen, "-y", keys / "age").strip()
    for file in files:
        run(
            "sops",
            "encrypt",
            "-i",
            f"--age={recipient}",
            f"--input-type={form}",
            f"--output-type={form}",
            file,
        )
    return {"sops_age_key_file": keys / "age"}


@pytest.mark.parametrize("encrypt", [with_vault, with_sops])
def test_whole_files_are_decrypted_and_count_as_secrets(tmp_path, render_tools, encrypt):
    repo = tmp_path / "repo"
    write(repo, PLAIN | FILES)
    result = rendered(repo, {}, **encrypt(tmp_path, [repo / name for name in PLAIN]))
    (made,) = [manifest for manifest in result.manifests if manifest.body["kind"] == "ConfigMap"]
    assert made.body["data"] == {"url": "x?dummy-token", "pin": "p12", "a": "b"}
    assert set(made.secret_paths) == {("data", "url"), ("data", "pin")}
    assert secret_text(by_name(result)["Secret/edge-certs"], "tls.key") == KEY
    with pytest.raises(ReconcilerError, match=r"t\.env.*_file"):
        rendered(repo, {})


def test_ciphertext_is_never_taken_for_a_value(tmp_path, render_tools):
    repo = tmp_path / "repo"
    write(repo, PLAIN | FILES)
    key = with_sops(tmp_path, [repo / "t.env"], "dotenv")
    values = (repo / "t.env").read_text().partition("sops_")[0]
    with pytest.raises(ReconcilerError, match="Encrypt it whole"):
        rendered(repo, {"t.env": values}, **key)


def test_a_sops_dotenv_file_is_decrypted_with_age_alone(tmp_path, render_tools):
    repo = tmp_path / "repo"
    write(repo, PLAIN | FILES | {"t.env": '# A note\nexport TOKEN="a=b #c"\nPIN=12\n'})
    key = with_sops(tmp_path, [repo / "t.env"], "dotenv")
    text = (repo / "t.env").read_text()
    # sops would fail on this source's date, if it saw it.
    other = "sops_pgp__list_0__map_created_at=never\n"
    for variant in (text, "\ufeff" + text.replace("\n", "\r\n"), text + other):
        result = rendered(repo, {"t.env": variant}, **key)
        (made,) = [each for each in result.manifests if each.body["kind"] == "ConfigMap"]
        assert made.body["data"] == {"url": "x?a=b #c", "pin": "p12", "a": "b"}
        assert set(made.secret_paths) == {("data", "url"), ("data", "pin")}
    with pytest.raises(ReconcilerError, match=r"t\.env.*not for an age key"):
        rendered(repo, {"t.env": text.replace("sops_age__", "sops_pgp__")}, **key)


@pytest.mark.parametrize(
    ("value", "message"),
    [(b"dummy-token", "must be text"), (b"dummy\xe9", "the decrypted value is not UTF-8 text")],
)
def test_an_error_shows_no_part_of_a_decrypted_parameter(tmp_path, value, message):
    source = template([config_map("c", {}, labels={"${TOKEN}": 1})], TOKEN="")
    write(tmp_path / "repo", {"t.yaml": source, "t.env": b"TOKEN=" + value})
    settings = with_vault(tmp_path, [tmp_path / "repo/t.env"])
    with pytest.raises(ReconcilerError, match=message) as caught:
        rendered(tmp_path / "repo", {}, **settings)
    assert "dummy" not in str(caught.value)

"""A marker that is planted in secrets shows in no output, plain or in base64."""

import base64
import json

import pytest
from ansible.parsing.vault import VaultLib, VaultSecret

from tests.support.cli import documents, reconciler
from tests.support.objects import config_map, manifest, secret

MARKER = "s3cr3tm4rk"
FORMATS = ("text", "json", "markdown")


def encoded(text):
    return base64.b64encode(text.encode()).decode()


# Base64 spells a text in one of three ways, depending on where it starts.
SPELLINGS = [MARKER, *(encoded("x" * shift + MARKER)[4:12] for shift in range(3))]


def clean(ran):
    assert not any(spelling in ran.output for spelling in SPELLINGS), ran.output
    return ran.output


def everything_shown(app, *args, expect):
    """Plans in each format, then syncs. Returns the text plan."""
    plans = [clean(reconciler(*app.arguments("plan", "-vv", "-o", o, *args))) for o in FORMATS]
    clean(reconciler(*app.arguments("sync", "-vv", *args), expect=expect))
    return plans[0]


def offline(app, *args):
    for command, output in (("render", "yaml"), ("render", "json"), ("validate", "text")):
        where = (app.repo.url, "--state-dir", app.state_dir)
        clean(reconciler(command, *where, "-v", "-o", output, *args))


def remembered(app):
    for command in ("status", "history"):
        for output in ("text", "json"):
            assert clean(app.operate(command, "-o", output, expect=None))


def test_the_life_of_a_secret(app, api, kubectl, tmp_path):
    kubectl.apply(secret("keys", password=f"{MARKER}-0"), namespace=app.namespace)
    other = manifest("v1", "Secret", "other", data={"key": encoded(f"{MARKER}\nline two")})
    app.commit(secret("keys", password=f"{MARKER}-1", same=MARKER), other)
    offline(app)
    everything_shown(app, "--inventory", tmp_path / "hosts.yaml", expect=0)
    api.patch("secrets/keys", {"stringData": {"password": f"{MARKER}-2", "added": MARKER}})
    app.commit(secret("keys", password=f"{MARKER}-3", same=MARKER))

    diff = everything_shown(app, expect=0)

    assert "data.password" in diff and "data.same" not in diff
    assert MARKER not in (tmp_path / "hosts.yaml").read_text()
    remembered(app)
    shown = reconciler("render", app.repo.url, "--state-dir", app.state_dir, "--show-secrets")
    assert f"password: {MARKER}-3" in shown.stdout


HEAD = "apiVersion: v1\nkind: Secret\nmetadata: {name: keys}\n"
MISTAKES = {
    "syntax": f"{HEAD}stringData:\n  a: {MARKER}: b\n",
    "open quote": f'{HEAD}stringData:\n  a: "{MARKER}\n',
    "alias": f"{HEAD}stringData:\n  a: *{MARKER}\n",
    "tag": f"{HEAD}stringData:\n  a: !!int {MARKER}\n",
    "not base64": f"{HEAD}data: {{a: {MARKER}!}}\n",
    "misspelt section": f"{HEAD}stringdata: {{a: {MARKER}}}\n",
    "lost indent": f"{HEAD}stringData:\npassword: {MARKER}\n",
    "misspelt kind": f"{HEAD.replace('Secret', 'secret')}stringData: {{a: {MARKER}}}\n",
    "misspelt version": f"{HEAD.replace('v1', 'core/v1')}stringData: {{a: {MARKER}}}\n",
    "not JSON": f"{HEAD}type: kubernetes.io/dockercfg\nstringData: {{.dockercfg: {MARKER}}}\n",
}


@pytest.mark.parametrize("text", MISTAKES.values(), ids=MISTAKES)
def test_a_mistake_in_a_secret(app, text):
    app.repo.commit({"app.yaml": text})

    offline(app)
    clean(app.plan(expect=2))
    clean(app.sync(expect=2))


def test_a_merge_patch_error_quotes_the_live_secret(app, api):
    api.create("secrets", secret("keys", theirs=MARKER))
    app.commit(manifest("v1", "Secret", "keys", {"reconciler.dev/strategy": "merge"}, type=5))
    _, refusal = api.send("PATCH", "secrets/keys", {"type": 5}, "", "application/merge-patch+json")
    assert encoded(MARKER) in refusal["message"]

    assert "keys" in everything_shown(app, expect=2)


@pytest.mark.parametrize("allowed", [False, True])
def test_a_webhook_quotes_both_sides(app, webhook, allowed):
    def quoting(request):
        sides = (request[side] or {} for side in ("object", "oldObject"))
        values = [value for side in sides for value in side.get("data", {}).values()]
        plain = [base64.b64decode(value).decode() for value in values]
        # As Go writes JSON.
        words = "policy says " + json.dumps(values + plain).replace("<", "\\u003c")
        verdict = allowed or request["operation"] == "CREATE"
        return {"allowed": verdict, "status": {"message": words}, "warnings": [words]}

    app.commit(secret("keys", a=f"{MARKER}<1"), secret("old", a=f'{MARKER}"2'))
    app.sync()
    webhook.judge = quoting
    app.commit(secret("keys", a=f"{MARKER}<3"))

    assert "policy says" in everything_shown(app, expect=0 if allowed else 2)

    remembered(app)


def vaulted(obj):
    return VaultLib().encrypt(documents(obj), VaultSecret(b"open sesame")).decode()


@pytest.fixture
def vault(tmp_path):
    (tmp_path / "password").write_text("open sesame")
    return "--vault-password-file", tmp_path / "password"


@pytest.mark.parametrize("record", ["kept", "lost"])
def test_a_decrypted_value_is_rotated_and_then_replaced_by_a_plain_one(app, records, vault, record):
    app.repo.commit({"app.yaml": vaulted(config_map("conf", a=f"{MARKER}-1", b=f"{MARKER}-2"))})
    offline(app, *vault)
    everything_shown(app, *vault, expect=0)
    app.repo.commit({"app.yaml": vaulted(config_map("conf", a=f"{MARKER}-3"))})
    assert "data.a" in everything_shown(app, *vault, expect=0)
    if record == "lost":
        records.delete(f"secrets/reconciler.{app.name}")
    app.commit(config_map("conf", a="plain"))

    everything_shown(app, expect=0)

    remembered(app)


def test_a_rebuilt_record_does_not_vouch_for_old_values(apps, api, vault):
    apps.configure(a={"vault_password_file": str(vault[1])})
    apps.repo.commit({"a/app.yaml": vaulted(config_map("conf", a=MARKER))})
    apps.sync()
    api.delete("secrets/reconciler.a")
    apps.configure(a={"approval": "manual"})
    apps.commit(a=[config_map("conf", a="plain")])

    for _ in range(2):
        assert "data.a" in clean(apps.sync(expect=3))

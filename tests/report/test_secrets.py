"""The Concealer, on its own."""

import base64

import pytest

from reconciler.model.objects import HIDDEN, Key, Manifest, Origin
from reconciler.plan.diff import differences
from reconciler.report.secrets import Concealer

SECRET, OTHER = Key("", "Secret", "n", "s"), Key("", "ConfigMap", "n", "c")


def knowing(*values):
    concealer = Concealer()
    data = {f"k{n}": base64.b64encode(value.encode()).decode() for n, value in enumerate(values)}
    concealer.learn(SECRET, {"kind": "Secret", "data": data})
    return concealer


@pytest.mark.parametrize(
    ("value", "quoted"),
    [
        ("hunter2-hunter2", "hunter2-hunter2"),
        ("hunter2-hunter2", "aHVudGVyMi1odW50ZXIy"),
        ("hunter2-hunter2\n", "hunter2-hunter2"),
        ('say "hunter2"', r"say \"hunter2\""),
        ("hunter2 & <more>", r"hunter2 \u0026 \u003cmore\u003e"),
        ("hunter2 & more", "hunter2+%26+more"),
        ("grüne Wiese", r"gr\u00fcne Wiese"),
        ("-----BEGIN KEY-----\nMIIEvQIBADANBgkq\n", "MIIEvQIBADANBgkq"),
    ],
)
def test_a_value_is_hidden_in_any_spelling(value, quoted):
    assert knowing(value).text(f"refused <{quoted}>", OTHER) == f"refused <{HIDDEN}>"


def test_a_short_value_is_hidden_as_a_word_and_only_in_its_own_objects_messages():
    assert knowing("app").text("cannot apply app", SECRET) == f"cannot apply {HIDDEN}"
    assert knowing("app").text("cannot apply app", OTHER) == "cannot apply app"


@pytest.mark.parametrize("quoted", ['"a \\" b"', "12345", "[]byte{0x61, 0x62}", '{"a":{"b":"c"}}'])
def test_what_the_server_quotes_of_a_secret_is_hidden_even_when_unknown(quoted):
    message = f"data[k]: Invalid value: {quoted}: too long"

    assert Concealer().text(message, SECRET) == f"data[k]: Invalid value: {HIDDEN}: too long"
    assert Concealer().text(message, OTHER) == message


def shown(concealer, before, after, **options):
    fields = concealer.fields(OTHER, differences(before, after), **options)
    return [(field.path, field.before, field.after) for field in fields]


def test_a_secret_item_stays_hidden_when_its_list_changes_order():
    concealer = Concealer()
    concealer.learn(OTHER, {}, [("env", "name=PIN", "value")])
    pin, mode = {"name": "PIN", "value": "1234"}, {"name": "MODE", "value": "fast"}
    masked = {"name": "PIN", "value": HIDDEN}

    assert shown(concealer, {"env": [pin, mode]}, {"env": [mode, pin]}) == [
        (("env",), [masked, mode], [mode, masked])
    ]


def test_a_decrypted_value_is_hidden_as_a_key_too():
    assert shown(Concealer(["hunter2-hunter2"]), {}, {"data": {"hunter2-hunter2": "x"}}) == [
        (("data", HIDDEN), None, "x")
    ]


def test_a_key_made_from_a_secret_stays_hidden_after_a_rotation():
    concealer = Concealer(["second-password"])
    concealer.learn(OTHER, {}, [("data",)])
    before, after = ({"data": {f"{word}-password": "x"}} for word in ("first", "second"))

    assert shown(concealer, before, after) == [
        (("data", HIDDEN), HIDDEN, None),
        (("data", HIDDEN), None, HIDDEN),
    ]


def test_with_no_record_no_old_value_is_shown():
    assert shown(Concealer(), {"a": "1"}, {"a": "2"}, past_unknown=True) == [(("a",), HIDDEN, "2")]


def test_a_manifest_keeps_its_keys_and_loses_copies_of_itself():
    copy = "kubectl.kubernetes.io/last-applied-configuration"
    body = {"apiVersion": "v1", "kind": "Secret", "type": "Opaque", "data": {"a": "eA=="}}
    body["metadata"] = {"name": "s", "annotations": {copy: "{}", "note": "kept"}}

    masked = Concealer().manifest(Manifest(body, Origin("f")))

    assert (masked["type"], masked["data"]) == ("Opaque", {"a": HIDDEN})
    assert masked["metadata"]["annotations"] == {copy: HIDDEN, "note": "kept"}

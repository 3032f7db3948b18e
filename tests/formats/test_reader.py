import gc
import json
import random
import subprocess

import pytest
import yaml

from reconciler.formats import limits
from reconciler.formats.lines import FieldLines
from reconciler.formats.yaml_reader import read_documents, read_value
from reconciler.formats.yaml_writer import dump
from reconciler.model.errors import ReconcilerError
from reconciler.sandbox import tools
from tests.support.paths import CASES, CORPUS, needs_corpus

WORDS = [row["yaml"] for row in json.loads((CASES / "yaml_scalars.json").read_text())]


def values(data):
    return [document.value for document in read_documents(data, "f.yaml")]


def refusal(data, file="f.yaml"):
    with pytest.raises(ReconcilerError) as caught:
        read_documents(data, file)
    return str(caught.value)


def kubectl_reads(text):
    kubectl = tools.install(tools.CONTROL_PLANE) / "kubectl"
    command = [kubectl, "label", "--local", "-f", "-", "probe-", "-o", "json"]
    done = subprocess.run(command, input=text.encode(), capture_output=True, timeout=60)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["spec"]


HEAD = "apiVersion: example.test/v1\nkind: Probe\nmetadata: {name: p}\n"


def test_documents_carry_their_first_line_and_empty_ones_are_dropped():
    text = (
        "# note\n---\na: 1\n---\n---\n# only a note\n--- # c\n\nb: 2\n...\n---\nnull\n---#x\nc: 3"
    )
    found = [(document.value, document.line) for document in read_documents(text, "f")]
    assert found == [({"a": 1}, 3), ({"b": 2}, 9), ({"c": 3}, 14)]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("---\n", "---\n\ufeff").encode(),
        lambda text: text.replace("---\n", "\ufeff---\n").encode(),
        lambda text: text.rstrip().encode(),
        lambda text: f"# note\n%YAML 1.1\n---\n{text}".encode(),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(saved):
    assert values(saved("a: é\n---\nb: |\n  x\n  y\n")) == [{"a": "é"}, {"b": "x\ny\n"}]


def test_aliases_are_copies_and_merges_may_be_overridden():
    (value,) = values("a: &a {x: [1], z: 1}\nb: *a\nc: {<<: *a, z: 2}\n")
    value["a"]["x"].append(2)
    assert (value["b"], value["c"]) == ({"x": [1], "z": 1}, {"x": [1], "z": 2})


def test_json_with_what_yaml_refuses_and_several_values():
    text = '{\n\t"a": "x\\/\\ud83c\\udf31",\n\t"n": 1.0\n}{"b": 1e3}\n{"c": null}'
    found = [(document.value, document.line) for document in read_documents(text, "f.json")]
    assert repr(found) == repr([({"a": "x/🌱", "n": 1}, 1), ({"b": 1000}, 4), ({"c": None}, 5)])
    assert values('{a: 1}\n---\n{"b": 2}') == [{"a": 1}, {"b": 2}]


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ("kind: A\nv: MARKER\nkind: B\n", "f.yaml:3: duplicate key 'kind'; is a --- missing"),
        ("on: 1\ntrue: MARKER\n", "f.yaml:2: duplicate key 'true'"),
        ("{<<: {a: 1}, a: 2, a: MARKER}", "duplicate key 'a'"),
        ('{\n"a": 1,\n"a": "MARKER"}', "f.yaml:3: duplicate key 'a'"),
        ("a: 1\n---\nb: MARKER: x\n", "f.yaml:3: not valid YAML"),
        ("a: *MARKER\n", "f.yaml:1: an alias has no anchor"),
        ("a: &x 1\n---\nb: *x\n", "f.yaml:3: an alias has no anchor"),
        ("a: &x [*x]\n", "contains itself"),
        ("a: !!int MARKER\n", "does not fit its tag"),
        ("a: !MARKER!x y\n", "not valid YAML"),
        ("a:\n\tb: MARKER\n", "f.yaml:2: not valid YAML"),
        ('é: "é\\\\/"\nb: "MARKER\\/"\n', "f.yaml:2: not valid YAML"),
        ("é: 1\nb: MARKER\x00\n", "f.yaml:2: not valid YAML: a control character"),
        (b"a: 1\nb: MARKER\xe9\n", "f.yaml:2: not UTF-8"),
        ('{"a": "MARKER\\ud83c"}', "surrogate"),
        ('{"a": 1e999}', "infinity"),
        ("a: 1\nb:\xa0MARKER\nc: 1\n", "no-break space"),
        ("a: 1\n<<<<<<< HEAD\nb: MARKER\n", "merge conflict"),
        ("a: 1\n{% if MARKER %}\n", "ending in .j2"),
        ('// note\n{\n"a": "MARKER"}', "JSON has no comments"),
        ("<<: MARKER\n", "<< takes a mapping"),
    ],
)
def test_errors_give_the_line_and_never_the_value(data, expected):
    message = refusal(data)
    assert expected in message
    assert "MARKER" not in message
    assert gc.isenabled()


def test_broken_json_is_reported_as_json():
    assert refusal('{\n"a": 1\n"b": 2}', "f.json").startswith("f.json:3: not valid JSON")


def test_limits(monkeypatch):
    bomb = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
    ladder = "a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200))
    assert "aliases expand" in refusal(bomb)
    assert "aliases expand" in refusal(f"a: &a {'x' * 2**20}\nb: [{'*a, ' * 100}]")
    for deep in (ladder, "a: " + "[" * 50_000, "[" * 50_000, "[" * 200 + "]" * 200):
        assert "nested deeper" in refusal(deep)
    assert values("a: " + "[" * 100 + "]" * 100)
    assert "64 MiB" in refusal(bytes(limits.MAX_FILE_BYTES + 1))
    monkeypatch.setattr(limits, "MAX_OBJECTS", 3)
    monkeypatch.setattr(limits, "MAX_DOCUMENT_PARTS", 20)
    assert len(values("a: 1\n---\n" * 3)) == 3
    assert "objects" in refusal("a: 1\n---\n" * 4)
    assert "objects" in refusal("{}" * 4)
    for many in (f"a: [{'1, ' * 30}]", "- 1\n" * 30, str([1] * 30)):
        assert "keys and values" in refusal(many)


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_lines_of_items_and_fields(form):
    items = [
        {"kind": "A", "x": "\\/🌱"},
        {"kind": "B", "spec": {"ports": [{"a": 1}, {"p": "here"}]}},
    ]
    listing = {"other": [{}], "items": items}
    text = (
        "a: 1\n---\n" + dump(listing)
        if form == "yaml"
        else "{}\n" + json.dumps(listing, indent="\t")
    )
    document = read_documents(text, "f")[1]
    start = document.line + document.item_offsets[1]
    lines = ["", *text.split("\n")]
    assert "B" in lines[start + (form == "json")]
    assert "here" in lines[FieldLines(text).line(start, ("spec", "ports", 1, "p"))]
    assert "ports" in lines[FieldLines(text).line(start, ("spec", "ports", 7))]


def test_number_like_words_mean_what_they_mean_to_the_real_kubectl():
    draw = random.Random(1)
    words = {"".join(draw.choices("00119._eExXob+-", k=draw.randint(2, 6))) for _ in range(6000)}
    words = sorted(words | {"1234567.0", "0.00001", "0.1234567891", "100000.0", "1e40"})
    text = HEAD + "spec:\n" + "".join(f"- v: {word}\n- ? {word}\n  : 1\n" for word in words)
    theirs, ours = kubectl_reads(text), read_value(text, "f")["spec"]
    as_floats = json.loads(json.dumps([theirs, ours]), parse_int=float)
    assert [
        (words[i // 2], *pair)
        for i, pair in enumerate(zip(*as_floats, strict=True))
        if pair[0] != pair[1]
    ] == []


def test_what_is_written_reads_back_the_same_everywhere():
    draw = random.Random(2)
    parts = [*" \n\n\t\r#:-'\"\\/a1é🌱\x85\u2028\ufeff\x7f\x00|>", "---", "...", "\n---\n"]
    texts = WORDS + ["".join(draw.choices(parts, k=draw.randint(1, 6))) for _ in range(3000)]
    spec = [{text: text} for text in texts] + [1, 1.5, 1e-9, 1e30, True, None, {}, [], "x\n"]
    text = HEAD + dump({"spec": spec})
    assert read_value(text, "f")["spec"] == spec
    assert yaml.load(text, yaml.CSafeLoader)["spec"] == spec
    assert kubectl_reads(text) == spec


def test_mangled_files_never_crash():
    draw = random.Random(3)
    seeds = [path.read_bytes() for path in sorted(CASES.glob("lists-*/1/*"))]
    pieces = [
        b"&a ",
        b"*a",
        b"<<: ",
        b"? ",
        b"!",
        b"\xff",
        b"\n---\n",
        b"[",
        b"{",
        b'"',
        b"%",
        b"\\",
    ]
    outcomes = set()
    for _ in range(3000):
        data = draw.choice(seeds)
        for _ in range(draw.randint(1, 3)):
            at = draw.randrange(len(data) + 1)
            data = data[:at] + draw.choice(pieces) + data[at + draw.randint(0, 9) :]
        try:
            for document in read_documents(data, "f"):
                FieldLines(data).line(document.line, ("kind",))
            outcomes.add("read")
        except ReconcilerError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


@needs_corpus
def test_real_manifests_survive_writing_and_reading():
    paths = sorted((CORPUS / "plain" / "kube-prometheus").rglob("*.yaml"))
    found = [value for path in paths for value in values(path.read_bytes())]
    assert len(found) > 50
    assert values("---\n".join(map(dump, found))) == found

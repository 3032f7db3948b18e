import json
import os
from dataclasses import replace

import pytest

from reconciler.formats import limits, yaml_reader
from reconciler.model.errors import ReconcilerError
from reconciler.render import checkout, parse_cache
from reconciler.render.cache import Memory
from reconciler.render.interface import Request
from reconciler.render.pipeline import render
from reconciler.settings.schema import App, Edit
from tests.support.rendering import config_map, names, obj, refusal, rendered, write

TREE = {
    "app/a.YAML": config_map("a"),
    "app/b.json": json.dumps(config_map("b")),
    "app/notes.txt": "kind: [",
    "app/._a.yaml": b"\x00\x05\x16",
    "app/.github/ci.yml": "kind: [",
    "app/sub/c.yml": config_map("c"),
    "app/sub/c_test.yml": config_map("t"),
    "other/d.yaml": config_map("d"),
}


@pytest.mark.parametrize(
    ("settings", "ignores", "expected"),
    [
        ({"path": (".",)}, {}, "abctd"),
        ({"path": ("other/", "./app/b.json", "other/d.yaml")}, {}, "db"),
        ({"recursive": False}, {}, "ab"),
        ({"include": ("*.yml",)}, {}, "ct"),
        ({"include": ("sub",), "exclude": ("*_test.*",)}, {}, "c"),
        ({"exclude": ("sub/**",)}, {}, "ab"),
        ({"exclude": ("app/sub/c.yml",)}, {}, "abt"),
        ({"exclude": ("./b.json",)}, {}, "act"),
        (
            {},
            {".reconcilerignore": "\ufeff*.yml\r\n", "app/sub/.reconcilerignore": "!c.yml"},
            "abc",
        ),
        ({}, {"app/.reconcilerignore": "# note\n/sub/\n"}, "ab"),
        ({}, {".reconcilerignore": "app/\n"}, "abct"),
    ],
)
def test_which_files_are_read(tmp_path, settings, ignores, expected):
    assert names(rendered(tmp_path, TREE | ignores, **{"path": ("app",)} | settings)) == [*expected]


def test_a_missing_path_is_an_error(tmp_path):
    assert "does not exist in the repo. Did you mean 'app'?" in refusal(
        tmp_path, TREE, path=("ap",)
    )
    assert "does not exist" in refusal(tmp_path, path=("x" * 300,))


def test_links_inside_are_followed_and_loops_are_not(tmp_path):
    write(
        tmp_path,
        {"app/a.yaml": config_map("a"), "lib/b.yaml": config_map("b"), "c": config_map("c")},
    )
    write(tmp_path, {"top.yaml": config_map("top")})
    links = {"app/lib": "../lib", "app/c.yaml": "../c", "app/up": "..", "lib/back": "../app"}
    for link, target in (links | {"app/README.md": "gone", "bad.yaml": "/nowhere"}).items():
        (tmp_path / link).symlink_to(target)
    result = rendered(tmp_path, path=("app",))
    assert [str(m.origin) for m in result.manifests] == [
        "app/a.yaml:1",
        "app/c.yaml:1",
        "lib/b.yaml:1",
    ]


@pytest.mark.parametrize(
    ("link", "target", "expected"),
    [
        ("x.yaml", "../outside/s.yaml", "x.yaml: leads outside the repo"),
        ("x", "../outside", "x: leads outside the repo"),
        ("x", "../repo-twin", "x: leads outside the repo"),
        ("x.yaml", ".git/config", "x.yaml: leads into .git"),
        ("x.yaml", "gone.yaml", "x.yaml: cannot be read"),
        ("x.yaml", "x.yaml", "x.yaml: cannot be read"),
        ("x", "gone", "x: cannot be read"),
    ],
)
def test_a_bad_link_fails_the_render(tmp_path, link, target, expected):
    write(tmp_path, {"outside/s.yaml": config_map("s"), "repo/.git/config": "", "repo-twin/a": ""})
    (tmp_path / "repo" / link).symlink_to(target)
    assert refusal(tmp_path / "repo").startswith(expected)
    assert names(rendered(tmp_path / "repo", exclude=(link,))) == []


def test_the_checkout_confines_every_read(tmp_path):
    root = write(tmp_path / "repo", {"a/f": "x"})
    os.mkfifo(root / "pipe")
    with (root / "huge").open("wb") as file:
        file.truncate(limits.MAX_FILE_BYTES + 1)
    assert checkout.read(root, checkout.resolve(root, root / "a", "../a/f")) == b"x"
    for relative in ("../x", str(root / "a/f"), "a/../.GIT/config", "a\0", "pipe", "a", "huge"):
        with pytest.raises(ReconcilerError):
            checkout.read(root, checkout.resolve(root, root, relative))


def test_lists_are_flattened_and_files_without_objects_listed(tmp_path):
    text = """\
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
- apiVersion: v1
  kind: ConfigMapList
  items: [{metadata: {name: b}}]
---
{apiVersion: v1, kind: List, items: null}
---
{apiVersion: example.test/v1, kind: AllowList, metadata: {name: c}}
---
{kind: Service, metadata: {name: d, annotations: {reconciler.dev/state: absent}}}
---
{apiVersion: reconciler.dev/v1, kind: Selection, spec: {state: exists, resource: po, name: a}}
---
{apiVersion: reconciler.dev/v1, kind: Selection, spec: {state: exists, resource: svc, name: a}}
"""
    result = rendered(tmp_path, {"l.yaml": text, "values.yaml": "a: 1\n---\n- b\n", "z.yaml": ""})
    assert [(m.body["kind"], m.origin.line) for m in result.manifests] == [
        *[("ConfigMap", 4), ("ConfigMap", 5), ("AllowList", 11), ("Service", 13)],
        *[("Selection", 15), ("Selection", 17)],
    ]
    assert result.skipped == ("values.yaml", "z.yaml")


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("apiVersion: v1\n", "has no kind"),
        ("kind: Pod\nmetadata: {name: a}\n", "has no apiVersion"),
        ("ApiVersion: v1\nKind: Pod\n", "Write kind, not Kind"),
        ("apiVersion: 1\nkind: Pod\n", "apiVersion must be text"),
        ([config_map("a"), {"data": {}}], "f.yaml:7: the document has no kind"),
        ([config_map("a"), ["x"]], "f.yaml:7: not a Kubernetes object"),
        (json.dumps([config_map("a")]), "kind: List"),
        ("apiVersion: v1\nkind: List\nitem: []\n", "needs a list of items"),
        (obj("Pod", None, meta={"generateName": "a-"}), "generateName and no name. Give it"),
        (obj("Pod", 123), "metadata.name must be text. Put the value in quotes"),
        (obj("Pod", "../x"), "metadata.name cannot"),
        (obj("Pod", "a", meta={"namespace": False}), "metadata.namespace must be text"),
        (obj("Pod", "a", meta={"labels": {"v": 1.5}}), "Pod a: metadata.labels.v must be text"),
        (obj("Pod", "a", meta={"labels": ["v"]}), "metadata.labels must be a mapping"),
        (obj("Pod", "a", {"wave": 1}), "must be text"),
        (obj("Pod", "a", {"prun": "false"}), "Did you mean 'prune'"),
        (obj("Selector", "a", api="reconciler.dev/v1"), "Did you mean 'Selection'"),
        (obj("Template", None, {"process": "false"}), "needs a metadata.name"),
        (obj("Router", "a", api="reconciler.dev/v2"), "Use reconciler.dev/v1"),
    ],
)
def test_malformed_objects(tmp_path, content, expected):
    message = refusal(tmp_path, {"f.yaml": content})
    assert message.startswith("f.yaml:")
    assert expected in message


def test_every_malformed_selection_is_reported(tmp_path):
    def selection(**spec):
        return obj("Selection", "", api="reconciler.dev/v1", spec={"resource": "po"} | spec)

    files = {"a.yaml": [selection(state="absent"), selection(state="gone")], "b.yaml": selection()}
    first, second, third = refusal(tmp_path, files).splitlines()
    assert first.startswith("a.yaml:1:") and "exactly one of" in first
    assert second.startswith("a.yaml:") and "must be one of" in second
    assert third.startswith("b.yaml:1:") and "needs a state" in third


def test_every_files_problems_come_at_once(tmp_path):
    files = {"a.yaml": "a: [", "b.yaml": "kind: X", "c.yaml": obj("Pod", "c", {"state": "gone"})}
    assert [line[:6] for line in refusal(tmp_path, files).splitlines()] == [*files]


def test_one_object_twice(tmp_path):
    placed = obj("ConfigMap", "a", meta={"namespace": "shop"}, data={"k": "1"})
    files = {"a.yaml": config_map("a", k="1"), "b.yaml": placed}
    assert names(rendered(tmp_path, files, namespace="shop")) == ["a"]
    assert names(rendered(tmp_path, files, namespace="other")) == ["a", "a"]
    message = refusal(tmp_path, {"a.yaml": config_map("a", k="2")}, namespace="shop")
    assert message.startswith(
        "b.yaml:1: ConfigMap shop/a: also defined, with different content, at a.yaml:1"
    )


def test_too_many_objects(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_OBJECTS", 2)
    assert refusal(tmp_path, {f"{n}.yaml": config_map(n) for n in "abcd"}).startswith(
        "c.yaml: more"
    )


def test_one_repo_mixes_every_renderer(tmp_path, render_tools):
    template = obj("Template", "t", api="template.openshift.io/v1")
    files = {
        "plain.yaml": config_map("plain"),
        "j.yaml.j2": config_map("{{ x }}"),
        "t.yaml": template | {"parameters": [{"name": "N"}], "objects": [config_map("${N}")]},
        "k/kustomization.yaml": "resources: [cm.yaml]\nnamePrefix: k-\n",
        "k/cm.yaml": config_map("cm"),
        "h/Chart.yaml": "apiVersion: v2\nname: h\nversion: 1.0.0\n",
        "h/templates/cm.yaml": config_map("{{ .Chart.Name }}"),
        "router.yaml": obj("Router", "edge", api="reconciler.dev/v1", spec={}),
    }
    edits = (Edit("put", "data.edited", "yes", "ConfigMap"),)
    result = rendered(
        tmp_path, files, name="mix", vars={"x": "j"}, parameters={"N": "t"}, edits=edits
    )
    edited = [
        m.body["metadata"]["name"] for m in result.manifests if "edited" in m.body.get("data", ())
    ]
    assert sorted(edited) == ["h", "j", "k-cm", "plain", "t"]
    assert "edge" in names(result)
    assert names(rendered(tmp_path, path=("k/kustomization.yaml",))) == ["k-cm"]


@pytest.fixture
def parsed(monkeypatch):
    pieces, parse = [], yaml_reader._parse
    monkeypatch.setattr(yaml_reader, "_parse", lambda *args: pieces.append(args[1]) or parse(*args))
    return pieces


def test_only_changed_documents_are_parsed_again(tmp_path, parsed):
    documents = [config_map(f"c{n}") for n in range(50)]
    rendered(tmp_path, {"all.yaml": documents})
    parsed.clear()
    documents[7] = config_map("c7", added="line")
    result = rendered(tmp_path, {"all.yaml": documents})
    assert len(parsed) == 1
    assert [m.body for m in result.manifests] == documents
    assert result.manifests[8].origin.line == 8 * 6 + 2


def test_a_new_process_reads_the_disk_cache_which_holds_no_secret(tmp_path, parsed, monkeypatch):
    secret = obj("Secret", "s", stringData={"k": "MARKER"})
    files = {
        "all.yaml": [*(config_map(f"c{n}", k="x" * 1000) for n in range(50)), secret],
        "list.yaml": {"apiVersion": "v1", "kind": "List", "items": [secret]},
        "values.yaml": {"password": "MARKER"},
    }
    request = Request(write(tmp_path / "repo", files), App(), cache_dir=tmp_path / "cache")
    first = render(request)
    (entry,) = [path for path in request.cache_dir.rglob("*") if path.is_file()]
    assert b"MARKER" not in entry.read_bytes()
    for cache_dir, count in ((request.cache_dir, 3), (None, 53)):
        monkeypatch.setattr(parse_cache, "_APPS", Memory())
        parsed.clear()
        assert render(replace(request, cache_dir=cache_dir)) == first
        assert len(parsed) == count

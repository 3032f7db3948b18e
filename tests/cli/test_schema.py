"""The printed schemas, judged by jsonschema."""

import pytest
import yaml
from jsonschema import Draft202012Validator

from reconciler.render import selection
from tests.support.cli import reconciler
from tests.support.objects import config_map, manifest
from tests.support.paths import ROOT


def validator(*args):
    schema = reconciler("schema", *args, expect=0).json
    Draft202012Validator.check_schema(schema)
    return Draft202012Validator(schema)


@pytest.fixture(scope="module")
def documents():
    return validator("documents")


def ours(kind, **spec):
    return manifest("reconciler.dev/v1", kind, "a", spec=spec)


def choosing(**spec):
    return ours("Selection", **{"state": "absent", "resource": "pods", **spec})


def test_the_config():
    config = validator()
    config.validate(yaml.safe_load((ROOT / "config/config.yaml").read_text()))
    for bad in ({"intervall": 5}, {"apps": {"a": {"approval": "maybe"}}}, {"apps": ["a"]}):
        assert not config.is_valid(bad)


@pytest.mark.parametrize(
    "document",
    [
        None,
        config_map("a"),
        manifest("example.test/v1", "Router", "a", spec={"theirs": 1}),
        choosing(name="a"),
        choosing(selector={"matchLabels": {"a": "b"}}, all=False, allNamespaces=True),
        choosing(all=True, namespace="a"),
        ours("ProcessTemplate", file="t.yaml", parameters={"A": 1, "B": "x"}, state="rendered"),
        manifest("reconciler.dev/v1", "Router", "a"),
        ours("Router", ports=[80, "443:443"], edits=[{"action": "put", "key": "a", "value": [1]}]),
        ours("Router", type="f5-router", externalHost={"host": "f5.example.test"}),
    ],
)
def test_good_documents(documents, document):
    documents.validate(document)


@pytest.mark.parametrize(
    "document",
    [
        ours("Selections"),
        ours("Router") | {"apiVersion": "reconciler.dev/v2"},
        ours("Router") | {"metadata": {}},
        ours("Router") | {"specs": {}},
        choosing(),
        choosing(selector={}),
        choosing(name="a", all=True),
        choosing(name="a", state="present"),
        choosing(all=True, namespace="a", allNamespaces=True),
        manifest("reconciler.dev/v1", "ProcessTemplate", "a"),
        ours("ProcessTemplate", files="t.yaml"),
        ours("ProcessTemplate", file="t.yaml", parameters=["A"]),
        ours("Router", replicas="many"),
        ours("Router", externalHost={"host": "a", "user": "b"}),
        ours("Router", edits=[{"action": "put"}]),
    ],
)
def test_bad_documents(documents, document):
    assert not documents.is_valid(document)


def test_a_selection_has_the_fields_that_are_read(documents):
    assert documents.schema["$defs"]["Selection"]["properties"].keys() == selection._FIELDS.keys()


def test_the_examples(documents):
    files = [ROOT / "manifests-example" / n for n in ("cache.yaml", "extras/router/router.yaml")]
    for document in (d for file in files for d in yaml.safe_load_all(file.read_text())):
        documents.validate(document)

import json

import pytest
from click.testing import CliRunner

from reconciler.cli.commands.health import health
from reconciler.model.errors import ReconcilerError

CLAIM = "apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: data, namespace: shop}\n"
LOST = CLAIM + "status: {phase: Lost}\n"


def run(*args, input=None):
    result = CliRunner().invoke(health, list(map(str, args)), input, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.mark.parametrize("args", [(), ("-",)])
def test_json_from_stdin(args):
    assert json.loads(run(*args, "-o", "json", input=LOST)) == [
        {
            "kind": "PersistentVolumeClaim",
            "name": "data",
            "health": "degraded",
            "message": "its volume no longer exists",
        }
    ]


def test_text_from_several_files(tmp_path):
    settings = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}
    (tmp_path / "a.json").write_text(json.dumps({"kind": "List", "items": [settings]}))
    (tmp_path / "b.yaml").write_text(CLAIM)
    assert run(tmp_path / "a.json", tmp_path / "b.yaml").splitlines() == [
        "healthy      ConfigMap a                      exists; its kind has no health rule",
        "progressing  PersistentVolumeClaim shop/data  not bound to a volume yet",
    ]


def test_rules_from_a_config(tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text("health:\n- {kind: PersistentVolumeClaim, healthy: has(status.phase)}\n")
    assert run("-c", config, input=LOST).startswith("healthy ")


def test_an_empty_list_is_an_answer():
    assert run("-o", "json", input="{apiVersion: v1, kind: List, items: []}") == "[]\n"


@pytest.mark.parametrize("text", ["", "NAME READY\nweb 1/1\n", "replicas: 3\n"])
def test_input_with_no_object_is_an_error(text):
    with pytest.raises(ReconcilerError, match="<stdin>: holds no Kubernetes object"):
        run(input=text)

import copy

import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, parse_path
from reconciler.model.objects import Manifest, Origin
from reconciler.render.edits import edited
from reconciler.settings.schema import Edit
from tests.support.openshift import bodies, config_map, rendered

A, B, C = ({"name": name, "value": "1"} for name in "ABC")
MAIN = {"env": [A, B], "args": ["-v", "-q"], "resources": {"requests": {"cpu": "1", "memory": "1"}}}
WEB = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web"},
    "spec": {"containers": [MAIN]},
}
OBJECTS = [WEB, config_map("web", {}), config_map("web-2", {}, namespace="far")]
AT = "spec.containers[0]."


def edit_all(*edits, objects=OBJECTS):
    manifests = [Manifest(body, Origin("a.yaml", 3)) for body in objects]
    return [manifest.body for manifest in edited(manifests, edits, "shop")]


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (Edit("put", AT + "a.b.c", 1), 1),
        (Edit("put", "spec.containers[-1].args[1]", "-x"), "-x"),
        (Edit("put", 'spec["a.b/c"]', 2, "Deployment"), 2),
        (Edit("append", AT + "env", C), [A, B, C]),
        (Edit("append", AT + "args", ["-a", "-b"]), ["-v", "-q", "-a", "-b"]),
        (Edit("append", AT + "new", "x"), ["x"]),
        (Edit("update", AT + "env", C, index=0), [C, B]),
        (Edit("update", AT + "env", C, index=-1), [A, C]),
        (Edit("update", AT + "env", C, curr_value={"name": "B"}), [A, C]),
        (Edit("update", AT + "args", "-x", curr_value="-v"), ["-x", "-q"]),
        (Edit("update", AT + "new", {"a": 1}), {"a": 1}),
        (
            Edit("update", AT + "resources", {"requests": {"cpu": "2"}, "limits": {}}),
            {"requests": {"cpu": "2", "memory": "1"}, "limits": {}},
        ),
    ],
)
def test_action(edit, expected):
    before = copy.deepcopy(OBJECTS)
    web, *others = edit_all(edit)
    assert dig(web, *parse_path(edit.key)) == expected
    assert others == before[1:]
    assert before == OBJECTS


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        (None, [0, 1, 2]),
        ("configmap", [1, 2]),
        ("ConfigMap/web", [1]),
        ("*/web", [0, 1]),
        ({"name": "web-*"}, [2]),
        ({"kind": "ConfigMap", "namespace": "shop"}, [1]),
        ({"group": "apps"}, [0]),
    ],
)
def test_target(target, expected):
    result = edit_all(Edit("put", "metadata.labels.a", "b", target))
    assert [i for i, body in enumerate(result) if "labels" in body["metadata"]] == expected


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (Edit("put", "a", 1, "Deployment/wbe"), "matches no object. Did you mean 'Deployment/web'"),
        (Edit("put", "a", 1, {"knd": "Service"}), "Did you mean 'kind'"),
        (Edit("put", "spec.containers[1].image", "x"), "matches nothing"),
        (Edit("put", "metadata.name.x", "x"), "matches nothing"),
        (Edit("put", "a..b", 1), "not a field path"),
        (Edit("put", "metadata", None), "metadata.name must stay text"),
        (Edit("put", AT + "env", C, index=0), "only update takes"),
        (Edit("append", AT + "resources", 1), "Deployment web from a.yaml:3: .* not a list"),
        (Edit("append", AT + "env"), "no value"),
        (Edit("update", AT + "env", C), "needs index or curr_value"),
        (Edit("update", AT + "env", C, index=2), "matches nothing"),
        (Edit("update", AT + "env", C, curr_value={"name": "Z"}), "matches nothing"),
        (Edit("update", AT + "env", C, curr_value={"value": "1"}), "matches 2 items"),
    ],
)
def test_refused(edit, message):
    with pytest.raises(ReconcilerError, match=rf"edits\[0\] .*{message}"):
        edit_all(edit)


def test_an_absent_object_counts_as_matched():
    gone = {"kind": "Deployment", "metadata": {"name": "web"}}
    gone["metadata"]["annotations"] = {"reconciler.dev/state": "absent"}
    assert edit_all(Edit("append", AT + "env", C, "Deployment/web"), objects=[gone]) == [gone]


def test_an_overwritten_field_is_no_longer_volatile():
    paths = (("data", "a"), ("data", "b"))
    manifest = Manifest(config_map("c", {"a": "x", "b": "y"}), Origin("a"), paths, paths)
    (result,) = edited([manifest], [Edit("put", "data.a", "fixed")], "")
    assert (result.secret_paths, result.volatile_paths) == (paths, paths[1:])


def test_the_apps_edits_run_in_order(tmp_path):
    edits = (Edit("put", "metadata.name", "new"), Edit("put", "data.a", "1", "ConfigMap/new"))
    result = rendered(tmp_path, {"c.yaml": config_map("old", {})}, edits=edits)
    assert bodies(result) == [config_map("new", {"a": "1"})]

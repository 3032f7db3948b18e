import copy
import json
import random
from pathlib import Path

import pytest

from reconciler.formats.yaml_reader import read_value
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import leaves, with_field
from reconciler.model.objects import Manifest, Origin
from reconciler.model.options import Options, Strategy
from reconciler.render.plain import manifests_in
from reconciler.settings.schema import Validation
from reconciler.validate import built_in
from reconciler.validate.check import validate
from reconciler.validate.lines import lines_under
from tests.support.paths import CORPUS, needs_corpus

CRD = read_value(Path(__file__).with_name("widgets.yaml").read_bytes(), "widgets.yaml")
WEB = """\
apiVersion: v1
kind: ConfigMap
metadata: {name: fine}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replica: 3
  template:
    spec:
      containers:
        - name: web
          env:
            - name: PORT
              value: 80
"""


def thing(api_version, kind, annotations=None, **fields):
    own = {f"reconciler.dev/{name}": value for name, value in (annotations or {}).items()}
    metadata = {"name": "a", "annotations": own}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def check(*bodies, defaults=None, **settings):
    manifests = [Manifest(body, Origin("a.yaml", 1)) for body in bodies]
    return validate(manifests, Validation(**settings), defaults=defaults or Options())


def messages(problems):
    return [problem.message for problem in problems]


@pytest.mark.parametrize(
    "saved",
    [WEB.encode(), WEB.replace("\n", "\r\n").encode("utf-8-sig"), WEB.encode("utf-16")],
    ids=["plain", "windows", "powershell"],
)
def test_every_finding_has_file_line_object_field_and_remedy(tmp_path, saved):
    (tmp_path / "web.yaml").write_bytes(saved)
    found = validate(manifests_in(saved, "web.yaml"), Validation(), lines_under(tmp_path))
    assert [str(error) for error in found.errors] == [
        "web.yaml:9: Deployment shop/web: spec.replica: unknown field. Did you mean 'replicas'?",
        "web.yaml:16: Deployment shop/web: spec.template.spec.containers[0].env[0].value:"
        " must be text, not a whole number. Put the value in quotes.",
        "web.yaml:8: Deployment shop/web: spec.selector: is required. Add the field.",
    ]
    assert found.checked == 2


def test_lines_in_a_json_list(tmp_path):
    items = [thing("v1", "ConfigMap"), thing("v1", "Secret", oops=1)]
    text = json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent="\t")
    (tmp_path / "a.json").write_text(text)
    (error,) = validate(manifests_in(text, "a.json"), Validation(), lines_under(tmp_path)).errors
    assert '"oops"' in text.splitlines()[error.origin.line - 1]


@pytest.mark.parametrize("file", ["gone.yaml", "../outside.yaml", "link.yaml", "."])
def test_the_objects_line_stands_in_where_the_file_is_not_in_the_checkout(tmp_path, file):
    root = tmp_path / "checkout"
    root.mkdir()
    (tmp_path / "outside.yaml").write_text(WEB)
    (root / "link.yaml").symlink_to(tmp_path / "outside.yaml")
    found = validate(manifests_in(WEB, file), Validation(), lines_under(root))
    assert {error.origin for error in found.errors} == {Origin(file, 5)}


def test_settings_turn_errors_into_warnings():
    body = thing("v1", "ConfigMap", oops=1, data=[])
    lenient, advisory = check(body, strict=False), check(body, fail_on_error=False)
    assert messages(lenient.warnings) == ["oops: unknown field"]
    assert messages(lenient.errors) == ["data: must be a mapping, not a list"]
    assert (len(advisory.errors), len(advisory.warnings)) == (0, 2)


@pytest.mark.parametrize("version", ["1.33", "v1.33.2", " V1.33 ", "v1.33.2-gke.1", "1.33+"])
def test_ways_to_write_a_version(version):
    assert check(version=version).version == "1.33"


@pytest.mark.parametrize("version", ["1.3", "9.0", "one", ""])
def test_an_unknown_version_lists_the_known(version):
    with pytest.raises(ReconcilerError, match=r"no schemas .* Use one of: .*1\.33, 1\.34"):
        check(version=version)


def test_the_version_decides_which_fields_exist():
    job = thing("batch/v1", "Job", spec={"template": {}, "managedBy": "example.com/queue"})
    assert messages(check(job, version="1.29").errors) == ["spec.managedBy: unknown field"]
    assert check(job).errors == ()
    assert check().version == built_in.versions()[-1]


@pytest.mark.parametrize(
    ("api_version", "kind", "remedy"),
    [
        ("extensions/v1beta1", "Ingress", "Use networking.k8s.io/v1."),
        ("batch/v1beta1", "CronJob", "Use batch/v1."),
        ("app/v1", "Deployment", "Use apps/v1."),
        ("V1", "Service", "Use v1."),
        ("rbac.authorization.k8.io/v1", "Role", "Use rbac.authorization.k8s.io/v1."),
        ("v1", "Configmap", "Did you mean 'ConfigMap'?"),
        ("networking.k8s.io/v1", "Ingres", "Did you mean 'Ingress'?"),
        ("policy/v1beta1", "PodSecurityPolicy", "Check apiVersion and kind."),
    ],
)
def test_a_removed_or_misspelt_kind_is_an_error(api_version, kind, remedy):
    assert [error.remedy for error in check(thing(api_version, kind)).errors] == [remedy]


@pytest.mark.parametrize(
    ("api_version", "kind"),
    [
        ("serving.knative.dev/v1", "Service"),
        ("gateway.networking.k8s.io/v1", "Gateway"),
        ("authorization.openshift.io/v1", "RoleBinding"),
        ("validate.example.com/v1", "Gadget"),
    ],
)
def test_a_custom_kind_with_no_schema_is_one_warning(api_version, kind):
    found = check(CRD, thing(api_version, kind), thing(api_version, kind))
    assert (len(found.errors), len(found.warnings), found.checked) == (0, 1, 1)


@pytest.mark.parametrize(
    ("annotations", "required"),
    [
        ({"state": "absent"}, False),
        ({"state": "exists"}, False),
        ({"strategy": "patch"}, False),
        ({"strategy": "json"}, False),
        ({"strategy": "replace"}, True),
        ({"state": "once"}, True),
    ],
)
def test_a_partial_object_needs_no_field_but_must_have_the_right_types(annotations, required):
    found = check(thing("apps/v1", "Deployment", annotations, spec={"replicas": "2"}))
    assert messages(found.errors) == ["spec.replicas: must be a whole number, not text"] + [
        f"spec.{name}: is required" for name in ("selector", "template") if required
    ]


def test_the_apps_default_strategy_allows_patch_directives():
    body = thing("apps/v1", "Deployment", spec={"strategy": {"$patch": "replace"}})
    assert check(body, defaults=Options(strategy=(Strategy.STRATEGIC_MERGE,))).errors == ()
    assert len(check(body).errors) == 3


def test_instructions_are_skipped_and_a_bad_annotation_hides_nothing():
    found = check(thing("reconciler.dev/v1", "Router"), thing("v1", "Pod", {"stat": "x"}, oops=1))
    assert messages(found.errors) == [
        "unknown annotation reconciler.dev/stat",
        "oops: unknown field",
    ]
    assert found.warnings == ()


def test_no_value_is_quoted():
    word = "hunter-2"
    spec = {"mode": word, "word": word, "size": word, "tags": [word, word], "since": word}
    found = check(
        CRD,
        thing("v1", "Secret", data={"a": word}, stringData={"b": 735911}, oops=word),
        thing("validate.example.com/v1", "Widget", spec=spec | {"address": {"value": word}}),
    )
    assert len(found.errors) == 9
    assert word not in repr(found)
    assert "735911" not in repr(found)


def test_no_damage_to_a_crd_or_its_object_raises():
    spec = {"size": 1, "ratio": 1, "port": 1, "word": "Ab", "tags": ["a"], "limits": {"a": 1}}
    spec |= {"slots": [{"name": "a"}, {"name": "b"}], "address": {"value": "::1"}}
    pair = [CRD, thing("validate.example.com/v1", "Widget", spec=spec)]
    paths = sorted({path[:n] for path, _ in leaves(pair) for n in range(2, len(path) + 1)}, key=str)
    junk = [None, "", "(", 0, -1, 1.5, True, [], [None], [[]], {}, {"a": None}, {"$ref": "#/x"}]
    rng = random.Random(4)
    noticed = 0
    for _ in range(1500):
        found = check(*with_field(pair, rng.choice(paths), copy.deepcopy(rng.choice(junk))))
        noticed += bool(found.errors)
    assert check(*pair).errors == ()
    assert noticed > 750


@needs_corpus
def test_no_false_alarm_on_other_projects_manifests():
    files = [file for file in (CORPUS / "plain").rglob("*") if file.suffix in (".yaml", ".json")]
    manifests = [m for file in files for m in manifests_in(file.read_bytes(), file.name)]
    for version in (None, "1.34"):
        found = validate(manifests, Validation(version=version))
        assert found.errors + found.warnings == ()
        assert found.checked == len(manifests) > 200


def test_an_absent_object_needs_only_its_kind_and_name():
    body = thing("", "Deployment", {"state": "absent"})
    del body["apiVersion"]
    found = check(body)
    assert not found.errors and not found.warnings

"""Which Templates are processed, with which values, and what is refused."""

import re

import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Manifest, Origin
from reconciler.render.interface import Rendered, Request
from reconciler.render.openshift.expression import parse_expression
from reconciler.render.openshift.templates import expand
from reconciler.settings.schema import App
from tests.support.openshift import (
    PASSWORD,
    SandboxView,
    bodies,
    by_name,
    config_map,
    instruction,
    rendered,
    secret,
    template,
    write,
)

SITE = template([config_map("${NAME}", {"a": "${A}", "b": "${B}"})], NAME="site", A="0", B="0")
STORED = SITE | {"metadata": {"name": "site", "annotations": {"reconciler.dev/process": "false"}}}
ABSENT = {"reconciler.dev/state": "absent"}


def process(instance="one", /, **spec):
    return instruction("ProcessTemplate", instance, **spec)


@pytest.mark.parametrize(
    ("file", "values"),
    [
        ("t.yaml", "t.env"),
        ("a/t.v2.YML", "a/t.v2.ENV"),
        ("t.yaml.j2", "t.env"),
        ("t.json", "bundle.env"),
    ],
)
def test_app_parameters_beat_the_file_beside(tmp_path, file, values):
    result = rendered(tmp_path, {file: SITE, values: "A=file\nB=file"}, parameters={"B": "app"})
    assert bodies(result) == [config_map("site", {"a": "file", "b": "app"})]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_parameter_file_from_windows(tmp_path, encoding):
    result = rendered(tmp_path, {"t.yaml": SITE, "t.env": 'A=é\r\n\r\nB="2"\r\n'.encode(encoding)})
    assert bodies(result)[0]["data"] == {"a": "é", "b": "2"}


def test_templates_of_one_file_share_its_parameter_file(tmp_path):
    other = template([config_map("other", {"c": "${C}"})], "other", C="0")
    result = rendered(tmp_path, {"t.yaml": [SITE, other], "t.env": "A=1\nC=2"})
    assert [body["data"] for body in bodies(result)] == [{"a": "1", "b": "0"}, {"c": "2"}]


def test_instances_of_one_file(tmp_path):
    first = process(file="../t.yaml", parameters={"NAME": "x", "A": 3}, parameterFile="x.env")
    second = process("two", file="../t.yaml", parameters={"A": True}, targetNamespace="far")
    files = {"t.yaml": SITE, "use/all.yaml": [first, second], "use/x.env": "A=1\nB=file"}
    expected = [
        config_map("x", {"a": "3", "b": "file"}),
        config_map("site", {"a": "true", "b": "app"}, namespace="far"),
    ]
    for path in (".", "use"):
        assert bodies(rendered(tmp_path, files, path=(path,), parameters={"B": "app"})) == expected


def test_file_named_through_a_link_is_not_also_processed(tmp_path):
    write(tmp_path, {".lib/t.yaml": SITE})
    (tmp_path / "t.yaml").symlink_to(".lib/t.yaml")
    result = rendered(tmp_path, {"p.yaml": process(file="t.yaml", parameters={"NAME": "x"})})
    assert list(by_name(result)) == ["ConfigMap/x"]


def test_legacy_template_and_lists(tmp_path):
    listing = {"apiVersion": "v1", "kind": "List", "items": [config_map("c", {"a": "${A}"})]}
    result = rendered(tmp_path, {"t.yaml": template([listing, None], A="1") | {"apiVersion": "v1"}})
    assert bodies(result) == [config_map("c", {"a": "1"})]


def test_a_value_is_never_read_again(tmp_path):
    source = template([config_map("c", {"a": "${A} ${B}"})], A="${B}", B="${A}")
    assert bodies(rendered(tmp_path, {"t.yaml": source}))[0]["data"] == {"a": "${B} ${A}"}


def test_stored_template_serves_its_own_app_at_once(tmp_path):
    files = {"t.yaml": STORED | {"apiVersion": "v1"}, "p.yaml": process(name="site")}
    found = by_name(rendered(tmp_path, files))
    assert found == {
        "Template/site": STORED,
        "ConfigMap/site": config_map("site", {"a": "0", "b": "0"}),
    }


def test_template_from_the_cluster(tmp_path, kubectl, namespace):
    kubectl.apply(SITE, namespace=namespace)
    files = {"p.yaml": process(name="bundle", namespace=namespace, parameters={"A": "1"})}
    result = rendered(tmp_path, files, SandboxView(kubectl))
    assert bodies(result) == [config_map("site", {"a": "1", "b": "0"})]
    assert not result.repeatable
    with pytest.raises(ReconcilerError, match="Template shop/bundle is not in the cluster"):
        rendered(tmp_path, {"p.yaml": process(name="bundle")}, SandboxView(kubectl))


def test_rendered_only_prints(tmp_path):
    source = template([secret("db", password="${P}")], P=PASSWORD)
    result = rendered(tmp_path, {"p.yaml": process(template=source, state="rendered")})
    assert not result.manifests and not result.generated
    assert result.printed[0].body["stringData"]["password"] in result.secrets


def test_absent_needs_only_names(tmp_path):
    objects = [secret("${NAME}", a="${P}", b="${R}"), config_map("job-${P}", {})]
    source = template(objects, NAME={"required": True}, R={"required": True}, P=PASSWORD)
    document = process(template=source, state="absent", parameters={"NAME": "db"})
    result = rendered(tmp_path, {"p.yaml": document})
    metadata = {"name": "db", "annotations": ABSENT}
    assert bodies(result) == [{"apiVersion": "v1", "kind": "Secret", "metadata": metadata}]
    assert not result.generated
    with pytest.raises(ReconcilerError, match=r"required NAME\."):
        rendered(tmp_path, {"p.yaml": process(template=source, state="absent")})


def test_objects_inherit_the_documents_settings(tmp_path):
    own = config_map("own", {}, annotations={"reconciler.dev/wave": "5"})
    settings = {"reconciler.dev/wave": "2", "reconciler.dev/prune": "false"}
    annotations = settings | {"description": "not inherited"}
    document = process(template=template([config_map("c", {}), own]), annotations=annotations)
    found = [b["metadata"]["annotations"] for b in bodies(rendered(tmp_path, {"p.yaml": document}))]
    assert found == [settings, settings | {"reconciler.dev/wave": "5"}]


def test_secret_paths_follow_their_values(tmp_path):
    data = {
        "${K}": "hidden",
        "pin": "${{PIN}}",
        "given": "x${GIVEN}",
        "default": "${D}",
        "k": "${K}",
    }
    source = template([config_map("c", data)], K="key", PIN={"from": "[1-9]{6}"}, GIVEN="", D="d")
    marks = (
        ("spec", "template", "objects", 0, "data", "${K}"),
        ("spec", "template", "parameters", 3, "value"),
        ("spec", "parameters", "GIVEN"),
    )
    document = Manifest(process(template=source, parameters={"GIVEN": "g"}), Origin("p"), marks)
    (made,) = expand(Rendered((document,)), Request(tmp_path, App())).manifests
    assert set(made.secret_paths) == {("data", k) for k in ("key", "pin", "given", "default")}


def with_parameter(**fields):
    return {"t.yaml": template([config_map("c", {"a": "${A}"})], A=fields)}


HEAD = "apiVersion: reconciler.dev/v1\nkind: ProcessTemplate\nmetadata: {name: one}\nspec:\n"
REFUSED = [
    (with_parameter(required=True), r"t.yaml:1: Template bundle: no value for required A\. Set"),
    (with_parameter(required=True, value="x") | {"t.env": "A="}, "no value for required A"),
    (with_parameter(value=3), r"parameters\[0\].value must be text"),
    (with_parameter(generate="random"), "generate must be 'expression'"),
    (with_parameter(**{"from": "[a-z]{8,16}"}), "draws nothing"),
    (with_parameter(**{"from": "[z-a]{8}"}), "runs backwards"),
    (with_parameter(**{"from": "[a-z]{256}"}), "from 1 to 255"),
    (with_parameter(**{"from": r"[\s]{8}"}), "is not one of"),
    (
        {"t.yaml": SITE, "t.env": "NAM=x"},
        r"t.env: t.yaml has no parameter NAM\. Did you mean 'NAME'",
    ),
    ({"t.yaml": SITE, "t.env": 'A="one\ndummy two"'}, r"^t.env:2: not a parameter(?!.*dummy)"),
    ({"t.yaml": SITE | {"objects": None}}, "has no objects"),
    ({"t.yaml": template(["text"])}, r"objects\[0\] must be a mapping"),
    ({"t.yaml": template([{"apiVersion": "v1"}])}, r"objects\[0\]: the document has no kind"),
    ({"t.yaml": template([config_map("c", {"${A}": "", "a": ""})], A="a")}, "become the same"),
    ({"t.yaml": template([config_map("c", {"a": "${A}" * 9999})], A="x" * 9999)}, "64 MiB"),
    ({"t.yaml": template([config_map("c", {"a": "${{A}}"})], A="[" * 500 + "]" * 500)}, "nested"),
    ({"t.yaml": template([process(file="t.yaml")])}, "cannot hold a ProcessTemplate"),
    ({"p.yaml": process()}, "exactly one of file, template and name"),
    ({"p.yaml": process(template=SITE, namespace="x")}, "targetNamespace"),
    ({"p.yaml": process(template=SITE, state="gone")}, "spec.state: must be 'present'"),
    ({"p.yaml": process(template=SITE, parameters={"Z": "1"})}, "has no parameter Z"),
    ({"p.yaml": process(template=SITE, parameters={"A": 1.5})}, "parameters.A: must be text"),
    ({"p.yaml": process(name="site")}, "without a cluster"),
    ({"p.yaml": process(file="none.yaml")}, "p.yaml:1: none.yaml: cannot be read"),
    ({"p.yaml": process(file="p.yaml")}, "must hold one Template, not 0"),
    ({"p.yaml": HEAD + "  file: t\n  paramters: {}"}, r"p.yaml:6: .*Did you mean 'parameters'"),
    ({"t.yaml": SITE, "p.yaml": HEAD + "  file: t.yaml\n  parameters: {A: 010}"}, "6: .*quotes"),
    ({"t.yaml": SITE, "p.yaml": HEAD + "  file: t.yaml\n  parameters: {A: no}"}, "6: .*quotes"),
    ({"t.yaml": SITE, "p.yaml": HEAD + "  file: t.yaml\n  parameters: {A: 1.0}"}, "6: .*quotes"),
]


@pytest.mark.parametrize(("files", "message"), REFUSED, ids=[message for _, message in REFUSED])
def test_refused(tmp_path, files, message):
    with pytest.raises(ReconcilerError, match=message):
        rendered(tmp_path, files)


@pytest.mark.parametrize("files", [{"t.yaml": SITE}, {"c.yaml": config_map("c", {})}])
def test_a_value_that_no_template_takes(tmp_path, files):
    with pytest.raises(ReconcilerError, match="no Template of the app has a parameter NAM"):
        rendered(tmp_path, files, parameters={"NAM": "x"})


@pytest.mark.parametrize(
    "files",
    [
        {"p.yaml": process(file="../outside.yaml")},
        {"p.yaml": process(template=SITE, parameterFile="../outside.env")},
        {"p.yaml": process(template=SITE, parameterFile="link.env")},
        {"link.yaml": SITE},
    ],
)
def test_nothing_is_read_outside_the_checkout(tmp_path, files):
    write(tmp_path, {"outside.yaml": SITE, "outside.env": "A=1", "repo/.keep": ""})
    (tmp_path / "repo/link.env").symlink_to("../outside.env")
    with pytest.raises(ReconcilerError, match="outside the repo"):
        rendered(tmp_path / "repo", files)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("user[A-Z0-9]{3}", "user[A-Z0-9]{3}"),
        (r"\d{4}-[\a]{4}.", r"[0-9]{4}-[a-zA-Z0-9]{4}\."),
        (r"[\A]{30}", r"[!-/:-@\[-`{-~]{30}"),
        (r"[a-c_!\]-]{30}", r"[a-c_!\]-]{30}"),
    ],
)
def test_drawn_values_fit_their_expression(text, pattern):
    expression = parse_expression(text)
    drawn = {expression.draw() for _ in range(50)}
    assert len(drawn) > 40
    assert all(re.fullmatch(pattern, v) and re.fullmatch(expression.regex(), v) for v in drawn)

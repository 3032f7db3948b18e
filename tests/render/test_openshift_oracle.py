"""Templates and parameter files, compared with the real `oc process --local`."""

import json
import re
import subprocess
from dataclasses import replace

import pytest

from reconciler.formats.yaml_reader import read_value
from reconciler.render.interface import Request
from reconciler.render.openshift.expression import parse_expression
from reconciler.render.openshift.parameter_file import parse_parameters
from reconciler.render.pipeline import render
from reconciler.render.secret_data import as_written
from reconciler.sandbox import tools
from reconciler.settings.schema import App
from tests.support.openshift import bodies, config_map, rendered, template
from tests.support.paths import CORPUS, needs_corpus
from tests.support.programs import OC

REQUIRED = {
    "cache-service.json": {"APPLICATION_USER": "reader"},
    "route-with-cert.yml": {"NAME": "web", "NAMESPACE": "shop", "FQDN": "shop.example.test"},
}


@pytest.fixture(scope="module")
def oc():
    program = tools.install(OC) / "oc"

    def process(path, *flags):
        command = [program, "process", "--local", "-o", "json", "-f", path, *flags]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=60)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["items"]

    return process


def assert_same(ours, theirs):
    """As JSON, since in Python True equals 1 and 3 equals 3.0."""
    assert json.dumps(ours, sort_keys=True, indent=1) == json.dumps(
        theirs, sort_keys=True, indent=1
    )


@needs_corpus
@pytest.mark.parametrize("path", sorted((CORPUS / "templates").glob("*")), ids=lambda p: p.name)
def test_published_template_equals_oc(oc, tmp_path, path):
    given = REQUIRED.get(path.name, {})
    result = render(
        Request(path.parent, App(repo=str(path.parent), path=(path.name,), parameters=given))
    )
    result = replace(result, manifests=tuple(map(as_written, result.manifests)))
    drawn = {key.partition(".")[0]: value for key, value in result.generated.items()}
    flags = [f"--param={name}={value}" for name, value in (given | drawn).items()]
    assert_same(bodies(result), oc(path, *flags))
    for parameter in read_value(path.read_bytes(), path.name)["parameters"]:
        if parameter["name"] in drawn:
            # Every published expression happens to be a regular expression too.
            assert re.fullmatch(parameter["from"], drawn[parameter["name"]])


TYPED = ["3", "3.0", "1e3", "2.5", "-0", "true", "True", "", " 3 ", "NaN", "1e999", "012", '"q"']
TYPED += ['{"a": ["${B}", 1.0]}', "[1,", "two words", "${B}", "é 😀", "a\\1\\g<0>"]
LEGACY = "DeploymentConfig Route BuildConfig ImageStream ImageStreamTag RoleBinding Role User"
LEGACY += " Project OAuthClient SecurityContextConstraints ClusterResourceQuota Template Service"

EDGES = {
    "typed": template(
        [config_map("c", {f"k{i}": ["${{P%d}}" % i, "${P%d}" % i] for i in range(len(TYPED))})],  # noqa: UP031
        B="b",
        **{f"P{i}": value for i, value in enumerate(TYPED)},
    ),
    "references": template(
        [
            config_map(
                "${A}-${A}",
                {
                    "${A}": "x${{A}}",
                    "${{A}}-": "${U} ${{U}} $A ${A",
                    "u": "${{U}}",
                    "n": "${{N}}\n",
                },
            )
        ],
        A="a",
        N="3",
    ),
    "namespaces": template(
        [
            config_map(f"c{index}", {}, namespace=namespace)
            for index, namespace in enumerate(["literal", "${A}", "x-${A}", "${{A}}"])
        ],
        A="a",
    ),
    "labels": template(
        [
            config_map("c", {}, labels={"a": "own", "kept": "own", "app": "own"}),
            {
                "apiVersion": "v1",
                "kind": "DeploymentConfig",
                "metadata": {"name": "d"},
                "spec": {"template": {"metadata": {"labels": {"app": "own"}}}},
            },
        ],
        A="a",
    )
    | {"labels": {"app": "${A}", "${A}": "${{A}}"}},
    "legacy": template(
        [{"apiVersion": "v1", "kind": kind, "metadata": {"name": "x"}} for kind in LEGACY.split()]
    ),
    "constant expression": template([config_map("c", {"a": "${A}"})], A={"from": "admin"}),
    "no objects": template([]),
}


@pytest.mark.parametrize("name", EDGES)
def test_edge_case_equals_oc(oc, tmp_path, name):
    result = rendered(tmp_path, {"t.json": json.dumps(EDGES[name])})
    assert_same(bodies(result), oc(tmp_path / "t.json"))


VALUES = r"""
"two words"
x=y==
"l1\nl2"
'l1\nl2'
l1\nl2
val # note
'a#b'
"a#b#c" # note
a#b
pre$P0
"${P0}"
"a\"b"
"a\\b\t"
"\$x"
" x "
"it's"
it's
'say "x"'
'it''s'
"a
a"b"
"a" b
{"a":"#"}
http://host:1/?a=b
""
é 😀
"""


def test_parameter_file_equals_oc(oc, tmp_path):
    lines = [f"P{index}={value}" for index, value in enumerate(VALUES.splitlines())]
    lines += ["# note", "", "  # note", "export A=1", "B = 2 ", "C: 3", "D=old", "D=new"]
    names = [*"ABCD", *(line.partition("=")[0] for line in lines if line.startswith("P"))]
    source = template(
        [config_map("c", {n: f"${{{n}}}" for n in names})], **dict.fromkeys(names, "?")
    )
    result = rendered(tmp_path, {"t.json": json.dumps(source), "t.env": "\r\n".join(lines)})
    assert_same(bodies(result), oc(tmp_path / "t.json", f"--param-file={tmp_path / 't.env'}"))
    assert parse_parameters("\n".join(lines), "t.env") == bodies(result)[0]["data"]


def test_what_oc_draws_fits_our_reading_of_the_expression(oc, tmp_path):
    sets = [r"\w", r"\d", r"\a", r"\A", "a-f0-9", "a-Z", r"\a\A"]
    expressions = {f"P{i}": f"x[{members}]{{255}}" * 8 for i, members in enumerate(sets)}
    source = template(
        [config_map("c", {name: f"${{{name}}}" for name in expressions})],
        **{name: {"from": text} for name, text in expressions.items()},
    )
    (tmp_path / "t.json").write_text(json.dumps(source))
    for name, value in oc(tmp_path / "t.json")[0]["data"].items():
        expression = parse_expression(expressions[name])
        assert re.fullmatch(expression.regex(), value)
        # oc never draws the last character of a range.
        assert set(expression.positions[1]) - set(value) <= set("f9Z")

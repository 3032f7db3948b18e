"""What definitions render to, and which are refused. No cluster is needed."""

import json
import subprocess
import sys
from contextlib import nullcontext

import pytest

from reconciler.expand.argocd.marks import wave_of
from reconciler.expand.argocd.projects import Project
from reconciler.expand.flux.substitution import expand
from reconciler.expand.marking import jq_paths
from reconciler.expand.places import git_place
from reconciler.model.errors import ReconcilerError
from reconciler.settings.schema import App, Git
from tests.expand import definitions as d
from tests.expand.definitions import flux_build
from tests.support import charts
from tests.support.objects import config_map, deployment, secret

EXPRESSIONS = """
    ${a} ${no:=x} ${no:-${a}} ${a:1:2} ${a:2} ${a/l/L} ${a//l/L} ${a/#he/H} ${a/%lo/O} ${a^} ${a^^}
    ${#a} ${a#*l} ${a##*l} ${a%l*} ${a%%l*} $a $${a} $$ a$$b ${empty:=x} ${empty}
"""


def test_a_kustomization_equals_flux_build(offline):
    patch = [{"op": "add", "path": "/spec/paused", "value": True}]
    definition = d.kustomization(
        "all",
        targetNamespace="there",
        namePrefix="p-",
        nameSuffix="-s",
        components=["../extra"],
        images=[{"name": "images.example.test/web", "newTag": "2"}],
        patches=[{"patch": json.dumps(patch), "target": {"kind": "Deployment"}}],
        commonMetadata={"labels": {"team": "a"}, "annotations": {"note": "b"}},
        postBuild={"substitute": {"a": "hello", "n": "3", "empty": ""}},
    )
    definition = d.in_namespace("home", definition)
    texts = {f"k{n}": f"<{text}>" for n, text in enumerate(EXPRESSIONS.split())}
    literal = config_map(
        "literal", {"kustomize.toolkit.fluxcd.io/substitute": "disabled"}, a="${b}"
    )
    offline.commit(
        {
            "root/a.yaml": [definition],
            "all/a.yaml": [
                config_map("texts", **texts),
                literal,
                deployment("web", replicas="${n}"),
            ],
            "all/deep/er/b.yml": [config_map("deep")],
            "all/c.json": json.dumps(config_map("json-is-not-read")),
            "all/whole/kustomization.yaml": "configMapGenerator: [{name: made, literals: [a=b]}]",
            "all/whole/unlisted.yaml": [config_map("unlisted")],
            "extra/kustomization.yaml": "kind: Component\nresources: [a.yaml]",
            "extra/a.yaml": [config_map("extra")],
        }
    )
    ours = offline.objects()
    (offline.repo.path / "ks.yaml").write_text(json.dumps(definition))
    theirs = flux_build("all", offline.repo.path / "all", offline.repo.path / "ks.yaml", "home")
    assert ours == d.by_name(theirs)
    assert len(ours) == 6 and ours["Deployment/p-web-s"]["spec"]["replicas"] == 3


@pytest.mark.parametrize(
    "text", ["${no}", "${a", "${}", "${a b}", "${a:x}", "${no:=" * 99 + "}" * 99]
)
def test_a_bad_variable_is_an_error(text):
    with pytest.raises(ReconcilerError):
        expand(text, {"a": "b"})


def test_a_helm_release_takes_its_values_in_flux_order(offline):
    shown = "values: {{ toJson .Values | quote }}\nname: {{ .Release.Name }}"
    files = charts.chart(a=charts.config_map("shown", shown)) | {"values.yaml": "gone: 1\nown: 1"}
    pages = charts.chart_pages("shop", {"1.0.0": charts.packed(files)})
    patch = json.dumps([{"op": "add", "path": "/data/patched", "value": "yes"}])
    common = {
        "valuesFrom": [
            {"kind": "ConfigMap", "name": "values", "valuesKey": "one", "targetPath": "list[1].n"},
            {"kind": "ConfigMap", "name": "values"},
        ],
        "values": {"b": "inline", "list": [{"n": 0}, {"n": 0}], "gone": None},
        "postRenderers": [
            {"kustomize": {"patches": [{"patch": patch, "target": {"name": "shown"}}]}}
        ],
    }
    with charts.serving(pages, login="me:hunter22") as (host, _):
        login = {"secretRef": {"name": "login"}}
        release = d.helm_release(
            "a" * 50, "shop", "HelmRepository", "charts", targetNamespace="there", **common
        )
        in_registry = d.helm_release("oci", chartRef={"kind": "OCIRepository", "name": "charts"})
        del in_registry["spec"]["chart"]
        registry = {"url": f"oci://{host}/team/shop", "insecure": True, "ref": {"semver": "1.x"}}
        offline.commit(
            {
                "root/a.yaml": [release, in_registry, d.kustomization("sources")],
                "sources/a.yaml": [
                    d.source("HelmRepository", "charts", url=f"http://{host}/repo", **login),
                    d.source("OCIRepository", "charts", **registry, **login),
                    secret("login", username="me", password="hunter22"),
                    config_map("values", one="7", **{"values.yaml": "a: file\nb: file"}),
                ],
            }
        )
        items = offline.render().json["items"]
    long, short = (obj["data"] for obj in items if obj["metadata"]["name"] == "shown")
    assert json.loads(long["values"]) == {
        "a": "file",
        "b": "inline",
        "list": [{"n": 0}, {"n": 7}],
        "own": 1,
    }
    assert len(long["name"]) == 53 and long["name"].startswith("there-aaa")
    assert (long["patched"], short["name"]) == ("yes", "oci")


def test_an_applications_sources(offline):
    url, shown = offline.url, "values: {{ toJson .Values | quote }}\nname: {{ .Release.Name }}"
    helm = {
        "valueFiles": ["more.yaml", "$config/config/values.yaml", "missing.yaml"],
        "ignoreMissingValueFiles": True,
        "values": "replaced: true",
        "valuesObject": {"c": "object", "d": "object"},
        "parameters": [
            {"name": "d", "value": "1"},
            {"name": r"e\.f", "value": "$ARGOCD_APP_NAME"},
            {"name": "g", "value": "true", "forceString": True},
        ],
    }
    edits = {
        "images": ["images.example.test/web=other:3"],
        "replicas": [{"name": "web", "count": "4"}],
    }
    directory = {"recurse": True, "include": "{*.yaml,*.json}", "exclude": "*/no.yaml"}
    sources = [
        {"repoURL": url, "path": "chart", "helm": helm},
        {"repoURL": url, "ref": "config"},
        {"repoURL": url, "path": "overlay", "kustomize": edits},
        {"repoURL": url, "path": "plain", "directory": directory},
        {"repoURL": url, "path": "plain/deep", "directory": {"include": "last.yml"}},
    ]
    generators = [
        {
            "git": {"repoURL": url, "files": [{"path": "stages/*.json"}]},
            "selector": {"matchLabels": {"on": "true"}},
        }
    ]
    spec = d.application_spec(
        url, "overlay", "there", {"kustomize": {"nameSuffix": "-{{ a.b }}-{{path[1]}}"}}
    )
    template = {"metadata": {"name": "{{path.basename}}"}, "spec": spec}
    offline.commit(
        {
            "root/a.yaml": [
                d.application("shop", url, "there", sources=sources),
                d.argo("ApplicationSet", "stages", generators=generators, template=template),
            ],
            **charts.chart(folder="chart/", a=charts.config_map("shown", shown)),
            "chart/more.yaml": "a: more\nb: more",
            "config/values.yaml": "b: config\nc: config",
            "overlay/kustomization.yaml": "resources: [a.yaml]",
            "overlay/a.yaml": [deployment("web")],
            "plain/deep/a.yaml": [config_map("twice", key="first")],
            "plain/deep/last.yml": [config_map("twice", key="last")],
            "plain/deep/no.yaml": [config_map("no")],
            "stages/x/config.json": '{"a": {"b": "c"}, "on": true}',
            "stages/y/config.json": '{"a": {"b": "d"}, "on": false}',
        }
    )
    objects = offline.objects()
    assert objects.keys() == {
        "ConfigMap/shown",
        "ConfigMap/twice",
        "Deployment/web",
        "Deployment/web-c-x",
    }
    shown = objects["ConfigMap/shown"]["data"]
    values = {"a": "more", "b": "config", "c": "object", "d": 1, "e.f": "shop", "g": "true"}
    assert (json.loads(shown["values"]), shown["name"]) == (values, "shop")
    assert objects["ConfigMap/twice"]["data"] == {"key": "last"}
    web = objects["Deployment/web"]["spec"]
    assert (web["replicas"], web["template"]["spec"]["containers"][0]["image"]) == (4, "other:3")


def test_what_cannot_be_honoured_is_refused_by_name(offline, tmp_path):
    url = offline.url

    def from_repo(name, url, **spec):
        reference = {"kind": "GitRepository", "name": name}
        return [d.git_repository(url, name, **spec), d.kustomization(name, sourceRef=reference)]

    def generated(name, generators, **spec):
        template = {"metadata": {"name": "{{ .nope }}"}, "spec": {}}
        return [d.argo("ApplicationSet", name, generators=generators, template=template, **spec)]

    def needing(name, other):
        return d.kustomization(name, "ok", dependsOn=[{"name": other}])

    elsewhere = {"server": "https://other.example.test"}
    refusals = {
        "spec.kubeConfig is not supported": [
            d.kustomization("a", kubeConfig={"secretRef": {"name": "x"}})
        ],
        "spec.prnue is not supported. Did you mean 'prune'?": [d.kustomization("b", prnue=True)],
        "spec.suspend must be true or false": [d.kustomization("c", suspend="true")],
        "spec.patches must be a list": [d.kustomization("d", patches={"patch": "x"})],
        "GitRepository home/e: spec.verify is not": from_repo("e", url, verify={"mode": "HEAD"}),
        "GitRepository home/f: a child app cannot read a path": from_repo("f", tmp_path.as_uri()),
        "GitRepository home/g: a child app cannot read a path": from_repo("g", str(tmp_path)),
        "../../x is outside the repo": [d.kustomization("h", "ok", components=["../../x"])],
        "the path nowhere is no folder": [d.kustomization("nowhere")],
        "Kustomization home/none, which is not defined": [needing("i", "none")],
        "in a cycle": [needing("j", "k"), needing("k", "j")],
        "HelmRepository home/no is neither in": [d.helm_release("l", "x", "HelmRepository", "no")],
        "spec.source.plugin is not": [
            d.application("m", url, "a", source={"plugin": {"name": "x"}})
        ],
        "spec.destination is not the cluster": [
            d.application("n", url, "a", destination=elsewhere)
        ],
        "its project none is not defined": [d.application("o", url, "a", project="none")],
        "sync option Odd=true is not": [
            d.application("p", url, "a", syncPolicy={"syncOptions": ["Odd=true"]})
        ],
        "spec.generators[0].clusters is not": generated("q", [{"clusters": {}}]),
        "no generator gives a parameter": generated(
            "r", [{"list": {"elements": [{"a": 1}]}}], goTemplate=True
        ),
        "Kustomization home/s is also defined": [
            d.kustomization("s", "ok"),
            d.kustomization("again"),
        ],
    }
    root = [obj for objects in refusals.values() for obj in objects]
    offline.commit(
        {
            "root/a.yaml": root,
            "ok/a.yaml": "# nothing",
            "again/a.yaml": [d.kustomization("s", "other")],
        }
    )
    errors = offline.render(expect=2).stderr
    assert not [text for text in refusals if text not in errors], errors
    assert len(errors.splitlines()) == len(refusals)


def test_a_sources_tool_is_chosen_as_in_argo_cd(offline):
    def commit(**source):
        offline.commit({"root/a.yaml": [d.application("a", offline.url, "a", source=source)]})

    built = "resources: [a.yaml]\nnamePrefix: built-"
    offline.commit({"a/kustomization.yaml": built, "a/a.yaml": [config_map("a")]})
    commit(directory={"recurse": False, "jsonnet": {}})
    assert offline.objects().keys() == {"ConfigMap/built-a"}
    commit(helm={"releaseName": "x"})
    assert "there is no chart at a" in offline.render(expect=2).stderr
    commit(directory={"recurse": True}, kustomize={"nameSuffix": "-x"})
    assert "both kustomize and directory" in offline.render(expect=2).stderr


def test_a_bad_ignore_rule_names_its_definition(offline):
    rule = {"paths": ["/data"], "target": {"name": "("}}
    offline.commit(
        {"root/a.yaml": [d.kustomization("a", ignore=[rule])], "a/a.yaml": [config_map("a")]}
    )
    (line,) = offline.render(expect=2).stderr.splitlines()
    assert "Kustomization home/a: '(' is not a valid pattern" in line


def test_a_misspelt_kind_is_an_error_and_argos_other_kinds_are_objects(offline):
    offline.commit({"root/a.yaml": [d.argo("Rollout", "a"), d.argo("AnalysisTemplate", "a")]})
    assert offline.objects().keys() == {"Rollout/a", "AnalysisTemplate/a"}
    for obj in (d.kustomization("a"), d.argo("ApplicationSet", "a")):
        offline.commit({"root/a.yaml": [{**obj, "kind": obj["kind"].lower()}]})
        assert f"Did you mean '{obj['kind']}'?" in offline.render(expect=2).stderr


def test_apps_that_define_apps_for_ever_are_stopped(offline):
    def nested(name):
        return d.kustomization(name, "./loop", postBuild={"substitute": {"N": name}})

    offline.commit({"root/a.yaml": [nested("x")], "loop/a.yaml": [nested("${N}x")]})
    assert "apps nest more than 10 deep" in offline.render(expect=2).stderr


@pytest.mark.parametrize(
    ("url", "ref", "own", "token"),
    [
        ("ssh://git@git.example.test/team/fleet", "refs/heads/live", True, True),
        ("https://git.example.test/team/other.git", None, False, True),
        ("http://git.example.test/team/other.git", None, False, False),
        ("https://git.example.test:8443/team/other.git", None, False, False),
        ("https://git.example.test.other.test/team/fleet.git", None, False, False),
        (d.URL, "refs/tags/v1", False, True),
    ],
)
def test_a_token_goes_to_its_own_server_alone(url, ref, own, token):
    root = App("fleet", d.URL, "live", Git(token_env="TOKEN"))
    place = git_place(url, ref, root)
    assert ((place.repo, place.ref) == (root.repo, root.ref)) == own
    assert bool(place.git.token_env) == token


def test_jq_paths():
    body = {"spec": {"items": [{"name": "a"}, {"name": "b"}]}}
    assert jq_paths('.spec.items[]? | select(.name == "b") | .image', body) == [
        ("spec", "items", 1, "image")
    ]
    assert jq_paths('.data["a.b"]', body) == [("data", "a.b")]
    with pytest.raises(ReconcilerError, match="not supported"):
        jq_paths(".spec | keys", body)


def test_an_app_that_does_not_expand_imports_none_of_this():
    code = "import sys, reconciler.cli.one_shot, reconciler.cli.renders, reconciler.daemon.main; "
    code += "print([m for m in sys.modules if 'reconciler.expand' in m or 'engine.famil' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=60) == "[]\n"


def test_a_wave_that_is_no_number_is_pointed_out(offline):
    odd = {"argocd.argoproj.io/sync-wave": "first"}
    definition = d.application("a", offline.url, "a", annotations=odd)
    offline.commit({"root/a.yaml": [definition], "a/a.yaml": [config_map("b", odd)]})
    warnings = offline.render().stderr
    for what in ("Application a", "ConfigMap b"):
        assert f"{what} has a sync-wave that is no whole number, so its wave is 0" in warnings


@pytest.mark.parametrize(
    ("wave", "weight", "expected"),
    [("-2", "5", -2), ("0", "5", 0), ("x", "5", 5), (None, "5", 5), ("1,2", None, 0)],
)
def test_helms_weight_stands_in_for_a_wave(wave, weight, expected):
    notes = {"argocd.argoproj.io/sync-wave": wave, "helm.sh/hook-weight": weight}
    assert wave_of(config_map("a", notes)) == expected


@pytest.mark.parametrize(
    ("pattern", "url", "allowed"),
    [
        ("*", d.URL, True),
        ("https://*.example.test/team/*", d.URL, True),
        ("https://git.example.test/**", d.URL, True),
        ("https://git.example.test/*", d.URL, False),
        ("https://*.example.test/team/*", "https://other.test/a.example.test/team/b", False),
    ],
)
def test_a_star_in_a_projects_sources_stops_at_a_slash(pattern, url, allowed):
    with nullcontext() if allowed else pytest.raises(ReconcilerError):
        Project("team", "argocd", {"sourceRepos": [pattern]}).check_source(url)

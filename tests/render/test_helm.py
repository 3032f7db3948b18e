import gzip
import re
import ssl

import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Hook, HookEvent, Origin
from reconciler.render.helm import charts
from reconciler.render.helm.renderer import RENDERER, render_remote
from reconciler.render.interface import Request
from reconciler.sandbox.credentials import write_certificates
from reconciler.settings.schema import App, Helm
from tests.support.charts import (
    chart,
    chart_pages,
    config_map,
    forget_memory,
    packed,
    printed_by,
    secret,
    serving,
    watch_programs,
)
from tests.support.paths import CORPUS, needs_corpus
from tests.support.rendering import write

VERSIONS = {
    version: packed(
        chart(
            "db", version=version, a=config_map("{{ .Release.Name }}-db", "v: {{ .Chart.Version }}")
        )
    )
    for version in ("1.0.0", "1.1.0")
}
PODS = """\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  template:
    metadata:
      annotations:
        checksum: {{ include (print $.Template.BasePath "/a.yaml") . | sha256sum }}
"""


@pytest.fixture(autouse=True)
def runs(monkeypatch, render_tools):
    return watch_programs(monkeypatch)


@pytest.fixture
def repo(tmp_path):
    return tmp_path / "repo"


def render(root, files=(), folder=".", cache_dir=None, helm=None, **app):
    write(root, dict(files))
    app = App(**{"path": (folder,), "helm": Helm(**helm or {}), **app})
    return RENDERER.render(root / folder, Request(root, app, cache_dir=cache_dir))


def data(rendered):
    return {m.body["metadata"]["name"]: m.body.get("data") for m in rendered.manifests}


def failure(*args, **options):
    with pytest.raises(ReconcilerError) as caught:
        render(*args, **options)
    return str(caught.value)


def remote(root, cache_dir=None, **helm):
    return render_remote(Request(root, App(name="my", helm=Helm(**helm)), cache_dir=cache_dir))


@needs_corpus
@pytest.mark.parametrize(
    ("name", "values"), [("podinfo", ()), ("podinfo", ("values-prod.yaml",)), ("ingress-nginx", ())]
)
def test_the_corpus_equals_the_real_tool(name, values):
    folder = CORPUS.resolve() / "helm" / name
    flags = [f"--values={folder / file}" for file in values]
    real = printed_by("helm", "template", name, folder, "-n", "x", "--skip-tests", *flags)
    rendered = render(folder, namespace="x", helm={"values_files": values})
    assert [manifest.body for manifest in rendered.manifests] == real
    assert rendered.repeatable
    assert all((folder / manifest.origin.file).is_file() for manifest in rendered.manifests)


@pytest.mark.parametrize(
    ("app", "release"),
    [
        ({}, "shop"),
        ({"name": "store"}, "store"),
        ({"name": "repo-c-0123abcd"}, "shop"),
        ({"name": "store", "path": (".",)}, "shop"),
        ({"name": "store", "helm": {"release": "given"}}, "given"),
    ],
)
def test_the_release_name(repo, app, release):
    (made,) = render(
        repo, chart(folder="c/", a=config_map("{{ .Release.Name }}")), "c", **app
    ).manifests
    assert (made.body["metadata"]["name"], made.release) == (release, release)
    assert made.origin == Origin("c/templates/a.yaml")


def test_values_merge_in_order(repo):
    files = {
        **chart(a=config_map("a", "v: {{ toJson .Values | quote }}")),
        "values.yaml": "{m: {a: 0, b: 0, c: 0, d: 0}, gone: 1}",
        "one.yaml": "m: {b: 1, c: 1, d: 1}\ngone: null",
        "two.yaml": "m: {c: 2, d: 2}\r\n".encode("utf-8-sig"),
    }
    helm = {"values_files": ("one.yaml", "two.yaml"), "values": {"m": {"d": "y"}}}
    assert data(render(repo, files, helm=helm))["a"] == {"v": '{"m":{"a":0,"b":1,"c":2,"d":"y"}}'}


def test_crds_and_hooks(repo):
    policy = "helm.sh/hook-weight: '-5', helm.sh/hook-delete-policy: 'hook-failed, hook-succeeded'"
    files = chart(
        a=config_map("a", annotations=f"helm.sh/hook: 'Pre-Install, post-upgrade,test', {policy}"),
        b=config_map("b", annotations="helm.sh/hook: post-install").replace(
            "name:", "generateName:"
        ),
        **{
            event: config_map(event, annotations=f"helm.sh/hook: {event}")
            for event in ("test", "test-success", "pre-delete", "post-rollback")
        },
    )
    files["crds/x.yaml"] = f"---\n# two\n{config_map('x')}---\n{config_map('z')}"
    hooks = {m.body["metadata"]["name"][0]: m.hook for m in render(repo, files).manifests}
    assert hooks == {
        "a": Hook(
            frozenset({HookEvent.PRE_INSTALL, HookEvent.POST_UPGRADE}), -5, False, True, True
        ),
        "b": Hook(frozenset({HookEvent.POST_INSTALL})),
        "x": None,
        "z": None,
    }


def test_a_malformed_crd_is_left_for_the_server_to_refuse(repo):
    head = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n"
    files = chart() | {"crds/a.yaml": head + "metadata: {name: a}\nspec: {versions: 1}"}
    assert render(repo, files).manifests[0].body["spec"] == {"versions": 1}


def test_a_repeated_key_takes_its_last_value_as_in_helm(repo):
    files = chart(a=config_map("a", "k: one\nk: 'on'\nl: '1e3'\nm: |\n  x\n  y\nn1: 22:22"))
    assert data(render(repo, files))["a"] == {"k": "on", "l": "1e3", "m": "x\ny\n", "n1": "22:22"}


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ('\n{{ required "set x" .Values.x }}', r"c/templates/a.yaml:2: helm failed: .*set x$"),
        ("\n\n{{ .Values.x.y }}", r"c/templates/a.yaml:3: helm failed: .*nil pointer"),
        ("\n{{ nope }}", r"c/templates/a.yaml:2: helm failed: .*not defined"),
        ('{{ env "HOME" }}', r'c/templates/a.yaml:1: helm failed: .*"env" not defined'),
        ("a: b: c", r"c/templates/a.yaml: helm failed: YAML parse error"),
        (config_map("a") + config_map("b"), r"c/templates/a.yaml: in line 7 .*duplicate key"),
        (config_map("a{{ randAlpha 9 | lower }}"), r"c/templates/a.yaml: .* new name on every"),
    ],
)
def test_errors_name_their_place(repo, template, expected):
    assert re.match(expected, failure(repo, chart(folder="c/", a=template), "c"))


@pytest.mark.parametrize(
    "draw",
    [
        "randAlphaNum 12",
        "uuidv4",
        "randInt 0 1000",
        '(genCA "ca" 9).Cert',
        'now | date "2006-01"',
        "now.Year",
        "tpl .Values.random .",
        "tpl .Values.clock .",
    ],
)
def test_random_fields_are_volatile_and_secret(repo, tmp_path, draw):
    files = chart(a=secret("a", f"fixed: now\ndrawn: {{{{ {draw} | quote }}}}"))
    given = {"random": "{{ uuidv4 }}", "clock": "{{ now | unixEpoch }}"}
    values = {key: text for key, text in given.items() if key in draw}
    rendered = render(repo, files, helm={"values": values}, cache_dir=tmp_path / "cache")
    (made,) = rendered.manifests
    assert made.volatile_paths == made.secret_paths == (("data", "drawn"),)
    assert "drawn" in made.body["data"] and not (tmp_path / "cache").exists()


def test_a_checksum_over_a_random_secret_follows_its_other_keys(repo, monkeypatch):
    def checksum(user):
        forget_memory(monkeypatch)
        files = chart(a=secret("a", f"user: {user}\npassword: x{{{{ randAlpha 9 }}}}"), b=PODS)
        pods = render(repo, files).manifests[1]
        assert not pods.volatile_paths
        return pods.body["spec"]["template"]["metadata"]["annotations"]["checksum"]

    assert checksum("ann") == checksum("ann") != checksum("bob")


def test_a_hook_may_have_a_random_name(repo):
    hook = config_map("a{{ randAlpha 9 | lower }}", annotations="helm.sh/hook: pre-upgrade")
    assert render(repo, chart(a=hook)).manifests[0].volatile_paths == (("metadata", "name"),)


def test_two_apps_do_not_share_a_random_value(repo):
    write(repo, chart(a=secret("a", "p: x{{ randAlpha 20 }}")))
    one, two = (render(repo, name=name, helm={"release": "r"}) for name in ("one", "two"))
    assert data(one) != data(two)


def test_a_steady_chart_runs_once_and_is_cached(repo, tmp_path, monkeypatch, runs):
    files = chart(
        a=config_map("a", "v: now {{ .Values.now }}", annotations="helm.sh/hook: pre-install")
    )
    first = render(repo, files, cache_dir=tmp_path / "cache")
    forget_memory(monkeypatch)
    assert render(repo, cache_dir=tmp_path / "cache") == first == render(repo)
    assert len(runs) == 1
    assert data(render(repo, helm={"values": {"now": 2}})) == {"a": {"v": "now 2"}}


def test_links_stay_inside_the_repo(repo, tmp_path):
    write(tmp_path, {"outside.txt": "hunter2", "repo/shared/inside.txt": "fine"})
    write(repo, chart(folder="c/", a=config_map("a", 'v: {{ .Files.Get "f/inside.txt" }}')))
    (repo / "c/f").symlink_to("../shared")
    assert data(render(repo, folder="c")) == {"a": {"v": "fine"}}
    (repo / "c/link").symlink_to(tmp_path / "outside.txt")
    assert "c/link: leads outside the repo" in failure(repo, folder="c")
    assert render(repo, {"c/.helmignore": "link\r\n"}, "c").manifests
    assert "outside the repo" in failure(
        repo, folder="c", helm={"values_files": ("../outside.txt",)}
    )
    (repo / "c/loop").symlink_to(".")
    assert "loop" in failure(repo, folder="c")


@pytest.mark.parametrize("rules", ["*.txt", "/a.txt\nd/", "d/*.md\n# e", "e", "?.[^t]*\n!*"])
def test_helmignore_equals_the_real_tool(repo, rules):
    files = dict.fromkeys(("a.txt", "d/a.txt", "d/b.md", "d/e/c.md", "f/d"), "")
    listing = "{{ range $name, $_ := .Files }}{{ $name }} {{ end }}"
    write(repo, {**files, **chart(many=config_map("a", f"v: {listing}")), ".helmignore": rules})
    assert data(render(repo))["a"] == printed_by("helm", "template", repo)[0]["data"]


def test_a_schema_is_checked_unless_it_refers_elsewhere(repo):
    files = {**chart(a=config_map("a")), "values.schema.json": '{"required": ["size"]}'}
    assert "size" in failure(repo, files)
    with serving({"/s.json": b'{"required": ["size"]}'}) as (address, requests):
        rendered = render(repo, {"values.schema.json": f'{{"$ref": "http://{address}/s.json"}}'})
    assert not requests and "not checked" in rendered.warnings[0].message


def test_dependencies_of_every_kind_leave_the_repo_unchanged(repo):
    with serving(chart_pages("db", VERSIONS)) as (address, _):
        url = f"http://{address}/repo"
        wanted = f"""dependencies:
- {{name: db, version: ^1.0.0, repository: "{url}"}}
- {{name: near, alias: other, version: 1.0.0, repository: "file://../near"}}
- {{name: off1, version: 1.0.0, repository: "file://../off", condition: wanted}}
- {{name: zipped, version: 1.0.0, repository: "{url}"}}
"""
        files = {
            **chart(folder="c/", more=wanted),
            **chart("near", "near/", a=config_map("{{ .Chart.Name }}")),
            **chart("off1", "off/", a=config_map("never")),
            **chart("kept", "c/charts/folder/", a=config_map("kept")),
            "c/charts/zipped-1.0.0.tgz": packed(chart("zipped", a=config_map("zipped"))),
            "c/values.yaml": "wanted: false",
        }
        newest = render(repo, files, "c")
        assert {p for p in repo.rglob("*") if p.is_file()} == {repo / name for name in files}
        lock = f'dependencies: [{{name: db, version: 1.0.0, repository: "{url}"}}]'
        locked = render(repo, {"c/Chart.lock": lock}, "c")
        stale = {"c/Chart.yaml": files["c/Chart.yaml"].replace("^1.0.0", "^1.1.0")}
        assert "cannot fetch" in failure(repo, stale, "c")
    assert (data(newest)["shop-db"], newest.repeatable) == ({"v": "1.1.0"}, False)
    assert (data(locked)["shop-db"], locked.repeatable) == ({"v": "1.0.0"}, True)
    assert {m.origin.file.removesuffix("/templates/a.yaml") for m in locked.manifests} == {
        f"{url}/db", "near", "c/charts/folder", "c/charts/zipped-1.0.0.tgz",
    }  # fmt: skip


@pytest.mark.parametrize(
    ("repository", "expected"),
    [("file://../out", "outside the repo"), ("file://.", "itself"), ("@stable", "no repository")],
)
def test_dependencies_that_cannot_be_had(repo, tmp_path, repository, expected):
    write(tmp_path, chart("out", "out/"))
    more = f"dependencies: [{{name: out, version: 1.0.0, repository: '{repository}'}}]"
    assert expected in failure(repo, chart(more=more))


def test_a_library_chart_beside_others_is_skipped(repo):
    files = chart(folder="lib/", more="type: library")
    assert render(repo, files, "lib", path=(".",)).skipped == ("lib/Chart.yaml",)


def test_bad_archives_are_refused(repo, monkeypatch):
    assert "charts/x.tgz: not a chart archive" in failure(repo, {**chart(), "charts/x.tgz": "text"})
    monkeypatch.setattr(charts, "MAX_BYTES", 2**20)
    assert "more than" in failure(repo, {"charts/x.tgz": gzip.compress(bytes(2**21))})


@pytest.mark.parametrize(
    "source",
    [
        {"chart": "db", "repo": "http://%s/repo/"},
        {"chart": "oci://%s/team/db"},
        {"chart": "db", "repo": "oci://%s/team"},
        {"chart": "http://%s/repo/db-1.0.0.tgz"},
    ],
)
def test_a_private_remote_chart_is_pulled_once(tmp_path, monkeypatch, runs, source):
    (tmp_path / "password").write_text("hunter2\n")
    with serving(chart_pages("db", VERSIONS), "ann:hunter2") as (address, _):
        helm = {key: text.replace("%s", address) for key, text in source.items()}
        helm |= {"version": "1.0.0", "plain_http": True}
        login = {"username": "ann", "password_file": tmp_path / "password"}
        first = remote(tmp_path, tmp_path / "cache", **helm, **login)
        with pytest.raises(ReconcilerError, match="cannot fetch the chart"):
            remote(tmp_path, tmp_path / "cache", **helm)
    forget_memory(monkeypatch)
    assert remote(tmp_path, tmp_path / "cache", **helm, **login) == first
    assert data(first) == {"my-db": {"v": "1.0.0"}} and "hunter2" not in str(runs)


@pytest.mark.parametrize("url", ["https://%s/repo", "oci://%s/team"])
def test_a_private_ca_must_be_named(tmp_path, url):
    write_certificates(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    with serving(chart_pages("db", VERSIONS), tls=tls) as (address, _):
        helm = {"chart": "db", "repo": url % address, "version": "1.0.0"}
        with pytest.raises(ReconcilerError, match="certificate"):
            remote(tmp_path, **helm)
        assert remote(tmp_path, **helm, ca_file=tmp_path / "ca.crt").manifests


def test_a_range_follows_the_registry(tmp_path):
    pages = chart_pages("db", {"1.0.0": VERSIONS["1.0.0"]})
    with serving(pages) as (address, _):
        helm = {"chart": f"oci://{address}/team/db", "version": "1.x", "plain_http": True}
        assert data(remote(tmp_path, **helm)) == {"my-db": {"v": "1.0.0"}}
        pages.update(chart_pages("db", VERSIONS))
        assert data(remote(tmp_path, **helm)) == {"my-db": {"v": "1.1.0"}}


def test_a_dependency_on_another_server_does_not_get_the_login(repo, tmp_path):
    (tmp_path / "password").write_text("hunter2")
    with serving({}) as (own, _), serving(chart_pages("db", VERSIONS)) as (other, requests):
        more = f"dependencies: [{{name: db, version: 1.0.0, repository: 'http://{other}/repo'}}]"
        helm = {"repo": f"http://{own}", "username": "ann", "password_file": tmp_path / "password"}
        render(repo, chart(more=more), helm=helm)
    assert {header for _, header in requests} == {None}

import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin
from reconciler.render.interface import Request
from reconciler.render.kustomize.renderer import RENDERER
from reconciler.settings.schema import App
from tests.support.charts import (
    config_map,
    forget_memory,
    printed_by,
    secret,
    serving,
    watch_programs,
)
from tests.support.paths import CORPUS, needs_corpus
from tests.support.rendering import write

TREE = {
    "base/kustomization.yaml": "resources: [maps.yaml]",
    "base/maps.yaml": config_map("web") + "---\n" + config_map("web-extra"),
    "prod/kustomization.yaml": "namePrefix: prod-\nresources: [../base]",
}
ROOTS = [
    path.parent.relative_to(CORPUS).as_posix()
    for path in sorted(CORPUS.glob("kustomize/**/kustomization.yaml"))
    if "kind: Component" not in path.read_text()
]


@pytest.fixture(autouse=True)
def runs(monkeypatch, render_tools):
    return watch_programs(monkeypatch)


@pytest.fixture
def repo(tmp_path):
    write(tmp_path, {"outside/kustomization.yaml": "resources: [x.yaml]"})
    write(tmp_path, {"outside/x.yaml": config_map("web", "host: hunter2")})
    return write(tmp_path / "repo", TREE)


def render(root, folder="prod", cache_dir=None, **app):
    request = Request(root, App(**{"path": (folder,), **app}), cache_dir=cache_dir)
    return RENDERER.render(root / folder, request)


def bodies(rendered):
    return [manifest.body for manifest in rendered.manifests]


def failure(root, **options):
    with pytest.raises(ReconcilerError) as caught:
        render(root, **options)
    return str(caught.value)


def overlay(repo, text, **files):
    files = {f"prod/{name}.yaml": content for name, content in files.items()}
    return write(repo, {"prod/kustomization.yaml": f"resources: [../base]\n{text}", **files})


@needs_corpus
@pytest.mark.parametrize("folder", ROOTS)
def test_the_corpus_equals_the_real_tool(folder):
    assert bodies(render(CORPUS.resolve(), folder)) == printed_by(
        "kustomize", "build", CORPUS / folder
    )


@pytest.mark.parametrize(
    "text",
    [
        "patches: [{path: ../shared/patch.yaml}]",
        "patchesStrategicMerge: [../shared/patch.yaml]",
        "patchesStrategicMerge:\n- |\n  apiVersion: v1\n  kind: ConfigMap\n  metadata: {name: web}"
        "\n  data: {x: z}",
        "configMapGenerator: [{name: g, files: [../shared/a.env, k=link.env], envs: [link.env]}]",
        "secretGenerator: [{name: g, env: ../shared/a.env, literals: [a=😀]}]",
        "components: [linked]",
        "transformers: [../shared/transformer.yaml]",
        "transformers: [../plugins]",
        "transformers: ['{apiVersion: builtin, kind: PrefixTransformer, metadata: {name: p},"
        " prefix: x-, fieldSpecs: [{path: metadata/name}]}']",
        "NameSuffix: -v1\ncommonAnnotations: {a: 'on', b: '1.10', c: '007'}",
        "buildMetadata: [originAnnotations]",
        "commonAnnotations: {a: b}\nreplacements:\n"
        "- source: {name: web, fieldPath: metadata.annotations.a}\n"
        "  targets: [{select: {name: web-extra}, fieldPaths: [data.a]}]",
    ],
)  # fmt: skip
def test_inputs_from_anywhere_in_the_repo_equal_the_real_tool(repo, text):
    transformer = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: %s}"
    shared = {
        "shared/patch.yaml": config_map("web", "x: z"),
        "shared/a.env": "A=1\n",
        "shared/transformer.yaml": transformer % "../shared/patch.yaml",
        "plugins/kustomization.yaml": "resources: [../shared/transformer.yaml]",
        "a/b/kustomization.yaml": "kind: Component\npatches: [{path: ../../shared/patch.yaml}]",
    }
    write(overlay(repo, text), shared)
    (repo / "prod/link.env").symlink_to("../shared/a.env")
    (repo / "prod/linked").symlink_to("../a/b")
    real = printed_by("kustomize", "build", "--load-restrictor=LoadRestrictionsNone", repo / "prod")
    assert bodies(render(repo)) == real


def test_origins_name_the_source_file_and_line(repo):
    overlay(repo, "namePrefix: prod-\nconfigMapGenerator: [{name: g, literals: [a=b]}]")
    assert {manifest.origin for manifest in render(repo).manifests} == {
        Origin("base/maps.yaml", 1),
        Origin("base/maps.yaml", 8),
        Origin("prod/kustomization.yaml"),
    }


PLACES = [
    "bases: [%s]",
    "Components: [%s]",
    "crds: [%s]",
    "configurations: [%s]",
    "openapi: {path: %s}",
    "patches: [{PATH: %s}]",
    "patchesJson6902: [{path: %s}]",
    "patchesStrategicMerge: [%s]",
    "replacements: [{path: %s}]",
    "configMapGenerator: [{name: g, files: [k=%s]}]",
    "secretGenerator: [{name: g, env\u017f: [%s]}]",
    "validators: [%s]",
    "generators: ['{apiVersion: builtin, kind: ConfigMapGenerator, files: [%s]}']",
]


@pytest.mark.parametrize("place", PLACES)
def test_nothing_outside_the_repo_is_read(repo, place, runs):
    (repo / "prod/link").symlink_to(repo.parent / "outside")
    for path in (
        "../../outside",
        "../../outside/x.yaml",
        repo.parent / "outside/x.yaml",
        "link/x.yaml",
    ):
        assert "outside the repo" in failure(overlay(repo, place % path))
    assert not runs


@pytest.mark.parametrize("place", ["bases: [%s]", "patches: [{path: %s}]"])
def test_a_url_is_refused_with_a_remedy(repo, place):
    with serving({"/x.yaml": config_map("x").encode()}) as (address, requests):
        message = failure(overlay(repo, place % f"'http://{address}/x.yaml'"))
    assert message.startswith("prod/kustomization.yaml:2: remote bases") and "submodule" in message
    assert not requests


def test_a_transformer_patched_to_leave_the_repo_is_refused(repo):
    plugin = "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: p.yaml}"
    patch = '[{"op": "replace", "path": "/path", "value": "../../outside/x.yaml"}]'
    files = {
        "plugins/p.yaml": plugin,
        "plugins/kustomization.yaml": f"resources: [p.yaml]\npatches: [{{target: {{name: p}}, patch: '{patch}'}}]",  # noqa: E501
    }
    assert "outside the repo" in failure(write(overlay(repo, "transformers: [../plugins]"), files))


def test_env_files_cannot_read_the_environment(repo, monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    overlay(repo, "configMapGenerator: [{name: g, envs: [env.yaml]}]", env="TOKEN\nHOME\n")
    assert {"TOKEN": "", "HOME": ""} in [body["data"] for body in bodies(render(repo))]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("generators: [plugin.yaml]", "prod/plugin.yaml:1: plugins, functions"),
        ("helmCharts: [{name: x}]", "prod/kustomization.yaml:2: helmCharts is not run"),
        ("namesapce: x", ":2: a kustomization has no field 'namesapce'. Did you mean 'namespace'"),
        ("bases:\n- ../base\n- gone.yaml", "prod/kustomization.yaml:4: gone.yaml does not exist"),
        ("bases: [.]", "prod/kustomization.yaml:2: bases form a loop"),
        ("bases: [..]", "prod/kustomization.yaml:2: the folder . has no kustomization.yaml"),
        ("bases: [broken.yaml]", "prod/broken.yaml:2: not valid YAML"),
        ("bases: [joined.yaml]", "prod/joined.yaml:7: duplicate key 'apiVersion'"),
        ("patches: [{path: stray.yaml}]", "prod/kustomization.yaml: kustomize failed: no resource"),
        ("bases: [kindless.yaml]", "prod/kindless.yaml: kustomize failed"),
        ("patches: 3", "prod/kustomization.yaml: kustomize failed"),
        ("buildMetadata: 3", "prod/kustomization.yaml: kustomize failed"),
    ],
)  # fmt: skip
def test_errors_name_their_place(repo, text, expected):
    files = {"plugin": "{apiVersion: viaduct.ai/v1, kind: ksops}", "broken": "a: b\nc: d: e"}
    files["kindless"] = "metadata: {name: a}"
    files |= {"joined": config_map("a") + config_map("b"), "stray": config_map("stray")}
    message = failure(overlay(repo, text, **files))
    assert expected in message and "reconciler-" not in message


def test_an_error_in_a_base_names_the_base(repo):
    write(
        repo,
        {"base/kustomization.yaml": "resources: [maps.yaml]\nreplicas: [{name: nobody, count: 1}]"},
    )
    assert failure(repo).startswith("base/kustomization.yaml: kustomize failed")


@pytest.mark.parametrize(
    "text",
    [
        "secretGenerator: [{name: g, literals: [hunter2]}]",
        "patches: [{patch: '{kind: Secret, stringData: {a: hunter2}'}]",
        "patches: [{patch: '[{op: add, path: /data/a, value: hunter2}]'}]",
        "patches: [{path: nameless.yaml}]",
    ],
)
def test_errors_do_not_quote_secrets(repo, text):
    message = failure(overlay(repo, text, nameless=secret("", "a: hunter2")))
    assert "kustomize failed" in message and "hunter2" not in message


def test_a_component_is_not_built_alone(repo):
    write(repo, {"part/kustomization.yaml": "kind: Component"})
    assert render(repo, "part", path=(".",)).skipped == ("part/kustomization.yaml",)
    assert "cannot be built alone" in failure(repo, folder="part")


def test_a_path_over_a_base_and_its_overlay_is_refused(repo):
    assert "Point the app at one overlay, such as prod" in failure(repo, path=(".",))
    assert len(render(repo, path=(".",), exclude=("base/",)).manifests) == 2


@pytest.mark.parametrize(
    ("encoding", "end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_files_from_other_systems_give_the_same(repo, encoding, end):
    clean = render(repo)
    assert len(clean.manifests) == 2
    write(repo, {name: text.replace("\n", end).encode(encoding) for name, text in TREE.items()})
    assert render(repo) == clean


def test_a_render_is_cached_by_its_inputs(repo, tmp_path, monkeypatch, runs):
    first = render(repo, cache_dir=tmp_path / "cache")
    write(repo, {"base/unused.yaml": "a: b"})
    assert render(repo) == first
    forget_memory(monkeypatch)
    assert render(repo, cache_dir=tmp_path / "cache") == first
    assert len(runs) == 1
    write(repo, {"base/maps.yaml": config_map("new")})
    assert bodies(render(repo))[0]["metadata"] == {"name": "prod-new"}


def test_a_secret_is_cached_in_memory_only(repo, tmp_path, runs):
    overlay(repo, "secretGenerator: [{name: g, literals: [a=hunter2]}]")
    assert render(repo, cache_dir=tmp_path / "cache") == render(repo)
    assert len(runs) == 1 and not (tmp_path / "cache").exists()

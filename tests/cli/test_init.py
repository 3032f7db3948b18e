"""`init` on the layouts that repos really have."""

import os

import pytest

from reconciler.settings.load import load_config
from tests.support import charts
from tests.support.cli import documents, reconciler
from tests.support.objects import config_map, manifest
from tests.support.repo import Repo


def one(name, namespace=None):
    obj = config_map(name)
    obj["metadata"] |= {"namespace": namespace} if namespace else {}
    return documents(obj)


def overlay(prefix, base="../../base"):
    return f"namePrefix: {prefix}-\nresources: [{base}]\n"


BASE = {"base/kustomization.yaml": "resources: [a.yaml]\n", "base/a.yaml": one("a")}
CRD = manifest(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "cogs.example.test",
    spec={"group": "example.test", "names": {"kind": "Cog", "plural": "cogs"}},
)


@pytest.fixture
def init(tmp_path):
    def run(files, *args):
        repo = Repo(tmp_path / "My_Shop")
        repo.commit(files)
        reconciler("init", repo.url, *args, cwd=tmp_path, expect=0)
        return load_config(tmp_path / "reconciler.yaml").apps

    return run


@pytest.mark.parametrize(
    ("files", "paths"),
    [
        ({"a.yaml": one("a"), "more/b.yaml": one("b")}, {"my-shop": "."}),
        (
            {
                "k8s/a.yaml": "\ufeff" + one("a").replace("\n", "\r\n"),
                "compose.yaml": "services: {}\n",
                "catalog-info.yaml": documents(manifest("backstage.io/v1", "Component", "x")),
                ".github/a.yaml": one("hidden"),
                "tests/a.yaml": one("a"),
            },
            {"my-shop": "k8s"},
        ),
        (
            {"apps/Web UI/a.yaml.j2": one("a"), **charts.chart(folder="charts/db/", a=one("b"))},
            {"web-ui": "apps/Web UI", "db": "charts/db"},
        ),
        (
            {**BASE, "overlays/prod/kustomization.yaml": overlay("prod")},
            {"prod": "overlays/prod"},
        ),
        (
            {"k8s/on/a.yaml": one("a"), "deploy/on/a.yaml": one("b")},
            {"on": "deploy/on", "on-2": "k8s/on"},
        ),
        ({"blue/a.yaml": one("a"), "green/a.yaml": one("a"), "c/a.yaml": one("c")}, {"c": "c"}),
    ],
    ids=["root", "clutter", "several", "base", "same name", "same object"],
)
def test_finds_the_apps(init, render_tools, files, paths):
    assert {name: app.path[0] for name, app in init(files).items()} == paths


def test_no_object_is_in_two_apps_and_no_example_in_any(init, render_tools, tmp_path):
    files = {"a.yaml": one("a"), "examples/e.yaml": one("e"), "envs/[x]/a.yaml": one("x")}
    assert len(init(files | charts.chart(folder="chart/", a=one("b")))) == 3
    items = reconciler(
        "render",
        "-c",
        tmp_path / "reconciler.yaml",
        "-o",
        "json",
        "--state-dir",
        tmp_path / "state",
    ).json["items"]
    assert sorted(item["metadata"]["name"] for item in items) == ["a", "b", "x"]


def test_the_user_chooses_the_environment(init, render_tools, tmp_path):
    overlays = {f"overlays/{name}/kustomization.yaml": overlay(name) for name in ("dev", "prod")}
    assert init(BASE | overlays) == {}
    file = tmp_path / "reconciler.yaml"
    assert "several environments" in file.read_text()
    file.write_text(file.read_text().replace("\n  # ", "\n  "))
    assert list(load_config(file).apps) == ["dev", "prod"]
    file.unlink()
    assert list(init({}, "--path", "overlays/prod")) == ["prod"]


def test_an_app_that_cannot_render_is_left_out_with_the_reason(init, tmp_path):
    assert list(init({"a/a.yaml.j2": one("{{ nowhere }}"), "b/b.yaml": one("b")})) == ["b"]
    assert "nowhere" in (tmp_path / "reconciler.yaml").read_text()


def test_namespaces_and_order(init):
    apps = init(
        {
            "crds/a.yaml": documents(CRD, manifest("v1", "Namespace", "store")),
            "cogs/a.yaml": documents(manifest("example.test/v1", "Cog", "a")),
            "web/a.yaml": one("a", "store"),
        }
    )
    assert {name: (app.namespace, app.depends_on) for name, app in apps.items()} == {
        "crds": ("store", ()),
        "cogs": ("my-shop", ("crds",)),
        "web": ("store", ("crds",)),
    }


def test_the_config_syncs(app, kubectl, tmp_path):
    app.repo.commit({"deploy/a.yaml": one("a")})
    env = {"KUBECONFIG": app.kubeconfig, "RECONCILER_STATE_DIR": app.state_dir}
    here = {"cwd": app.repo.path, "env": env, "expect": 0}
    reconciler("init", "-n", app.namespace, **here)
    unasked = reconciler("plan", **here | {"expect": 2})
    assert "Did you mean -c reconciler.yaml?" in unasked.stderr
    for command in ("doctor", "sync"):
        reconciler(command, "-c", "reconciler.yaml", "--record-namespace", app.namespace, **here)
    kubectl("get", "configmap/a", "-n", app.namespace)


@pytest.mark.parametrize(
    ("origin", "written"),
    [("git@example.test:shop.git", True), ("https://me:hunter2@example.test/shop.git", False)],
)
def test_a_checkout_stands_for_its_origin_unless_that_holds_a_password(tmp_path, origin, written):
    repo = Repo(tmp_path)
    repo.commit({"a.yaml": one("a")})
    repo.git("remote", "add", "origin", origin)
    ran = reconciler("init", "-c", "-", cwd=tmp_path, expect=0)
    assert f"repo: {origin if written else tmp_path}\n" in ran.stdout
    assert "hunter2" not in ran.output
    assert sorted(os.listdir(tmp_path)) == [".git", "a.yaml"]  # noqa: PTH208


def test_git_credentials_are_named_and_not_copied(tmp_path):
    (tmp_path / "a.yaml").write_text(one("a"))
    env = {
        "RECONCILER_GIT_TOKEN": "hunter2",
        "RECONCILER_GIT_SSH_KEY_FILE": tmp_path / "key",
        "CREDENTIALS_DIRECTORY": tmp_path,
    }
    ran = reconciler("init", "-c", "-", cwd=tmp_path, env=env, expect=0)
    assert "token_env: RECONCILER_GIT_TOKEN\n" in ran.stdout and "hunter2" not in ran.output
    assert "${CREDENTIALS_DIRECTORY}/key" in ran.stdout


def test_refusals(tmp_path):
    assert "no manifests" in reconciler("init", cwd=tmp_path, expect=2).stderr
    (tmp_path / "a.yaml").write_text(one("a"))
    assert "exists" in reconciler("init", "-c", "a.yaml", cwd=tmp_path, expect=2).stderr
    assert (tmp_path / "a.yaml").read_text() == one("a")
    assert "cannot write" in reconciler("init", "-c", "no/c.yaml", cwd=tmp_path, expect=2).stderr


def test_many_apps_that_each_use_all_the_earlier_ones(init):
    names = [f"n{number:02}" for number in range(40)]
    files = {
        f"{name}/all.yaml": documents(manifest("v1", "Namespace", name))
        + "".join(one(name, earlier) for earlier in names[:index])
        for index, name in enumerate(names)
    }
    assert init(files)["n39"].depends_on == tuple(names[:-1])

import pytest

from reconciler.settings.schema import App
from reconciler.source.sources import Sources
from tests.support.repo import Repo


@pytest.fixture(scope="module")
def changed(tmp_path_factory):
    repo = Repo(tmp_path_factory.mktemp("repo"))
    (repo.path / "linked").mkdir()
    (repo.path / "linked" / "to-a").symlink_to("../apps/a")
    repo.commit({f"apps/{name}/x.yaml": "1" for name in ("a", "ab", "b", "gone")})
    app, sources = App("app", repo.url), Sources(tmp_path_factory.mktemp("cache"))
    old = sources.fetch(app)
    with sources.checkout(app, old):
        repo.commit({"apps/a/x.yaml": "2", "apps/gone/x.yaml": None, "new/deep/y.yaml": "1"})
    return sources.changed(app, old, sources.fetch(app))


@pytest.mark.parametrize(
    "path",
    [
        ".",
        "/",
        "apps",
        "./apps/a/",
        "apps/a/x.yaml",
        "apps/gone",
        "new",
        "linked",
        "linked/to-a/x.yaml",
    ],
)
def test_a_path_that_may_read_differently_is_reached(changed, path):
    assert changed.reaches(path)


@pytest.mark.parametrize("path", ["apps/ab", "apps/b", "apps/b/x.yaml", "apps/a/other.yaml"])
def test_any_other_path_is_not(changed, path):
    assert not changed.reaches(path)

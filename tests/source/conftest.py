import os

import pytest

from reconciler.source.sources import Sources
from tests.support.repo import Repo


@pytest.fixture(autouse=True)
def no_git_settings(monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "repo")


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def sources(cache):
    return Sources(cache)


@pytest.fixture
def files(sources):
    """The files of an app's latest revision, or of a given commit."""

    def files(app, commit=None):
        revision = sources.pinned(app, commit) if commit else sources.fetch(app)
        with sources.checkout(app, revision) as root:
            found = (path for path in root.rglob("*") if path.is_file())
            return {str(path.relative_to(root)): path.read_bytes().decode() for path in found}

    return files


@pytest.fixture
def link():
    """Commits a submodule without cloning it."""

    def link(repo, path, url, commit):
        repo.git("config", "--file=.gitmodules", f"submodule.{path}.path", path)
        repo.git("config", "--file=.gitmodules", "--", f"submodule.{path}.url", url)
        (repo.path / path).mkdir(parents=True, exist_ok=True)
        repo.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
        return repo.commit({})

    return link

from types import SimpleNamespace

import pytest

from reconciler.sandbox.control_plane import Sandbox
from tests.expand.definitions import Family
from tests.support.repo import Repo


@pytest.fixture(scope="session")
def own_sandbox(tmp_path_factory):
    """For tests that install CRDs which others need to be missing, or to be the real ones."""
    with Sandbox(tmp_path_factory.mktemp("own-sandbox"), audit=True) as running:
        yield running


@pytest.fixture
def family(app, render_tools):
    return Family(app)


@pytest.fixture
def offline(tmp_path, render_tools):
    """A family for `render` alone."""
    repo = Repo(tmp_path / "repo")
    return Family(SimpleNamespace(repo=repo, namespace="home", state_dir=tmp_path / "state"))

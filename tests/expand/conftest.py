from types import SimpleNamespace

import pytest

from tests.expand.definitions import Family
from tests.support.repo import Repo


@pytest.fixture
def family(app, render_tools):
    return Family(app)


@pytest.fixture
def offline(tmp_path, render_tools):
    """A family for `render` alone."""
    repo = Repo(tmp_path / "repo")
    return Family(SimpleNamespace(repo=repo, namespace="home", state_dir=tmp_path / "state"))

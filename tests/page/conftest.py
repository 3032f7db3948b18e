import pytest

from tests.page.scene import Scene


@pytest.fixture(scope="module")
def scene(kubectl, tmp_path_factory):
    with Scene(tmp_path_factory.mktemp("page"), kubectl).running() as running:
        yield running

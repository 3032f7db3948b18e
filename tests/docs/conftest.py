import pytest
import yaml

from reconciler.sandbox.control_plane import Sandbox
from tests.docs.reader import Reader
from tests.support.rendering import write


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """Not the suite's own: examples have fixed names, and some act on all namespaces."""
    with Sandbox(tmp_path_factory.mktemp("manual")) as running:
        yield running


@pytest.fixture
def reader(cluster, render_tools, tmp_path):
    reader = Reader(cluster, tmp_path)
    reader.empty_the_cluster()
    return reader


@pytest.fixture
def prod(reader):
    """Writes `prod.kubeconfig`, whose context is `admin`."""
    kubeconfig = yaml.safe_load(reader.sandbox.kubeconfig.read_text())
    kubeconfig["contexts"][0]["name"] = "admin"
    write(reader.home, {"prod.kubeconfig": kubeconfig})

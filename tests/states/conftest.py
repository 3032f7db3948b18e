import pytest

from tests.support.states import GIZMO_CRD, Bench


@pytest.fixture
def bench(app, kubectl, audit):
    return Bench(app, kubectl, audit)


@pytest.fixture(scope="session")
def gizmos(kubectl):
    kubectl.apply(GIZMO_CRD)
    kubectl("wait", "--for=condition=Established", f"crd/{GIZMO_CRD['metadata']['name']}")

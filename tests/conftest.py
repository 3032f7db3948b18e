"""Fixtures for every test: one real control plane, and an environment that leads to no other."""

import os
from contextlib import suppress

import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.sandbox import tools
from reconciler.sandbox.control_plane import Sandbox
from tests.support.cli import App
from tests.support.cluster import Audit, Kubectl
from tests.support.programs import AGE, FLUX, OC

MACHINE_SETTINGS = ("K8S_AUTH_", "KUBERNETES_", "KUBECTL_", "RECONCILER_", "HELM_KUBE")


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    """Runs before collection, since the kubernetes package reads KUBECONFIG on import."""
    # Downloads come first: they alone may need the machine's proxy.
    for specs in (tools.CONTROL_PLANE, tools.RENDER_TOOLS, AGE, FLUX, OC):
        with suppress(ReconcilerError):  # only the tests that need these programs should fail
            tools.install(specs, progress=True)
    cache = tools.cache_directory()
    for name in list(os.environ):
        if name.startswith(MACHINE_SETTINGS) or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ["RECONCILER_CACHE_DIR"] = str(cache)
    os.environ["KUBECONFIG"] = os.devnull  # unset, it would mean ~/.kube/config
    os.environ["KUBERC"] = "off"


@pytest.fixture(scope="session")
def sandbox(tmp_path_factory):
    with Sandbox(tmp_path_factory.mktemp("sandbox"), openshift=True, audit=True) as running:
        yield running


@pytest.fixture(scope="session")
def kubectl(sandbox):
    return Kubectl(sandbox)


@pytest.fixture
def namespace(kubectl):
    """Left in place afterwards: deleting one costs the server a request for every kind."""
    return kubectl.new_namespace()


@pytest.fixture
def audit(sandbox):
    return Audit(sandbox)


@pytest.fixture(scope="session")
def render_tools():
    """Puts kustomize, helm and sops on PATH."""
    folder = tools.install(tools.RENDER_TOOLS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        yield folder


@pytest.fixture
def app(sandbox, namespace, tmp_path):
    return App(tmp_path, sandbox.kubeconfig, namespace)

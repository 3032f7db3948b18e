import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import rattler

from reconciler.model.errors import ReconcilerError
from reconciler.sandbox import tools


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RECONCILER_CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
def channel(tmp_path, monkeypatch):
    """Sends rattler to a folder in place of the network."""
    folder, solve = tmp_path / "channel", rattler.solve
    monkeypatch.setattr(rattler, "solve", lambda _, *a, **k: solve([folder.as_uri()], *a, **k))
    return folder


def test_the_programs_run(render_tools):
    for command in (["kustomize", "version"], ["helm", "version"], ["sops", "--help"]):
        assert subprocess.run(command, capture_output=True, timeout=60, check=True).stdout


def test_a_warm_call_needs_no_rattler(render_tools, monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    assert tools.install(tools.RENDER_TOOLS[::-1]) == render_tools


def test_the_missing_extra_is_named(cache, monkeypatch):
    monkeypatch.setitem(sys.modules, "rattler", None)
    with pytest.raises(ReconcilerError, match=r"`sandbox` extra.*--kubeconfig"):
        tools.install(tools.CONTROL_PLANE)


def test_a_platform_with_no_build_is_named(cache, channel):
    (channel / "noarch").mkdir(parents=True)
    (channel / "noarch" / "repodata.json").write_text('{"packages": {}}')
    with pytest.raises(ReconcilerError, match=r"no build of etcd.*--kubeconfig"):
        tools.install(tools.CONTROL_PLANE)


def test_a_failed_download_is_explained(cache, channel):
    with pytest.raises(ReconcilerError, match=r"(?s)cannot download etcd.*--kubeconfig"):
        tools.install(tools.CONTROL_PLANE)


def test_an_unusable_cache_is_explained(cache):
    (cache / "tools").touch()
    with pytest.raises(ReconcilerError, match="RECONCILER_CACHE_DIR"):
        tools.install(tools.CONTROL_PLANE)


def test_an_interrupted_install_is_done_again_by_one_of_many_callers(cache, monkeypatch):
    attempts = []

    def download(specs, prefix, progress):
        attempts.append(f"attempt-{len(attempts)}")
        (prefix / "bin").mkdir(parents=True)
        (prefix / "bin" / attempts[-1]).touch()
        if len(attempts) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(tools, "_download", download)
    with pytest.raises(KeyboardInterrupt):
        tools.install(["x"])
    with ThreadPoolExecutor() as pool:
        (folder,) = set(pool.map(tools.install, [["x"]] * 6))
    assert [path.name for path in folder.iterdir()] == ["attempt-1"]

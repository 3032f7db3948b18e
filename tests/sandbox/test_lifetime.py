import os
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from reconciler.cli.commands.sandbox import sandbox as command
from reconciler.model.errors import ReconcilerError
from reconciler.sandbox import detached, tools
from reconciler.sandbox.files import Files
from tests.support.paths import ROOT
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds processes through /proc")

HOLD = """
import pathlib, signal, sys, time
from reconciler.sandbox.control_plane import Sandbox
signal.signal(signal.SIGINT, signal.default_int_handler)
with Sandbox(pathlib.Path(sys.argv[1])):
    time.sleep(200)
"""


def processes_in(folder):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(folder):
                found.append(process.name)
    return found


@pytest.mark.parametrize(
    ("ending", "running"), [(signal.SIGINT, 2), (signal.SIGTERM, 2), (signal.SIGKILL, 4)]
)
def test_no_process_outlives_the_parent(tmp_path, ending, running):
    parent = subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], cwd=ROOT, process_group=0)
    try:
        eventually(lambda: len(processes_in(tmp_path)) >= running)
    finally:
        os.killpg(parent.pid, ending)
        parent.wait(60)
    eventually(lambda: not processes_in(tmp_path))


def test_up_and_down(tmp_path):
    folder = tmp_path / "my cluster"
    folder.mkdir()
    (folder / "notes").touch()
    Files(folder).create()  # as a sandbox that was killed leaves it
    where = ["--dir", str(folder)]
    try:
        started = CliRunner().invoke(command, ["up", "--openshift", "--no-node", *where])
        assert shlex.split(started.stdout) == ["export", f"KUBECONFIG={folder}/kubeconfig"]
        assert "Containers do not run" in started.stderr
        kubectl = [tools.install(tools.CONTROL_PLANE) / "kubectl", f"--cache-dir={tmp_path}"]
        listing = [*kubectl, f"--kubeconfig={folder}/kubeconfig", "get", "nodes,routes", "-oname"]
        assert subprocess.check_output(listing, timeout=60) == b""
        with pytest.raises(ReconcilerError, match="already running"):
            detached.up(folder)
        assert len(processes_in(folder)) == 3
    finally:
        stopped = CliRunner().invoke(command, ["down", *where])
    assert "is down" in stopped.stderr
    assert processes_in(folder) == []
    assert [path.name for path in folder.iterdir()] == ["notes"]
    assert "No sandbox" in CliRunner().invoke(command, ["down", *where]).stderr


def test_deleting_the_folder_stops_a_detached_sandbox(tmp_path):
    detached.up(tmp_path / "gone", node=False)
    assert processes_in(tmp_path)
    shutil.rmtree(tmp_path / "gone")
    eventually(lambda: not processes_in(tmp_path))


def test_down_leaves_another_programs_sandbox_alone(sandbox):
    with pytest.raises(ReconcilerError, match="belongs to a running program"):
        detached.down(sandbox.directory)
    assert sandbox.kubeconfig.exists()


def test_down_keeps_a_kubeconfig_that_has_gained_a_cluster(tmp_path):
    files = Files(tmp_path)
    files.create()
    files.kubeconfig.write_text(yaml.dump({"clusters": [{"name": "sandbox"}, {"name": "mine"}]}))
    assert not detached.down(tmp_path)
    assert list(tmp_path.iterdir()) == [files.kubeconfig]

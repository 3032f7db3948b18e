import sys
from pathlib import Path

import pytest

from reconciler.model.errors import ReconcilerError
from reconciler.render import programs
from tests.support.waiting import eventually


def python(code, **options):
    return programs.run(sys.executable, ["-c", code], **options)


def test_large_input_and_output_do_not_block_each_other():
    data = b"x" * 5_000_000
    assert programs.run("cat", [], stdin=data) == data


def test_a_program_may_leave_its_input_unread():
    assert python("print(1)", stdin=b"x" * 5_000_000) == b"1\n"


def test_the_environment_is_clean_and_the_home_is_removed(monkeypatch):
    monkeypatch.setenv("TOKEN", "hunter2")
    lines = programs.run("env", [], env={"GIVEN": "1"}).decode().splitlines()
    seen = dict(line.split("=", 1) for line in lines)
    assert seen.keys() == {"HOME", "TMPDIR", "PATH", "GIVEN"}
    assert not Path(seen["HOME"]).exists()


def test_a_failure_quotes_stderr_and_never_stdout():
    with pytest.raises(programs.ProgramFailed, match=r"failed: why$"):
        python("import sys; print('partial'); sys.exit('why')")


def test_a_missing_program_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ReconcilerError, match=r"helm is needed.*Install it \(https"):
        programs.run("helm", [])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_deadline_ends_the_program_and_its_children(tmp_path):
    script = "sleep 600 & echo $! > pid; wait"
    with pytest.raises(ReconcilerError, match="did not end within 1 s"):
        programs.run("sh", ["-c", script], cwd=tmp_path, env={"PATH": "/bin:/usr/bin"}, timeout=1)
    child = Path("/proc", (tmp_path / "pid").read_text().strip())
    eventually(lambda: not (child / "cwd").exists())


def test_output_is_bounded(monkeypatch):
    monkeypatch.setattr(programs, "MAX_OUTPUT", 2**20)
    with pytest.raises(ReconcilerError, match="printed more than 1 MiB"):
        python("while True: print('x' * 1000)")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_memory_is_bounded(monkeypatch):
    monkeypatch.setattr(programs, "MAX_MEMORY", 2**27)
    with pytest.raises(programs.ProgramFailed, match="MemoryError"):
        python("input(); bytearray(2**28)", stdin=b"\n")


@pytest.mark.skipif(sys.platform != "linux", reason="needs memory files")
def test_a_staged_secret_is_readable_and_not_on_disk():
    with programs.staged({"a/key": b"hunter2", "b": b"!"}, ["a/key"]) as (folder, descriptors):
        assert programs.run("cat", ["a/key", "b"], cwd=folder, pass_fds=descriptors) == b"hunter2!"
        assert "memfd" in str((folder / "a/key").resolve())
    assert not folder.exists()


def test_a_missing_temporary_folder_is_an_error_with_a_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(ReconcilerError, match="Check TMPDIR"):
        python("print(1)")

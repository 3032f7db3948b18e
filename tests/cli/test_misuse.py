"""The command in scripts and in a hurry: closed pipes, unset variables and flags that disagree."""

import os
import subprocess

from tests.support.cli import COMMAND
from tests.support.objects import config_map


def test_a_closed_pipe_changes_neither_the_work_nor_the_exit_code(app, tmp_path):
    app.commit(config_map("conf"))
    arguments = app.arguments("sync", "--inventory", tmp_path / "hosts.yaml")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = subprocess.run([*COMMAND, *arguments], stdout=pipe, stderr=pipe, timeout=120)

    assert done.returncode == 0
    assert (tmp_path / "hosts.yaml").exists()
    app.plan(expect=0)

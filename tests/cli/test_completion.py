"""Each script in its real shell, where that is installed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import reconciler

_ASK = {
    "bash": 'eval "$(reconciler completion bash)"; COMP_WORDS=(reconciler doc); COMP_CWORD=1; '
    '_reconciler_completion reconciler; echo "${COMPREPLY[@]}"',
    # Outside its line editor zsh cannot list matches, so `_describe` prints what it is given.
    "zsh": 'autoload compinit; compinit -uD; eval "$(reconciler completion zsh)"; '
    "_describe() { print -l ${(P)3} }; words=(reconciler doc); CURRENT=2; $_comps[reconciler]",
    "fish": "reconciler completion fish | source; complete -C 'reconciler doc'",
}


@pytest.mark.parametrize("shell", _ASK)
def test_a_command_is_completed(shell, tmp_path):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {"PATH": path, "HOME": str(tmp_path)}
    done = subprocess.run(
        [shell, "-c", _ASK[shell]], env=env, capture_output=True, text=True, timeout=60
    )
    assert done.stdout.startswith("doctor"), done.stderr


def test_another_shell_is_refused():
    assert "'fish'" in reconciler("completion", "csh", expect=2).stderr

"""Child processes that cannot outlive their parent, even one that is killed with SIGKILL."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from reconciler.model.errors import ReconcilerError

# The guard leads the children's process group and reads a pipe that only the parent holds.
# However the parent ends, the kernel closes the pipe, and the guard kills the group.
_GUARD = ("/bin/sh", "-c", "read _; kill -s KILL 0")
_EXIT_SECONDS = 30


def python_module(name: str) -> tuple[list[str], dict[str, str]]:
    """The command and environment that run one of our modules with the parent's own imports."""
    search_path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    return [sys.executable, "-P", "-m", name], {"PYTHONPATH": search_path}


class ProcessGroup:
    """Named children, each with a log file. They are killed outright: their data is disposable."""

    def __init__(self, logs: Path) -> None:
        self._logs = logs
        self._children: dict[str, subprocess.Popen[bytes]] = {}
        self._guard = subprocess.Popen(
            _GUARD,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def start(self, name: str, command: Sequence[str], environment: Mapping[str, str]) -> None:
        """Does nothing if that child has been started and not killed since."""
        if name in self._children:
            return
        with self.log(name).open("ab") as log:
            self._children[name] = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd=self._logs,
                env=environment,
                process_group=self._guard.pid,
            )

    def log(self, name: str) -> Path:
        return self._logs / f"{name}.log"

    def check(self) -> None:
        """Raises if a child has ended by itself."""
        for name, child in self._children.items():
            if child.poll() is not None:
                last = self.log(name).read_text(errors="replace").strip().rpartition("\n")[2]
                raise ReconcilerError(
                    f"the sandbox's {name} exited with code {child.returncode}: {last}",
                    remedy=f"See {self.log(name)}.",
                )

    def kill(self, name: str) -> None:
        if child := self._children.pop(name, None):
            child.kill()
            child.wait(_EXIT_SECONDS)

    def close(self) -> None:
        for name in reversed(list(self._children)):
            self.kill(name)
        self._guard.communicate(b"\n", _EXIT_SECONDS)

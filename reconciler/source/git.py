"""Runs `git`: always with a deadline, never with a prompt, a hook or an inherited repository."""

import os
import signal
import subprocess
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reconciler.model.errors import ReconcilerError

# For commands that reach no remote: the user's own settings could add filters or change bytes.
ISOLATED = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_CONFIG_COUNT": "0",
    "GIT_CONFIG_PARAMETERS": "",
    "GIT_ALLOW_PROTOCOL": "none",
}
_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
)
# Set when we are called from a Git hook; and traces, which can print credentials.
_NOT_INHERITED = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
    "GIT_TRACE",
    "GIT_CURL_VERBOSE",
)

# If we are killed, our end of a pipe closes and this ends Git too. An orphan would have no
# deadline, and would go on writing to a cache whose lock someone else now holds.
_TETHER = """
{ read -r _ </dev/fd/$0; kill -9 0; } >/dev/null 2>&1 &
"$@"; status=$?
{ kill -9 $!; wait; } 2>/dev/null
exit $status
"""

_running: set[subprocess.Popen[bytes]] = set()


class GitError(ReconcilerError):
    """Git ran to its end and failed. The message is what it printed."""


@dataclass(frozen=True)
class Runner:
    git_dir: Path | None
    timeout: float
    env: Mapping[str, str] = field(default_factory=lambda: ISOLATED, repr=False)
    settings: tuple[str, ...] = ()

    def text(self, *args: str | Path) -> str:
        return os.fsdecode(self.run(*args)).removesuffix("\n")

    def run(
        self, *args: str | Path, stdin: bytes = b"", limit: int = 0, holding: tuple[int, ...] = ()
    ) -> bytes:
        """Git's output; with `limit`, at most that many bytes of it.

        Git inherits the locks in `holding`, so they last as long as it does, even if we are killed.
        """
        theirs, ours = os.pipe()
        try:
            from_gitpython = self._start(args, theirs, holding)
            return self._finish(from_gitpython.proc, str(args[0]), stdin, limit)
        finally:
            os.close(theirs)
            os.close(ours)

    def _finish(
        self, process: subprocess.Popen[bytes], name: str, stdin: bytes, limit: int
    ) -> bytes:
        timer = threading.Timer(self.timeout, _kill, [process])
        timer.daemon = True
        _running.add(process)
        with process:
            try:
                timer.start()
                head = process.stdout.read(limit) if limit and process.stdout else b""
                if limit and len(head) == limit:
                    return head
                output, errors = process.communicate(stdin)
            finally:
                timer.cancel()
                _kill(process)
                _running.discard(process)
        if process.returncode == -signal.SIGKILL:
            raise ReconcilerError(
                f"git {name} was stopped, or did not finish in {self.timeout:g} s",
                remedy="Check the network and the server, or raise git.timeout.",
            )
        if process.returncode:
            raise GitError(errors.decode(errors="replace").strip() or f"git {name} failed")
        return head + output

    def _start(self, args: tuple[str | Path, ...], tether: int, holding: tuple[int, ...]) -> Any:
        try:
            from git.cmd import Git
        except ImportError:
            raise ReconcilerError("git was not found", remedy="Install Git.") from None

        # GitPython can add to the environment, but not take from it.
        unset = [f"-u{name}" for name in os.environ if name.startswith(_NOT_INHERITED)]
        own = [f"{name}={self.env[name]}" for name in _NOT_INHERITED if name in self.env]
        command = [
            *("/bin/sh", "-c", _TETHER, str(tether)),
            *(["env", *unset, *own] if unset else []),
            "git",
            *([f"--git-dir={self.git_dir}"] if self.git_dir else []),
            *(part for setting in _SETTINGS + self.settings for part in ("-c", setting)),
            *map(str, args),
        ]
        # Run from `/`, so that no repository around the current folder lends its settings. A
        # session of its own lets a deadline end ssh and the HTTP helper along with Git.
        start: Any = Git("/").execute
        return start(
            command,
            as_process=True,
            istream=subprocess.PIPE,
            env={"GIT_TERMINAL_PROMPT": "0", "GIT_NO_REPLACE_OBJECTS": "1", **self.env},
            start_new_session=True,
            pass_fds=(tether, *holding),
        )


def interrupt() -> None:
    """Ends every running Git command, so that threads waiting for one fail at once."""
    for process in list(_running):
        _kill(process)


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)

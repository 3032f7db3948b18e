"""A sandbox that outlives the command that started it.

A keeper process (this module, run as a program) holds the sandbox and the lock on its folder.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from reconciler.model.errors import ReconcilerError
from reconciler.sandbox import tools
from reconciler.sandbox.files import Files
from reconciler.sandbox.locks import locked
from reconciler.sandbox.processes import python_module

_READY = "ready"
_STOP_SECONDS = 60


def default_directory() -> Path:
    return tools.cache_directory() / "sandbox"


def up(
    directory: Path, *, node: bool = True, openshift: bool = False, progress: bool = False
) -> Path:
    """Starts a sandbox in the background, and returns its kubeconfig once it is ready."""
    tools.install(tools.CONTROL_PLANE, progress)
    files = Files(directory.absolute())
    command, imports = python_module(__name__)
    features = [name for name, wanted in (("node", node), ("openshift", openshift)) if wanted]
    keeper = subprocess.Popen(
        [*command, str(files.directory), *features],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env={**os.environ, **imports, "RECONCILER_CACHE_DIR": str(tools.cache_directory())},
        cwd="/",
        start_new_session=True,
        text=True,
    )
    try:
        answer = _last_line(keeper)
        if answer != _READY:
            raise ReconcilerError(answer or "the sandbox was stopped while it was starting")
    except BaseException:
        keeper.kill()
        keeper.wait(_STOP_SECONDS)
        raise
    return files.kubeconfig


def down(directory: Path) -> bool:
    """Stops the folder's sandbox and removes its files. Returns whether one was running."""
    files = Files(directory.absolute())
    try:
        if not files.exist() or _remove_if_stopped(files):
            return False
        if not files.pid.exists():
            raise ReconcilerError(
                f"the sandbox in {directory} is still starting, or belongs to a running program",
                remedy="Try again, or stop that program.",
            )
        # The lock is held, so the keeper lives and the number is still its own.
        with suppress(ProcessLookupError):
            os.kill(int(files.pid.read_text()), signal.SIGTERM)
        deadline = time.monotonic() + _STOP_SECONDS
        while not _remove_if_stopped(files):
            if time.monotonic() > deadline:
                raise ReconcilerError(f"the sandbox in {directory} did not stop")
            time.sleep(0.05)
    except OSError as error:
        raise ReconcilerError(f"cannot stop the sandbox in {directory}: {error}") from error
    return True


def _remove_if_stopped(files: Files) -> bool:
    with suppress(BlockingIOError), locked(files.directory, wait=False):
        files.remove()
        return True
    return False


def _last_line(keeper: "subprocess.Popen[str]") -> str:
    """The keeper closes its output once it is ready or has failed; each step has a deadline."""
    assert keeper.stdout
    with keeper.stdout:
        return keeper.stdout.read().strip().rpartition("\n")[2]


def _keep(directory: str, *features: str) -> None:
    from reconciler.sandbox.control_plane import Sandbox

    files = Files(Path(directory))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        with Sandbox(
            files.directory, node="node" in features, openshift="openshift" in features
        ) as sandbox:
            files.pid.write_text(str(os.getpid()))
            print(_READY, flush=True)
            with (files.state / "keeper.log").open("w") as log:
                for stream in (sys.stdout, sys.stderr):
                    os.dup2(log.fileno(), stream.fileno())
            # A deleted folder would leave `down` no way to find this process.
            while files.pid.exists():
                sandbox.check()
                time.sleep(0.5)
    except ReconcilerError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _keep(*sys.argv[1:])

"""Runs kustomize, helm and sops, which work on a repo that is not trusted with the host.

A program gets none of our environment, an empty private home, a deadline and a bound on output.
"""

import contextlib
import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin

TIMEOUT = 120.0
MAX_OUTPUT = 256 * 2**20
_MAX_MESSAGE = 2000
_CHUNK = 2**16
_INSTALL_PAGES = {
    "helm": "https://helm.sh/docs/intro/install/",
    "kustomize": "https://kubectl.docs.kubernetes.io/installation/kustomize/",
    "sops": "https://github.com/getsops/sops/releases",
}


class ProgramFailed(ReconcilerError):
    """A non-zero exit. The message quotes the end of `stderr`, and `stderr` can quote the input:
    a caller that fed the program a secret catches this and raises its own error `from None`.
    """

    def __init__(self, name: str, status: int, stderr: str, origin: Origin | None) -> None:
        said = " ".join(stderr.split())[-_MAX_MESSAGE:] or f"exit status {status}"
        super().__init__(f"{name} failed: {said}", origin)
        self.stderr = stderr


def find(name: str, origin: Origin | None = None) -> Path:
    if found := shutil.which(name):
        return Path(found).absolute()
    page = f" ({_INSTALL_PAGES[name]})" if name in _INSTALL_PAGES else ""
    raise ReconcilerError(
        f"the program {name} is needed and is not on PATH", origin, remedy=f"Install it{page}."
    )


def identity(name: str, origin: Origin | None = None) -> str:
    """Changes when the program is replaced, and costs less than asking for its version."""
    path = find(name, origin).resolve()
    status = path.stat()
    return f"{path}:{status.st_size}:{status.st_mtime_ns}"


def run(
    name: str,
    args: Sequence[str],
    *,
    cwd: Path | None = None,
    stdin: bytes | None = None,
    env: Mapping[str, str] | None = None,
    origin: Origin | None = None,
    timeout: float = TIMEOUT,
) -> bytes:
    """The program's output. There is no PATH unless `env` has one, so it can start no other."""
    program = find(name, origin)
    with tempfile.TemporaryDirectory(prefix="reconciler-") as home:
        try:
            process = subprocess.Popen(
                [program, *args],
                cwd=cwd or home,
                env={"HOME": home, "TMPDIR": home, "PATH": "", **(env or {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            raise ReconcilerError(f"cannot start {program}: {error}", origin) from None
        with process:
            try:
                stdout, stderr = _converse(process, stdin or b"", time.monotonic() + timeout)
            except subprocess.TimeoutExpired:
                raise ReconcilerError(f"{name} did not end within {timeout:g} s", origin) from None
            except OverflowError:
                limit = f"{MAX_OUTPUT / 2**20:g} MiB"
                raise ReconcilerError(f"{name} printed more than {limit}", origin) from None
            finally:
                if process.returncode is None:
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        raise ProgramFailed(name, process.returncode, stderr.decode(errors="replace"), origin)
    return stdout


def _converse(
    process: "subprocess.Popen[bytes]", stdin: bytes, deadline: float
) -> tuple[bytes, bytes]:
    """`Popen.communicate`, which cannot bound what it collects."""
    assert process.stdin and process.stdout and process.stderr
    stdout, stderr, unsent = bytearray(), bytearray(), memoryview(stdin)
    os.set_blocking(process.stdin.fileno(), False)
    with selectors.DefaultSelector() as selector:
        selector.register(process.stdin, selectors.EVENT_WRITE)
        selector.register(process.stdout, selectors.EVENT_READ, stdout)
        selector.register(process.stderr, selectors.EVENT_READ, stderr)
        while selector.get_map():
            if (left := deadline - time.monotonic()) <= 0:
                raise subprocess.TimeoutExpired(process.args, 0)
            for key, _ in selector.select(left):
                if key.data is None:
                    if not (unsent := _send(key.fd, unsent)):
                        selector.unregister(key.fileobj)
                        process.stdin.close()
                elif chunk := os.read(key.fd, _CHUNK):
                    key.data.extend(chunk)
                else:
                    selector.unregister(key.fileobj)
            if len(stdout) + len(stderr) > MAX_OUTPUT:
                raise OverflowError
    process.wait(deadline - time.monotonic())
    return bytes(stdout), bytes(stderr)


def _send(descriptor: int, data: memoryview) -> memoryview:
    """What is left to send: nothing, once the program has stopped reading."""
    with contextlib.suppress(BrokenPipeError):
        return data[os.write(descriptor, data[:_CHUNK]) :]
    return data[:0]

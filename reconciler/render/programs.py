"""Runs kustomize, helm and sops, which work on a repo that is not trusted with the host.

A program gets none of our environment, an empty private home, a deadline and limits on its size.
"""

import contextlib
import os
import resource
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin

TIMEOUT = 120.0
MAX_OUTPUT = 256 * 2**20
MAX_MEMORY = 4 * 2**30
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
    explains_on_stdout: bool = False,
    pass_fds: Sequence[int] = (),
) -> bytes:
    """The program's output. There is no PATH unless `env` has one, so it can start no other."""
    program = find(name, origin)
    with staged({}) as (home, _):
        try:
            process = subprocess.Popen(
                [program, *args],
                cwd=cwd or home,
                env={"HOME": str(home), "TMPDIR": str(home), "PATH": "", **(env or {})},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
                pass_fds=pass_fds,
            )
        except (OSError, ValueError) as error:
            raise ReconcilerError(f"cannot start {program}: {error}", origin) from None
        with process:
            try:
                _limit_memory(process.pid)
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
        said = (stdout + stderr if explains_on_stdout else stderr).decode(errors="replace")
        raise ProgramFailed(name, process.returncode, said, origin)
    return stdout


@contextlib.contextmanager
def staged(
    files: Mapping[str, bytes], secret: Collection[str] = ()
) -> Iterator[tuple[Path, list[int]]]:
    """A private folder that holds only `files`, and the `pass_fds` for a program that reads it.

    Where the system has memory files, a `secret` file is a link to one and never touches a disk.
    """
    with contextlib.ExitStack() as stack:
        descriptors = []
        try:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="reconciler-")))
            for name, data in files.items():
                path = folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                if name in secret and hasattr(os, "memfd_create"):
                    file = stack.enter_context(os.fdopen(os.memfd_create("input"), "wb"))
                    file.write(data)
                    file.flush()
                    descriptors.append(file.fileno())
                    path.symlink_to(f"/proc/self/fd/{file.fileno()}")
                else:
                    path.write_bytes(data)
        except OSError as error:
            raise ReconcilerError(
                f"cannot write a temporary file: {error.strerror}", remedy="Check TMPDIR."
            ) from None
        yield folder.resolve(), descriptors


def _limit_memory(pid: int) -> None:
    """One line of a template can ask for any amount. Only Linux can limit another process."""
    if hasattr(resource, "prlimit"):
        with contextlib.suppress(OSError):  # It has ended, or its limit is lower already.
            resource.prlimit(pid, resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))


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

"""Times whole processes, and counts requests on the server's side."""

import os
import re
import ssl
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from reconciler.sandbox.control_plane import Sandbox

Command = Sequence[str | Path]
RECONCILER = Path(sys.executable).with_name("reconciler")

_COUNTER = re.compile(r"^apiserver_request_total\{(.*)\} (\S+)$", re.MULTILINE)
# What the API server asks of itself, such as an address for each new Service.
_ITS_OWN = re.compile(r'ipaddresses|servicecidrs|flowschemas|prioritylevel|/metrics|verb="WATCH"')


@dataclass(frozen=True)
class Sample:
    seconds: float
    megabytes: float
    requests: int = 0


def timed(
    command: Command, ok: Sequence[int] = (0,), env: Mapping[str, str] | None = None
) -> Sample:
    """From start to exit. Memory is the peak of the process or of its largest child."""
    with tempfile.TemporaryFile() as output:
        started = time.perf_counter()
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, **(env or {})},
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in ok:
            output.seek(0)
            raise SystemExit(
                f"{command} ended with {process.returncode}:\n{output.read().decode()[-2000:]}"
            )
    return Sample(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def requests_served(sandbox: Sandbox) -> int:
    """From the server's metrics: an audit log would slow down whoever sends more."""
    request = urllib.request.Request(
        f"{sandbox.url}/metrics", headers={"Authorization": f"Bearer {sandbox.token}"}
    )
    trust = ssl.create_default_context(cafile=sandbox.ca_file)
    direct = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
    with urllib.request.build_opener(*direct).open(request, timeout=60) as answer:
        counters = _COUNTER.findall(answer.read().decode())
    return sum(int(float(count)) for labels, count in counters if not _ITS_OWN.search(labels))


def counted(
    sandbox: Sandbox, commands: Sequence[Command], ok: Sequence[int], env: Mapping[str, str]
) -> Sample:
    before = requests_served(sandbox)
    samples = [timed(command, ok, env) for command in commands]
    return Sample(
        sum(sample.seconds for sample in samples),
        max(sample.megabytes for sample in samples),
        requests_served(sandbox) - before,
    )


def median(samples: Sequence[Sample]) -> float:
    return statistics.median(sample.seconds for sample in samples)


def spread(seconds: Sequence[float]) -> str:
    """The median, and the range."""
    digits = 2 if max(seconds) < 10 else 1
    low, middle, high = (f"{pick(seconds):.{digits}f}" for pick in (min, statistics.median, max))
    return f"{middle} ({low}–{high})"


def bare_sandbox(folder: Path) -> Sandbox:
    """No controllers: on two cores, their work on the new objects would be all that is measured."""
    return Sandbox(folder / "sandbox", controllers=False, node=False)

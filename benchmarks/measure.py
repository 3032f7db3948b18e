"""Times whole processes, and counts requests on the server's side."""

import os
import re
import ssl
import statistics
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from reconciler.sandbox.control_plane import Sandbox

Command = Sequence[str | Path]
RECONCILER = Path(sys.executable).with_name("reconciler")

_COUNTER = re.compile(r"^apiserver_request_total\{(.*)\} (\S+)$", re.MULTILINE)
# What the API server asks of itself, such as an address for each new Service.
_ITS_OWN = re.compile(r'ipaddresses|servicecidrs|flowschemas|prioritylevel|/metrics|verb="WATCH"')
_LAUNCHER = Path(__file__).with_name("launcher.py")


class Failed(SystemExit):
    """A command that fails has no time worth reporting."""


@dataclass(frozen=True)
class Sample:
    seconds: float
    megabytes: float
    requests: int = 0


def timed(
    command: Command, ok: Sequence[int] = (0,), env: Mapping[str, str] | None = None
) -> Sample:
    """From start to exit. Memory is the peak of the process or of its largest child."""
    with tempfile.TemporaryFile() as output, tempfile.NamedTemporaryFile("r") as report:
        subprocess.run(
            [sys.executable, "-I", "-S", _LAUNCHER, report.name, *command],
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={**os.environ, **(env or {})},
            check=True,
        )
        code, seconds, megabytes = map(float, report.read().split())
        if code not in ok:
            output.seek(0)
            raise Failed(f"{command} ended with {code:.0f}:\n{output.read().decode()[-2000:]}")
    return Sample(seconds, megabytes)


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
    sandbox: Sandbox, command: Command, ok: Sequence[int], env: Mapping[str, str]
) -> Sample:
    before = requests_served(sandbox)
    return replace(timed(command, ok, env), requests=requests_served(sandbox) - before)


def total(samples: Sequence[Sample]) -> Sample:
    return Sample(
        sum(sample.seconds for sample in samples),
        max(sample.megabytes for sample in samples),
        sum(sample.requests for sample in samples),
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

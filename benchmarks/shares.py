"""Says whose CPU time a first sync takes: the tool's, or the server's.

python -m benchmarks.shares [--objects 1000]     (Linux: it reads /proc)
"""

import argparse
import os
import resource
import tempfile
from pathlib import Path

from benchmarks import contenders
from benchmarks.measure import bare_sandbox, spread
from benchmarks.workload import Workload


def server_seconds() -> float:
    """Of our children that are still running, which are the sandbox's."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in children)
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def client_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def first_sync(tool: str, objects: int) -> tuple[float, float, float]:
    """Its seconds, and the CPU seconds of the server and of the tool."""
    with tempfile.TemporaryDirectory() as name, bare_sandbox(folder := Path(name)) as sandbox:
        contender = contenders.ALL[tool](sandbox, Workload(folder, objects), folder)
        server, client = server_seconds(), client_seconds()
        sample = contender.sync()
        assert sample
        return sample.seconds, server_seconds() - server, client_seconds() - client


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=1000)
    parser.add_argument("--tools", nargs="+", default=["reconciler", "kubectl", "helm"])
    options = parser.parse_args()
    runs = [{tool: first_sync(tool, options.objects) for tool in options.tools} for _ in range(3)]
    print("| Tool | Seconds | The server's CPU | Its own CPU |\n|---|---|---|---|")
    for tool in options.tools:
        columns = zip(*(run[tool] for run in runs), strict=True)
        print(f"| {tool} | {' | '.join(map(spread, columns))} |")


if __name__ == "__main__":
    main()

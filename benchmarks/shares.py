"""Says whose CPU time a first sync takes: ours, or the server's.

python -m benchmarks.shares [--objects 1000]     (Linux: it reads /proc)
"""

import argparse
import os
import resource
import tempfile
from pathlib import Path

from benchmarks.contenders import Reconciler
from benchmarks.measure import bare_sandbox
from benchmarks.workload import Workload


def server_seconds() -> float:
    """Of our children that are still running, which are the sandbox's."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    stats = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in children)
    return sum(int(fields[11]) + int(fields[12]) for fields in stats) / os.sysconf("SC_CLK_TCK")


def client_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=1000)
    objects = parser.parse_args().objects
    with tempfile.TemporaryDirectory() as name, bare_sandbox(folder := Path(name)) as sandbox:
        contender = Reconciler(sandbox, Workload(folder, objects), folder)
        server, client = server_seconds(), client_seconds()
        seconds = contender.sync().seconds
        server, client = server_seconds() - server, client_seconds() - client
    print(f"{seconds:.2f} s; CPU time of the server {server:.2f} s, ours {client:.2f} s")


if __name__ == "__main__":
    main()

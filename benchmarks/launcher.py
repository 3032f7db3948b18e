"""Runs a command, and writes its exit code, seconds and peak memory to a file.

A child's peak starts at its parent's size, so the parent has to be as small as this.
"""

import os
import sys
import time

report, *command = sys.argv[1:]
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(command[0], command, os.environ), 0)
seconds = time.perf_counter() - started
megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
with open(report, "w") as file:  # noqa: PTH123 - pathlib would add to that size
    print(os.waitstatus_to_exitcode(status), seconds, megabytes, file=file)

"""Times a sync of one app as its past grows: commits in its repo, and passes in its record.

python -m benchmarks.history [--commits 1000 10000]
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from benchmarks.contenders import Reconciler
from benchmarks.measure import Sample, bare_sandbox, spread
from benchmarks.workload import Workload, component
from reconciler.record.state import HISTORY_LENGTH

_OBJECTS = 100
_RUNS = 3


def grow(work: Workload, commits: int) -> None:
    """Each commit changes one file. `git commit` would take minutes for as many."""
    name = work.file(0).relative_to(work.repo)
    parts = ["reset refs/heads/main\nfrom refs/heads/main^0\n"]
    for number in range(commits):
        text = component(0, setting=-number)
        parts.append(
            f"commit refs/heads/main\ncommitter Bench <bench@example.com> {number} +0000\n"
            f"data 0\nM 644 inline {name}\ndata {len(text)}\n{text}\n"
        )
    stream = "".join(parts).encode()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=work.repo, input=stream, check=True)


def cell(samples: list[Sample]) -> str:
    peak = max(sample.megabytes for sample in samples)
    return f"{spread([sample.seconds for sample in samples])} s, {peak:.0f} MB"


def first_sync(commits: int) -> Sample:
    with tempfile.TemporaryDirectory() as name, bare_sandbox(folder := Path(name)) as sandbox:
        grow(work := Workload(folder, _OBJECTS), commits)
        return Reconciler(sandbox, work, folder).sync()


def later_syncs(passes: int) -> list[Sample]:
    with tempfile.TemporaryDirectory() as name, bare_sandbox(folder := Path(name)) as sandbox:
        contender = Reconciler(sandbox, work := Workload(folder, _OBJECTS), folder)
        samples = []
        for _ in range(passes):
            work.change_one()
            samples.append(contender.sync())
        return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--commits", type=int, nargs="+", default=[1000, 10_000])
    for commits in parser.parse_args().commits:
        samples = [first_sync(commits) for _ in range(_RUNS)]
        print(f"first sync after {commits:,} commits: {cell(samples)}")
    samples = later_syncs(HISTORY_LENGTH + _RUNS)
    for passes in (HISTORY_LENGTH // 10, HISTORY_LENGTH):
        print(f"sync of one change after {passes} passes: {cell(samples[passes:][:_RUNS])}")


if __name__ == "__main__":
    main()

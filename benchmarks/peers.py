"""Times reconciler beside its peers, each on an API server of its own, in alternating order.

python -m benchmarks.peers [--sizes 100 1000] [--tools reconciler kubectl] [--corpus DIR]
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import contenders
from benchmarks.contenders import Contender
from benchmarks.measure import Failed, Sample, bare_sandbox
from benchmarks.tables import Results, chart, table
from benchmarks.workload import Workload

_Rows = Iterator[tuple[str, Sample | None]]
_ANSIBLE_LIMIT = 100
_CHANGE_ALL_LIMIT = 1000
# At 10,000 objects a Helm release does not fit into its Secret, and Flux's run had not ended
# after 19 minutes.
_HELM_AND_FLUX_LIMIT = 1000


def generated(tool: type[Contender], folder: Path, size: int) -> _Rows:
    work = Workload(folder, size)
    with bare_sandbox(folder) as sandbox:
        contender = tool(sandbox, work, folder)
        yield "first sync", contender.sync()
        yield "unchanged sync", contender.sync()
        work.change_one()
        yield "plan of one change", contender.plan()
        work.change_one()  # Again, so that the sync has a commit of its own to fetch.
        yield "sync of one change", contender.sync()
        if size <= _CHANGE_ALL_LIMIT:
            work.change_all()
            yield "sync that changes all", contender.sync()
            contender.empty_caches()
            yield "unchanged sync, empty caches", contender.sync()


def real(tool: type[Contender], folder: Path, manifests: Path) -> _Rows:
    work = Workload(folder)
    shutil.copytree(manifests, work.manifests, dirs_exist_ok=True, copy_function=shutil.copyfile)
    work.commit()
    with bare_sandbox(folder) as sandbox:
        contender = tool(sandbox, work, folder)
        yield "first sync", contender.sync()
        try:
            yield "unchanged sync", contender.sync()
        except Failed as failure:  # Gateway API's own policy refuses a second write to its CRDs.
            if tool is contenders.Reconciler:
                raise
            print(failure, file=sys.stderr)


def _takes_part(tool: str, size: int) -> bool:
    if tool == "ansible":
        return size == _ANSIBLE_LIMIT
    return tool not in ("helm", "flux") or size <= _HELM_AND_FLUX_LIMIT


def compete(
    results: Results,
    what: str,
    tools: list[type[Contender]],
    runs: int,
    play: Callable[[type[Contender], Path], _Rows],
) -> None:
    for run in range(runs):
        for tool in tools if run % 2 == 0 else reversed(tools):
            with tempfile.TemporaryDirectory() as folder:
                for row, sample in play(tool, Path(folder)):
                    if sample:
                        name = tool.name
                        results.setdefault((what, row), {}).setdefault(name, []).append(sample)
                        print(f"{what}, {row}, {name}: {sample.seconds:.2f} s", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="*", default=[12, 100, 1000, 10_000])
    parser.add_argument(
        "--tools", nargs="+", choices=list(contenders.ALL), default=list(contenders.ALL)
    )
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--corpus", type=Path, help="a folder with one folder of manifests for each set"
    )
    parser.add_argument("--chart", type=Path, help="an SVG file to draw the 1,000-object rows in")
    options = parser.parse_args()
    results: Results = {}
    for size in options.sizes:
        tools = [contenders.ALL[name] for name in options.tools if _takes_part(name, size)]
        compete(results, f"{size:,} objects", tools, options.runs, partial(generated, size=size))
    for folder in sorted(options.corpus.iterdir()) if options.corpus else ():
        compete(
            results,
            folder.name,
            [contenders.Reconciler, contenders.StagedKubectl],
            options.runs,
            partial(real, manifests=folder),
        )
    print(table(results))
    if options.chart:
        options.chart.write_text(chart(results, "1,000 objects"))


if __name__ == "__main__":
    main()

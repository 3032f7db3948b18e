"""Times the other commands and each renderer, on a small input and one ten times as large.

python -m benchmarks.commands [--sizes 1000 10000]
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import RECONCILER, Command, Failed, bare_sandbox, median, timed
from benchmarks.workload import NAMESPACE, Workload, component
from reconciler.formats.yaml_reader import read_documents
from reconciler.sandbox import tools

_RUNS = 3


def renderers(work: Workload, folder: Path, size: int) -> Iterator[tuple[str, Command]]:
    """The same objects, in each renderer's form."""
    one = component(0).replace("part-0", "part-NUMBER")
    count = size // 4
    objects = [
        doc.value for number in range(count) for doc in read_documents(component(number), "")
    ]
    template = {
        "apiVersion": "template.openshift.io/v1",
        "kind": "Template",
        "metadata": {"name": "all"},
        "parameters": [{"name": "PREFIX", "value": "part"}],
        "objects": json.loads(json.dumps(objects).replace("part-", "${PREFIX}-")),
    }
    loop = (
        f"{{% for n in range({count}) %}}\n---\n{one.replace('NUMBER', '{{ n }}')}{{% endfor %}}\n"
    )
    names = sorted(file.name for file in work.manifests.iterdir())
    sources = {
        "Jinja": {"all.yaml.j2": loop},
        "an OpenShift Template": {"all.json": json.dumps(template)},
        "Kustomize": {"kustomization.yaml": json.dumps({"resources": names})},
    }
    yield "render, plain", ["render", work.manifests]
    for name, files in sources.items():
        (place := folder / name).mkdir()
        if name == "Kustomize":
            shutil.copytree(work.manifests, place, dirs_exist_ok=True)
        for file, text in files.items():
            (place / file).write_text(text)
        yield f"render, {name}", ["render", place]
    yield "render, Helm", ["render", work.repo]


def commands(work: Workload, folder: Path) -> Iterator[tuple[str, Command]]:
    everything = folder / "all.yaml"
    everything.write_text("---\n".join(file.read_text() for file in work.manifests.iterdir()))
    yield "--help", ["--help"]
    yield "validate", ["validate", work.manifests]
    yield "health", ["health", everything]
    yield "status", ["status", "bench"]
    yield "history", ["history", "bench"]
    yield "get deployments", ["get", "deployments", "-n", NAMESPACE]
    yield "inventory", ["inventory", "-o", "yaml"]
    yield "init", ["init", work.manifests, "-c", "-"]
    yield "doctor", ["doctor", work.manifests, "--app", "bench", "-n", NAMESPACE]
    yield "plan --against", ["plan", work.manifests, "--against", "HEAD~1"]


def cell(command: Command, env: dict[str, str]) -> str:
    """The first run has empty caches."""
    ok = (1,) if command[0] == "plan" else (0,)
    try:
        cold, *warm = (timed([RECONCILER, *command], ok, env) for _ in range(1 + _RUNS))
    except Failed as failure:
        return str(failure).splitlines()[-1]
    return f"{cold.seconds:.2f} / {median(warm):.2f} s, {cold.megabytes:.0f} MB"


def measure(size: int) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as name, bare_sandbox(folder := Path(name)) as sandbox:
        work = Workload(folder, size)
        path = f"{tools.install(tools.RENDER_TOOLS)}{os.pathsep}{os.environ['PATH']}"
        env = {"KUBECONFIG": str(sandbox.kubeconfig), "PATH": path}
        app = ("--app", "bench", "-n", NAMESPACE, "--no-wait", "--state-dir", folder / "state")
        timed([RECONCILER, "sync", work.manifests, *app], env=env)
        work.change_one()
        cells = {}
        for row, command in (*commands(work, folder), *renderers(work, folder, size)):
            env["RECONCILER_STATE_DIR"] = str(folder / "states" / row)
            cells[row] = cell(command, env)
            print(f"{size:,} objects, {row}: {cells[row]}", file=sys.stderr)
        return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 10_000])
    sizes = parser.parse_args().sizes
    columns = [measure(size) for size in sizes]
    print(f"| Command | {' | '.join(f'{size:,} objects' for size in sizes)} |")
    print("|---" * (1 + len(sizes)) + "|")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")


if __name__ == "__main__":
    main()

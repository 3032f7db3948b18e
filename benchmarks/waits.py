"""Times how long `reconciler sync` goes on after the object that it waits for has become ready.

    python -m benchmarks.waits [--runs 10]

The clock starts before the request that makes the object ready, and stops when the process has
exited, with its record saved. Exits with 1 when any run takes more than 0.3 s.
"""

import argparse
import asyncio
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

from reconciler.kube.client import Client
from reconciler.kube.discovery import PODS
from reconciler.kube.reads import Scope, list_objects
from reconciler.kube.writes import Verb, Write, send
from reconciler.model.objects import Key, Obj
from reconciler.sandbox.control_plane import Sandbox
from reconciler.settings.schema import Cluster

SECONDS_ALLOWED = 0.3
SIMULATE = "sandbox.reconciler.dev/simulate"


def unready_deployment(name: str) -> Obj:
    labels = {"app": name}
    template = {
        "metadata": {"labels": labels, "annotations": {SIMULATE: "unready"}},
        "spec": {"containers": [{"name": "main", "image": "web:1"}]},
    }
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}


async def one_run(client: Client, kubeconfig: Path, folder: Path, name: str) -> float:
    """Includes the simulated node's and the controllers' own time to pass the readiness on."""
    file = folder / f"{name}.json"
    file.write_text(json.dumps(unready_deployment(name)))
    sync = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "reconciler", "sync", file, "--app", name, "-n", "default"),
        *("--kubeconfig", kubeconfig, "--state-dir", folder / "state"),
        stdout=asyncio.subprocess.DEVNULL,
        stderr=asyncio.subprocess.DEVNULL,
    )
    pods: list[Obj] = []
    while not pods and sync.returncode is None:
        await asyncio.sleep(0.1)
        pods = await list_objects(client, Scope(PODS, "default", f"app={name}"))
    await asyncio.sleep(1)
    if sync.returncode is not None:
        sys.exit(f"the sync ended with {sync.returncode} before its pod was ready")
    ready = Write(Verb.MERGE, {"metadata": {"annotations": {SIMULATE: "running"}}})
    started = time.perf_counter()
    await send(client, PODS, Key.of(pods[0]), ready)
    if await sync.wait():
        sys.exit("the sync failed")
    return time.perf_counter() - started


async def measure(kubeconfig: Path, folder: Path, runs: int) -> list[float]:
    client = await Client.connect(Cluster(kubeconfig=kubeconfig))
    try:
        return [await one_run(client, kubeconfig, folder, f"web-{run}") for run in range(runs)]
    finally:
        await client.close()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as folder, Sandbox(Path(folder, "cluster")) as sandbox:
        seconds = asyncio.run(measure(sandbox.kubeconfig, Path(folder), runs))
    median, worst = statistics.median(seconds), max(seconds)
    print(f"From ready to exit, {runs} runs: median {median:.3f} s, worst {worst:.3f} s")
    return int(worst > SECONDS_ALLOWED)


if __name__ == "__main__":
    sys.exit(main())

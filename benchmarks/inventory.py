"""Times `reconciler inventory` beside `kubectl get pods,services -A -o json`, in a sandbox.

    python -m benchmarks.inventory [--pods 10000] [--runs 3]

Exits with 1 when the inventory is slower than kubectl, or takes more than 200 MB.
"""

import argparse
import asyncio
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.measure import Sample, median, timed
from reconciler.kube.client import Client
from reconciler.kube.discovery import PODS
from reconciler.kube.reads import Scope, list_with_version
from reconciler.kube.writes import create_namespace
from reconciler.model.objects import Obj
from reconciler.model.tasks import each
from reconciler.sandbox.control_plane import Sandbox
from reconciler.sandbox.node.writes import NODE_NAME
from reconciler.settings.schema import Cluster

NAMESPACES = 20
REPLICAS = 10
MEGABYTES_ALLOWED = 200


def pod(number: int) -> Obj:
    app = f"app-{number // REPLICAS}"
    container = {
        "name": "main",
        "image": f"example.test/team/{app}:1.2.3",
        "ports": [{"containerPort": 8080}],
        "env": [{"name": f"SETTING_{n}", "value": f"value {n}"} for n in range(5)],
        "resources": {"requests": {"cpu": "10m", "memory": "32Mi"}},
    }
    metadata = {
        "name": f"{app}-{number}",
        "labels": {"app.kubernetes.io/name": app, "tier": "web", "version": f"v{number % 3}"},
        "annotations": {"prometheus.io/port": "8080", "example.test/note": "{{ as typed }}"},
    }
    return {"metadata": metadata, "spec": {"nodeName": NODE_NAME, "containers": [container]}}


async def populate(sandbox: Sandbox, pods: int) -> None:
    client = await Client.connect(Cluster(kubeconfig=sandbox.kubeconfig))

    async def create(number: int) -> None:
        path = f"/api/v1/namespaces/team-{number // REPLICAS % NAMESPACES}"
        body = pod(number)
        await client.request("POST", f"{path}/pods", body=body)
        if number % REPLICAS == 0:
            spec = {"selector": body["metadata"]["labels"], "ports": [{"port": 80}]}
            service = {"metadata": {"name": f"app-{number // REPLICAS}"}, "spec": spec}
            await client.request("POST", f"{path}/services", body=service)

    try:
        await each(range(NAMESPACES), lambda n: create_namespace(client, f"team-{n}"))
        await each(range(pods), create)
        pending = Scope(PODS, fields="status.phase=Pending", metadata_only=True)
        async with asyncio.timeout(600):
            while (await list_with_version(client, pending, bool))[0]:
                await asyncio.sleep(2)
    finally:
        await client.close()


def compare(kubectl: Path, kubeconfig: Path, folder: Path, runs: int) -> bool:
    login = f"--kubeconfig={kubeconfig}"
    ours = [sys.executable, "-m", "reconciler", "inventory", login, "--inventory"]
    listing = ["get", "pods,services", "-A", "-o", "json"]
    commands: dict[str, list[str | Path]] = {
        "kubectl": [kubectl, login, f"--cache-dir={folder / 'cache'}", *listing],
        "yaml": [*ours, folder / "inventory.yaml"],
        "json": [*ours, folder / "inventory.json"],
    }
    samples: dict[str, list[Sample]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            (folder / f"inventory.{name}").unlink(missing_ok=True)
            samples[name].append(timed(command))
    seconds = {name: median(found) for name, found in samples.items()}
    peak = {name: max(sample.megabytes for sample in found) for name, found in samples.items()}
    for name in commands:
        ratio = seconds[name] / seconds["kubectl"]
        print(f"{name:<8} {seconds[name]:6.2f} s {peak[name]:6.0f} MB {ratio:6.2f} x kubectl")
    return all(
        seconds[name] <= seconds["kubectl"] and peak[name] < MEGABYTES_ALLOWED
        for name in ("yaml", "json")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pods", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Sandbox(Path(folder, "sandbox"), controllers=False) as sandbox,
    ):
        asyncio.run(populate(sandbox, options.pods))
        print(f"{options.pods} pods, {options.pods // REPLICAS} Services, {os.cpu_count()} cores")
        met = compare(sandbox.bin / "kubectl", sandbox.kubeconfig, Path(folder), options.runs)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()

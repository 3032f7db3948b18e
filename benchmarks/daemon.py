"""Times the daemon: repairs, webhooks and idling, with one large app and with many small ones.

python -m benchmarks.daemon [--objects 10000] [--apps 1000]     (Linux: it reads /proc)
"""

import argparse
import asyncio
import contextlib
import hmac
import json
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from pathlib import Path

import aiohttp

from benchmarks.measure import RECONCILER, bare_sandbox, requests_served, spread
from benchmarks.workload import NAMESPACE, Workload
from reconciler.kube.client import Client
from reconciler.kube.discovery import Resource
from reconciler.kube.mirror import Mirror
from reconciler.kube.reads import Scope
from reconciler.kube.writes import Verb
from reconciler.sandbox.control_plane import Sandbox
from reconciler.settings.schema import Cluster

_CONFIG_MAPS = Resource("", "v1", "ConfigMap", "configmaps")
_SECRET = "benchmark"
_ROUNDS = 9
# Two turns of the default schedule.
_IDLE_SECONDS = 60


class Running:
    def __init__(self, folder: Path, sandbox: Sandbox, apps: dict[str, dict[str, object]]) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.address = f"127.0.0.1:{probe.getsockname()[1]}"
        config = {"listen": self.address, "webhook": {"secret_env": "HOOK"}, "apps": apps}
        (folder / "config.yaml").write_text(json.dumps(config))
        flags = ("--kubeconfig", sandbox.kubeconfig, "--state-dir", folder / "state", "--no-wait")
        self.log = folder / "daemon.log"
        with self.log.open("w") as log:
            command = [RECONCILER, "run", "-c", folder / "config.yaml", *flags]
            self.process = subprocess.Popen(
                command, stderr=log, env={**os.environ, "HOOK": _SECRET}
            )

    def passes(self) -> int:
        lines = self.log.read_text().splitlines()
        return sum('"pass finished"' in line and '"outcome": "ok"' in line for line in lines)

    async def reach(self, passes: int) -> None:
        async with asyncio.timeout(900):
            while self.passes() < passes:
                if self.process.poll() is not None:
                    raise SystemExit(self.log.read_text()[-2000:])
                await asyncio.sleep(0.25)

    def cpu_seconds(self) -> float:
        """Its own, and that of the Git processes that it ran."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    async def send_webhook(self) -> None:
        headers = {"X-Signature": hmac.new(_SECRET.encode(), b"{}", "sha256").hexdigest()}
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            await session.post(f"http://{self.address}/webhook", data=b"{}", headers=headers)

    async def calm(self) -> None:
        """Returns once it has all but stopped working."""
        before = -1.0
        while (now := self.cpu_seconds()) - before > 0.03:
            before = now
            await asyncio.sleep(0.5)


@contextlib.asynccontextmanager
async def stopwatch(
    client: Client, name: str, done: Callable[[str], bool], times: list[float]
) -> AsyncIterator[None]:
    """From entering the block until the ConfigMap's greeting changes to one that is `done`."""
    happened = asyncio.Event()
    mirror = Mirror(
        client,
        Scope(_CONFIG_MAPS, NAMESPACE, fields=f"metadata.name={name}"),
        lambda obj: obj["data"]["greeting"],
        lambda _, old, new: happened.set() if old and new and done(new) else None,
    )
    await mirror.start()
    started = time.perf_counter()
    yield
    await asyncio.wait_for(happened.wait(), 120)
    times.append(time.perf_counter() - started)
    await mirror.stop()


async def react(daemon: Running, sandbox: Sandbox, work: Workload) -> None:
    client = await Client.connect(Cluster(kubeconfig=sandbox.kubeconfig))
    repairs: list[float] = []
    commits: list[float] = []
    for number in range(_ROUNDS):
        name = f"part-{number}"
        await daemon.calm()
        async with stopwatch(client, name, "by hand".__ne__, repairs):
            await client.request(
                "PATCH",
                _CONFIG_MAPS.path(NAMESPACE, name),
                query={"fieldManager": "kubectl-edit"},
                body={"data": {"greeting": "by hand"}},
                headers={"Content-Type": Verb.MERGE.value},
            )
        await daemon.calm()
        async with stopwatch(client, name, work.change_one(number).__eq__, commits):
            await daemon.send_webhook()
    await client.close()
    print(f"  hand edit to repaired: {spread(repairs)} s")
    print(f"  webhook to applied: {spread(commits)} s")


async def idle(daemon: Running, sandbox: Sandbox) -> None:
    await asyncio.sleep(2)  # Apps that the last commit did not touch note it a moment later.
    await daemon.calm()
    cpu, requests = daemon.cpu_seconds(), requests_served(sandbox)
    await asyncio.sleep(_IDLE_SECONDS)
    share = (daemon.cpu_seconds() - cpu) / _IDLE_SECONDS
    sent = requests_served(sandbox) - requests
    print(f"  idle: {share:.2%} of a core, {sent} requests a minute, {daemon.megabytes():.0f} MB")


async def prune_everywhere(daemon: Running, work: Workload, apps: int) -> None:
    """Each app must first see that its object has not moved to another."""
    work.remove_accounts()
    started, passes = time.perf_counter(), daemon.passes()
    await daemon.send_webhook()
    await daemon.reach(passes + apps)
    print(f"  one commit prunes from every app: {time.perf_counter() - started:.1f} s")


async def measure(objects: int, *, one_app: bool) -> None:
    with tempfile.TemporaryDirectory() as name, bare_sandbox(Path(name)) as sandbox:
        work = Workload(Path(name), objects)
        files = [f"templates/{work.file(number).name}" for number in range(objects // 4)]
        common = {"repo": work.repo.as_uri(), "namespace": NAMESPACE}
        paths = ["templates"] if one_app else files
        apps = {f"app-{number}": {**common, "path": path} for number, path in enumerate(paths)}
        print(f"{objects:,} objects in {len(apps):,} apps")
        started, daemon = time.perf_counter(), Running(Path(name), sandbox, apps)
        try:
            await daemon.reach(len(apps))
            print(f"  start to all synced: {time.perf_counter() - started:.1f} s")
            await react(daemon, sandbox, work)
            await idle(daemon, sandbox)
            if not one_app:
                await prune_everywhere(daemon, work, len(apps))
        finally:
            daemon.process.terminate()
            daemon.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, nargs="*", default=[1000, 10_000])
    parser.add_argument("--apps", type=int, nargs="*", default=[100, 1000])
    options = parser.parse_args()
    for objects in options.objects:
        asyncio.run(measure(objects, one_app=True))
    for apps in options.apps:
        asyncio.run(measure(4 * apps, one_app=False))


if __name__ == "__main__":
    main()

"""Runs two replicas against a sandbox under steady commits and hand edits, and looks for leaks.

    python benchmarks/soak.py [--minutes 20] [--apps 6]

A third of the way in, the API server is down for 20 s. At two thirds, a replica is killed and
later replaced. Exits with 1 unless it ends in sync, with flat memory, descriptors and disk.
Reads /proc, so it needs Linux.
"""

import argparse
import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from reconciler.model.objects import Obj
from reconciler.sandbox.control_plane import Sandbox

RECONCILER = [sys.executable, "-m", "reconciler"]
CONFIG_MAPS = 8
COMMIT_EVERY, EDIT_EVERY, SAMPLE_EVERY, OUTAGE = 3, 5, 5, 20


class Sample(NamedTuple):
    megabytes: float
    descriptors: float
    threads: float
    disk_megabytes: float


# How far the peak of the last quarter may lie above that of the second, when caches have filled.
ALLOWED_GROWTH = Sample(8, 10, 8, 2)


def manifests(version: int) -> list[Obj]:
    """Each version changes one object, and replaces another. Every fifth rolls the pods."""
    container = {"name": "main", "image": f"example.test/web:{version // 5}"}
    template = {"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    values = {f"fixed-{n}": "kept" for n in range(CONFIG_MAPS)}
    values |= {"version": str(version), f"passing-{version}": "brief"}
    return [
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec},
        *(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": n}, "data": {"v": v}}
            for n, v in values.items()
        ),
    ]


class Replica:
    def __init__(self, config: Path, name: str) -> None:
        self.state, self.log = config.with_name(name), config.with_name(f"{name}.log")
        inventory = self.state / "inventory.yaml"
        self.state.mkdir()
        command = [*RECONCILER, "run", "-c", config, "--state-dir", self.state]
        with self.log.open("w") as log:
            self.process = subprocess.Popen([*command, "--inventory", inventory], stderr=log)

    def sample(self) -> Sample:
        proc = Path(f"/proc/{self.process.pid}")
        resident = int((proc / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        # du complains of files that go while it counts, and still gives a total.
        du = subprocess.run(["du", "-sk", self.state], capture_output=True, timeout=60)
        descriptors, threads = (len(list((proc / name).iterdir())) for name in ("fd", "task"))
        return Sample(resident / 2**20, descriptors, threads, int(du.stdout.split()[0]) / 2**10)


class Soak:
    def __init__(self, sandbox: Sandbox, folder: Path, apps: int) -> None:
        self.sandbox, self.folder = sandbox, folder
        self.repo, self.config = folder / "repo", folder / "config.yaml"
        self.versions = {f"app-{n}": 0 for n in range(apps)}
        self.random = random.Random(1)
        self.replicas: list[Replica] = []
        self.samples: list[Sample] = []
        self.commits = self.edits = 0
        self.repo.mkdir()
        self.git("init", "--initial-branch=main")
        for app in self.versions:
            self.commit(app)
        url = self.repo.as_uri()
        config = {
            "interval": "2s",
            "listen": "127.0.0.1:0",
            "clusters": {"sandbox": {"kubeconfig": str(sandbox.kubeconfig)}},
            "apps": {a: {"repo": url, "path": f"{a}.json", "namespace": a} for a in self.versions},
        }
        self.config.write_text(json.dumps(config))

    def git(self, *args: str) -> None:
        who = ["-c", "user.name=Soak", "-c", "user.email=soak@example.com"]
        env = {**os.environ, "GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", "-C", str(self.repo), *who, *args]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=env, timeout=60)

    def commit(self, app: str = "") -> None:
        app = app or self.random.choice(list(self.versions))
        self.versions[app] += 1
        listing = {"apiVersion": "v1", "kind": "List", "items": manifests(self.versions[app])}
        (self.repo / f"{app}.json").write_text(json.dumps(listing))
        self.git("add", "--all")
        self.git("commit", "--message", f"Change {app}")
        self.commits += 1

    def kubectl(self, *args: str) -> subprocess.CompletedProcess[str]:
        where = [f"--kubeconfig={self.sandbox.kubeconfig}", f"--cache-dir={self.folder}/kubectl"]
        command = [str(self.sandbox.bin / "kubectl"), *where, *args]
        return subprocess.run(command, capture_output=True, text=True, timeout=120)

    def edit(self) -> None:
        name = f"configmap/fixed-{self.random.randrange(CONFIG_MAPS)}"
        edits = [
            ("patch", name, "-p", '{"data": {"v": "edited"}}'),
            ("patch", name, "-p", '{"data": {"added": "by hand"}}'),
            ("delete", name),
            ("set", "image", "deployment/web", "main=example.test/other:1"),
        ]
        app = self.random.choice(list(self.versions))
        self.edits += self.kubectl(*self.random.choice(edits), "-n", app).returncode == 0

    def start_replica(self) -> None:
        self.replicas.append(Replica(self.config, f"replica-{len(self.replicas)}"))

    def sample(self) -> None:
        self.samples.append(self.replicas[0].sample())

    def play(self, seconds: float) -> None:
        script: list[tuple[float, Callable[[], object]]] = [
            (0, self.start_replica),
            (0, self.start_replica),
            (seconds / 3, self.sandbox.stop_api_server),
            (seconds / 3 + OUTAGE, self.sandbox.start_api_server),
            (seconds * 2 / 3, lambda: self.replicas[1].process.kill()),
            (seconds * 2 / 3 + min(40, seconds / 6), self.start_replica),
        ]
        steady = ((COMMIT_EVERY, self.commit), (EDIT_EVERY, self.edit), (SAMPLE_EVERY, self.sample))
        for every, act in steady:
            script += [(at, act) for at in range(every, int(seconds), every)]
        started = time.monotonic()
        for at, act in sorted(script, key=lambda line: line[0]):
            time.sleep(max(0, started + at - time.monotonic()))
            act()

    def equals_git(self) -> bool:
        """Judged by kubectl, apart from the product's own idea of it."""
        wanted = {
            (app, obj["metadata"]["name"]): essence(obj)
            for app, version in self.versions.items()
            for obj in manifests(version)
        }
        listed = self.kubectl("get", "configmaps,deployments", "--all-namespaces", "-o", "json")
        live = {
            (obj["metadata"]["namespace"], obj["metadata"]["name"]): essence(obj)
            for obj in json.loads(listed.stdout)["items"]
            if obj["metadata"]["namespace"] in self.versions
            and obj["metadata"]["name"] != "kube-root-ca.crt"
        }
        return live == wanted

    def kill_replicas(self) -> None:
        for replica in self.replicas:
            replica.process.kill()
            replica.process.wait()


def essence(obj: Obj) -> object:
    return obj.get("data") or obj["spec"]["template"]["spec"]["containers"][0]["image"]


def judge_ending(soak: Soak) -> list[str]:
    started = time.monotonic()
    while not (in_sync := soak.equals_git()) and time.monotonic() - started < 60:
        time.sleep(0.5)
    print(f"{soak.commits} commits and {soak.edits} hand edits", end="; ")
    print(f"in sync: {in_sync}, {time.monotonic() - started:.1f} s after the last")
    faults = [] if in_sync else ["the cluster differs from Git"]
    for replica in (soak.replicas[0], soak.replicas[2]):
        replica.process.send_signal(signal.SIGTERM)
        faults += ["a replica did not stop cleanly"] if replica.process.wait(10) else []
    logs = "".join(replica.log.read_text() for replica in soak.replicas)
    print(logs.count('"reason": "drift'), "repairs logged")
    return faults + (["a log shows a crash"] if "internal error" in logs else [])


def judge_growth(samples: list[Sample]) -> list[str]:
    size, faults = len(samples) // 4, []
    peaks = [map(max, zip(*samples[q * size :][:size], strict=True)) for q in range(4)]
    print("Peaks of the replica that ran throughout, in each quarter:")
    for name, allowed, *quarters in zip(Sample._fields, ALLOWED_GROWTH, *peaks, strict=True):
        print(f"  {name:15}", *(f"{peak:8.1f}" for peak in quarters))
        faults += [f"{name} grew"] if quarters[3] - quarters[1] > allowed else []
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--apps", type=int, default=6)
    parser.add_argument("--keep", type=Path, help="A new folder in which the logs stay.")
    options = parser.parse_args()
    if options.minutes < 1:
        parser.error("the outage and the takeover need at least a minute")
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        sandbox = stack.enter_context(Sandbox(folder / "sandbox"))
        soak = Soak(sandbox, folder.absolute(), options.apps)
        stack.callback(soak.kill_replicas)
        soak.play(options.minutes * 60)
        faults = judge_ending(soak) + judge_growth(soak.samples)
    print("; ".join(faults) or "passed")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())

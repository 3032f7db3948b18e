"""Times the JSON API and the page of a running daemon, in headless Chromium.

    python -m benchmarks.page [--apps 1000] [--objects 10000] [--pods 10000] [--runs 5]

Needs Linux, and `chromium` on PATH. Times are from the request, or the change of address, until
the answer has been read, or the view has been drawn.
"""

import argparse
import asyncio
import json
import statistics
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import aiohttp

from benchmarks.daemon import Running
from benchmarks.inventory import populate
from benchmarks.workload import NAMESPACE, Workload
from reconciler.model.objects import Obj
from reconciler.sandbox.control_plane import Sandbox
from tests.page.browser import CHROMIUM, chromium

_DEPENDENTS = 32
_ROUTES = ("apps", "apps/app-1", "changes", "inventory?q=app-1")
# Each address, and something that is there once it has been drawn.
_VIEWS = {
    "/graph": "main svg a",
    "/app?id=app-1": ".objects",
    "/inventory": ".hosts",
    "/apps": ".apps",
    "/apps?q=app-1": "input[value=app-1]",
}
# With no address given, it counts from the start of the page's loading.
_TIME_TO_DRAW = """async ([place, selector]) => {
  const started = place ? performance.now() : 0;
  if (place) location.hash = place;
  while (!document.querySelector(selector)) {
    if (performance.now() - started > 60_000) throw new Error(`${selector} was not drawn`);
    await new Promise((done) => setTimeout(done));
  }
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  return (performance.now() - started) / 1000;
}"""


def divide(work: Workload, apps: int) -> dict[str, dict[str, object]]:
    """The dependencies form one tree, so that the graph draws every app at once."""
    files = [str(file.relative_to(work.repo)) for file in sorted(work.manifests.iterdir())]
    return {
        f"app-{number}": {
            "repo": work.repo.as_uri(),
            "namespace": NAMESPACE,
            "path": files[number::apps],
            "depends_on": [f"app-{(number - 1) // _DEPENDENTS}"] if number else [],
        }
        for number in range(apps)
    }


def add_inventory(config: Path) -> None:
    settings = {**json.loads(config.read_text()), "inventory": {"path": "inventory.json"}}
    config.with_suffix(".new").write_text(json.dumps(settings))
    config.with_suffix(".new").replace(config)


def report(name: str, seconds: Sequence[float]) -> None:
    median, first, worst = (
        1000 * s for s in (statistics.median(seconds), seconds[0], max(seconds))
    )
    print(f"  {name:26} {median:5.0f} ms; first {first:.0f}, worst {worst:.0f}")


async def settle(daemon: Running, session: aiohttp.ClientSession, apps: int, folder: Path) -> None:
    """Asks nothing of the inventory, whose first search is to be measured."""
    listed: list[Obj] = []
    async with asyncio.timeout(1800):
        while [app["state"] for app in listed] != ["synced"] * apps:
            await asyncio.sleep(1)
            if daemon.process.poll() is not None or any(app["state"] == "failed" for app in listed):
                raise SystemExit(daemon.log.read_text()[-2000:])
            if daemon.passes() and (folder / "inventory.json").exists():
                listed = (await (await session.get("apps")).json())["apps"]
        await daemon.calm()
    objects = sum(sum(app["objects_by_health"].values()) for app in listed)
    print(f"The daemon shows {len(listed):,} apps with {objects:,} objects.")


async def time_routes(session: aiohttp.ClientSession, runs: int) -> None:
    async def fetch(route: str) -> float:
        started = time.perf_counter()
        await (await session.get(route)).read()
        return time.perf_counter() - started

    for route in _ROUTES:
        report(f"/api/{route}", [await fetch(route) for _ in range(runs)])
    hosts = (await (await session.get("inventory")).json())["total"]
    print(f"The inventory has {hosts:,} hosts. In the browser:")


def time_views(url: str, runs: int) -> None:
    def visit() -> Mapping[str, float]:
        with browser.new_page() as page:
            page.goto(url, wait_until="commit")
            views = {"": ".apps", **_VIEWS}
            return {view[0]: page.evaluate(_TIME_TO_DRAW, view) for view in views.items()}

    with chromium() as browser:
        visits = [visit() for _ in range(runs)]
    for place in visits[0]:
        report(f"#{place}" if place else "load the page", [times[place] for times in visits])


async def measure(folder: Path, sandbox: Sandbox, options: argparse.Namespace) -> None:
    await populate(sandbox, options.pods)
    daemon = Running(folder, sandbox, divide(Workload(folder, options.objects), options.apps))
    add_inventory(folder / "config.yaml")  # While it is still importing.
    url = f"http://{daemon.address}/"
    try:
        async with aiohttp.ClientSession(f"{url}api/", raise_for_status=True) as session:
            await settle(daemon, session, options.apps, folder)
            await time_routes(session, options.runs)
        await asyncio.to_thread(time_views, url, options.runs)
        print(f"The daemon takes {daemon.megabytes():.0f} MB.")
    finally:
        daemon.process.terminate()
        daemon.process.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--apps", type=int, default=1000)
    parser.add_argument("--objects", type=int, default=10_000)
    parser.add_argument("--pods", type=int, default=10_000, help="for the inventory")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    if not 2 <= options.apps <= options.objects // 4:
        parser.error("give at least 2 apps, and at least 4 objects for each")
    if not CHROMIUM:
        parser.error("chromium is not on PATH")
    with (
        tempfile.TemporaryDirectory() as name,
        Sandbox(Path(name, "sandbox"), controllers=False) as sandbox,
    ):
        asyncio.run(measure(Path(name), sandbox, options))


if __name__ == "__main__":
    main()

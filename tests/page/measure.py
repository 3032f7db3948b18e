"""What the page and its API cost at 1,000 apps: `python -m tests.page.measure`.

The routes and the browser are real. The daemon's memory is filled in, with no cluster behind it.
Times are CPU time, which other work on the machine disturbs least.
"""

import asyncio
import statistics
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from reconciler.daemon.crew import Crew
from reconciler.daemon.page.routes import add_routes
from reconciler.daemon.watches import Sighting, Watches
from reconciler.daemon.worker import Worker
from reconciler.model.health import Health, Verdict
from reconciler.model.objects import Key
from reconciler.model.results import Result
from reconciler.record.state import Entry, Member, Record
from reconciler.settings.schema import App, Cluster, Config
from tests.page.browser import chromium

APPS, OBJECTS, HOSTS, RUNS = 1000, 10, 10_000, 5
_ROUTES = ("apps", "apps/app-1", "changes", "inventory?q=app-77")
_VIEWS = {
    "/graph": "svg a",
    "/app?id=app-1": ".objects",
    "/inventory": ".hosts",
    "/apps": ".apps",
    "/apps?q=app-77": "input[value=app-77]",
}
_SWITCH = """async ([place, selector]) => {
  location.hash = place;
  while (!document.querySelector(selector)) await new Promise((done) => setTimeout(done, 50));
  await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
}"""


async def filled_daemon(folder):
    """The dependencies form one tree, so that the graph draws every app at once."""
    apps = {
        f"app-{n}": App(f"app-{n}", "file:///repo", depends_on=(f"app-{(n - 1) // 32}",)[:n])
        for n in range(APPS)
    }
    config = Config(apps=apps, clusters={"lab": Cluster("lab", host="https://127.0.0.1:1")})
    crew, seen = Crew(config, folder, [], dry_run=False), {}
    watches = Watches(None, None, None)
    watches._mirrors[("apps", "Deployment"), ""] = SimpleNamespace(items=seen, fresh=True)
    history = tuple(Entry(time.time() - 3600, "c0ffee" * 6, "ok", "", "Release") for _ in range(50))
    for slot in crew.fleet.slots:
        keys = [Key("apps", "Deployment", slot.app, f"web-{n}") for n in range(OBJECTS)]
        seen |= dict.fromkeys(keys, Sighting(None, Verdict(Health.HEALTHY, "1 replica available")))
        instance = await crew.fleet.instance(slot)
        instance.members = dict.fromkeys(keys, Member("apps/v1"))
        instance.store.record = Record(slot.app, revision="c0ffee" * 6, history=history)
        worker = crew.workers[slot] = Worker(slot, None, None)
        worker.shift = SimpleNamespace(fleet=crew.fleet, watches=watches)
        worker.result = Result(slot.app)
    document = inventory()
    crew.stock = SimpleNamespace(keeper=SimpleNamespace(document=lambda: document))
    return SimpleNamespace(crew=crew, config=config, config_problems=(), observers=[])


def inventory():
    hosts = {
        f"web-{n}_main.app-{n % APPS}.lab": {f"variable_{v}": f"value-{n}-{v}" for v in range(25)}
        for n in range(HOSTS)
    }
    return {"all": {"hosts": hosts, "children": {"lab": {"hosts": dict.fromkeys(hosts)}}}}


def report(name, seconds):
    print(f"{name:28} {1000 * statistics.median(seconds):5.0f} ms, first {1000 * seconds[0]:.0f}")


def time_views(url):
    with chromium() as browser:
        page = browser.new_page()
        session = page.context.new_cdp_session(page)
        page.goto(url)
        page.wait_for_selector(".apps")
        session.send("Performance.enable")

        def spent():
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

        def switch(view):
            before = spent()
            page.evaluate(_SWITCH, view)
            return spent() - before

        rounds = [[switch(view) for view in _VIEWS.items()] for _ in range(RUNS)]
        for place, seconds in zip(_VIEWS, zip(*rounds, strict=True), strict=True):
            report(f"#{place}", seconds)


async def time_route(client, route):
    started = time.process_time()
    async with client.get(f"/api/{route}", raise_for_status=True) as answer:
        await answer.read()
    return time.process_time() - started


async def main(folder):
    app, daemon = web.Application(), await filled_daemon(folder)
    add_routes(app, daemon)
    async with TestClient(TestServer(app)) as client:
        for route in _ROUTES:
            report(f"/api/{route}", [await time_route(client, route) for _ in range(RUNS)])
        await asyncio.to_thread(time_views, str(client.make_url("/")))
    await daemon.crew.fleet.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))

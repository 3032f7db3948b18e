"""Times the page and its API on a real daemon: `python -m tests.page.measure [APPS]`."""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from reconciler.sandbox.control_plane import Sandbox
from tests.page.browser import chromium
from tests.page.scene import api, serving
from tests.support.cli import documents
from tests.support.objects import config_map, service
from tests.support.repo import Repo

RUNS = 7
# From a change of address until the view has been painted.
_SWITCH = """async ([place, selector]) => {
  const started = performance.now();
  location.hash = place;
  do await new Promise(requestAnimationFrame); while (!document.querySelector(selector));
  await new Promise((done) => setTimeout(done));
  return (performance.now() - started) / 1000;
}"""
_VIEWS = {
    "/graph": "svg a",
    "/app?id=app-1": ".objects",
    "/inventory": ".hosts",
    "/apps": ".apps",
    "/apps?q=app-77": "input[value=app-77]",
}


def config_of(count, folder, sandbox):
    """Ten objects an app. The dependencies form one tree, the worst case for the graph."""
    repo, files, apps = Repo(folder / "repo"), {}, {}
    for n in range(count):
        name = f"app-{n}"
        maps = (config_map(f"{name}-{index}") for index in range(9))
        files[f"{name}/app.yaml"] = documents(service(name), *maps)
        apps[name] = {"repo": repo.url, "path": name, "namespace": "default"}
        apps[name]["depends_on"] = [f"app-{(n - 1) // 32}"] if n else []
    repo.commit(files)
    clusters = {"lab": {"kubeconfig": str(sandbox.kubeconfig)}}
    return {"apps": apps, "clusters": clusters, "inventory": {"path": "hosts.json"}}


def timed(work, *arguments):
    started = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - started


def report(name, seconds):
    print(f"{name:32} {1000 * statistics.median(seconds):6.0f} ms", flush=True)


def measure(daemon):
    for path in ("apps", "apps/app-1", "changes", "inventory?q=app-77"):
        report(f"/api/{path}", [timed(daemon.http, f"/api/{path}") for _ in range(RUNS)])
    with chromium() as browser:
        page = browser.new_page()

        def load():
            page.goto("about:blank")
            page.goto(daemon.url)
            page.wait_for_selector(".apps")

        report("first load", [timed(load) for _ in range(RUNS)])
        rounds = [[page.evaluate(_SWITCH, view) for view in _VIEWS.items()] for _ in range(RUNS)]
        for place, seconds in zip(_VIEWS, zip(*rounds, strict=True), strict=True):
            report(f"#{place}", seconds)


def main(count=1000):
    with tempfile.TemporaryDirectory() as name, Sandbox(Path(name, "sandbox")) as sandbox:
        folder = Path(name)
        with serving(folder, config_of(int(count), folder, sandbox)) as daemon:
            while any(app["state"] != "synced" for app in api(daemon, "apps")["apps"]):
                time.sleep(3)
            measure(daemon)


if __name__ == "__main__":
    main(*sys.argv[1:])

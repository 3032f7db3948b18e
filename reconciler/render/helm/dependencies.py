"""Completes a chart of the checkout as `helm dependency build` would, in memory."""

from pathlib import Path

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Obj, Origin
from reconciler.render import checkout
from reconciler.render.helm.charts import MAX_DEPTH, Chart
from reconciler.render.helm.remote import EXACT_VERSION, Remote, fetch
from reconciler.render.interface import Request


def declared(chart: Chart, prefix: str, *files: str) -> list[Obj]:
    """The `dependencies` of a chart, or of other files of its folder that have that key."""
    found = []
    for file in files or ("Chart.yaml", "requirements.yaml"):
        entries = chart.document(prefix + file).get("dependencies") or []
        if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
            origin = Origin(chart.place_of(prefix + file))
            raise ReconcilerError("dependencies must be a list of mappings", origin)
        found += entries
    return found


def add_missing(chart: Chart, request: Request, prefix: str = "") -> None:
    """What is under `charts/` wins, as it does for helm. An archive must be complete."""
    origin = Origin(chart.place_of(prefix + "Chart.yaml"))
    if prefix.count("/") > 2 * MAX_DEPTH:
        raise ReconcilerError("the chart depends on itself", origin)
    vendored = chart.subcharts(prefix)
    names = {str(chart.document(each + "Chart.yaml").get("name")) for each in vendored}
    for each in vendored:
        if (request.root / chart.place_of(each)).is_dir():
            add_missing(chart, request, each)
    wanted = {
        (str(entry.get("name")), str(entry.get("repository") or ""), _version(chart, prefix, entry))
        for entry in declared(chart, prefix)
    }
    for number, (name, repository, version) in enumerate(sorted(wanted)):
        place = f"{prefix}charts/dependency-{number}/"
        if name in names:
            continue
        if repository.startswith("file://"):
            chart.add_folder(request.root, _local(request.root, origin, repository), place)
            add_missing(chart, request, place)
        else:
            remote = Remote.of(name, repository, version, origin)
            chart.add_archive(fetch(remote, request, origin), str(remote), place)
            chart.pinned &= remote.pinned


def _local(root: Path, origin: Origin, repository: str) -> Path:
    try:
        folder = checkout.resolve(
            root, (root / origin.file).parent, repository.removeprefix("file://")
        )
    except ReconcilerError as error:
        problem = error.problems[0]
        message = f"the dependency {repository} is outside the repo"
        raise ReconcilerError(message, origin, remedy=problem.remedy) from None
    if not (folder / "Chart.yaml").is_file():
        raise ReconcilerError(f"the dependency {repository} has no Chart.yaml", origin)
    return folder


def _version(chart: Chart, prefix: str, entry: Obj) -> str:
    """The lock file decides within a range. One that is out of date matches no version."""
    version = str(entry.get("version") or "")
    locked = [
        str(lock.get("version"))
        for lock in declared(chart, prefix, "Chart.lock", "requirements.lock")
        if all(lock.get(key) == entry.get(key) for key in ("name", "repository"))
    ]
    if len(set(locked)) != 1 or EXACT_VERSION.fullmatch(version):
        return version
    return " || ".join(f"{each.strip() or '*'}, ={locked[0]}" for each in version.split("||"))

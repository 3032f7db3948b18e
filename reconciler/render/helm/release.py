"""From a chart and the app's settings to the objects of its release."""

import re
from dataclasses import replace
from pathlib import Path

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin
from reconciler.render import cache, checkout, programs
from reconciler.render.helm.charts import Chart
from reconciler.render.helm.dependencies import add_missing
from reconciler.render.helm.remote import Remote, fetch
from reconciler.render.helm.runs import Runs
from reconciler.render.helm.schemas import drop_open_schemas
from reconciler.render.helm.template import Target
from reconciler.render.helm.values import load_values
from reconciler.render.interface import Rendered, Request
from reconciler.settings.schema import Helm

# An app that the user did not name ends in a digest, which would end up in every object's name.
_DERIVED_NAME = re.compile(r".*-[0-9a-f]{8}")
_RELEASE_NAME = re.compile(r"[a-z0-9](?:[-.a-z0-9]{0,51}[a-z0-9])?")
_ASKS_CLUSTER = re.compile(rb"lookup|APIVersions")
_VERSION = re.compile(r"v?\d+\.\d+.*")


def render_folder(folder: Path, request: Request) -> Rendered:
    root = request.root
    chart = Chart(Origin(checkout.name_of(root, folder / "Chart.yaml")))
    chart.add_folder(root, folder)
    paths = {checkout.resolve(root, root, entry) for entry in request.app.path}
    is_whole_app = paths <= {folder, folder / "Chart.yaml"}
    if chart.document("Chart.yaml").get("type") == "library" and not is_whole_app:
        return Rendered(skipped=(chart.origin.file,))
    add_missing(chart, request)
    return render_chart(chart, request, is_whole_app)


def render_remote(request: Request) -> Rendered:
    return render_chart(load_remote(request), request, is_whole_app=True)


def load_remote(request: Request) -> Chart:
    settings = request.app.helm or Helm()
    remote = Remote.of(settings.chart or "", settings.repo, settings.version, Origin("helm.chart"))
    chart = Chart(Origin(str(remote)), pinned=remote.pinned)
    chart.add_archive(fetch(remote, request, Origin("helm.chart")), str(remote))
    return chart


def render_chart(chart: Chart, request: Request, is_whole_app: bool) -> Rendered:
    warnings = tuple(drop_open_schemas(chart))
    values = load_values(request)
    target = _target(request, _release_name(chart, request, is_whole_app))
    if not any(map(_ASKS_CLUSTER.search, (*chart.files.values(), repr(values.real).encode()))):
        # With a server, helm spends milliseconds on each object.
        target = replace(target, api_versions=None)
    digest = cache.digest_of(
        "helm-1",
        programs.identity("helm", chart.origin),
        # Two apps or clusters must not be given the same random password.
        repr((request.app.name, request.cluster.name, target, chart.places)),
        repr((values.real, values.decrypted)),
        *(part for item in chart.files.items() for part in item),
    )
    if (rendered := cache.recall(request.cache_dir, digest)) is None:
        runs = Runs(chart, target, values, request.view)
        rendered = runs.render()
        if not runs.lookups.answers:
            cache.remember(None if values.decrypted else request.cache_dir, digest, rendered)
    return replace(rendered, warnings=warnings, repeatable=rendered.repeatable and chart.pinned)


def _release_name(chart: Chart, request: Request, is_whole_app: bool) -> str:
    app = request.app
    own = app.name if is_whole_app and not _DERIVED_NAME.fullmatch(app.name) else ""
    name = (app.helm and app.helm.release) or own or chart.document("Chart.yaml").get("name")
    if not name:
        raise ReconcilerError("the chart has no name", chart.origin, remedy="Add one.")
    if not _RELEASE_NAME.fullmatch(str(name)):
        remedy = "Set helm.release to at most 53 lower-case letters, digits and dashes."
        raise ReconcilerError(f"{name!r} cannot name a release", chart.origin, remedy=remedy)
    return str(name)


def _target(request: Request, release: str) -> Target:
    namespace = request.app.namespace or "default"
    if view := request.view:
        return Target(release, namespace, view.version(), tuple(sorted(view.api_versions())))
    version = request.app.validate.version
    return Target(release, namespace, version if _VERSION.fullmatch(version or "") else None)

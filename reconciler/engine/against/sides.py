"""Renders an app at two revisions, so that nothing differs between them but their files."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NoReturn

from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.objects import Obj
from reconciler.render.interface import Rendered, Request
from reconciler.render.pipeline import render
from reconciler.settings.schema import App, Cluster
from reconciler.source.identity import is_url
from reconciler.source.relative import commit_named
from reconciler.source.sources import Sources

_REDRAWN = "the app has both a chart and generated values, which may show as changes"


@dataclass(frozen=True)
class Sides:
    revision: str
    before: Rendered
    after: Rendered


class _ChartError(Exception):
    """A chart has asked for a cluster's version, APIs or objects."""


@dataclass(frozen=True)
class _Remembering:
    """A cluster that holds nothing but the values which the earlier revision generated."""

    values: Mapping[str, str]

    def generated(self) -> Mapping[str, str]:
        return self.values

    def get(self, api_version: str, kind: str, namespace: str, name: str) -> Obj | None:
        return None

    def version(self) -> NoReturn:
        raise _ChartError

    api_versions = cluster_kinds = kubeconfig = version


def render_sides(app: App, cluster: Cluster, ref: str, sources: Sources, cache: Path) -> Sides:
    old = replace(app, ref=ref)
    if app.repo and not is_url(app.repo):
        old = replace(app, ref=commit_named(Path(app.repo), ref, app.git.timeout))
    with sources.checkout(old, sources.fetch(old)) as root:
        before = _render_before(
            Request(root, _as_far_as_it_exists(old, root), cluster, None, cache)
        )
    revision = sources.fetch(app)
    with sources.checkout(app, revision) as root:
        after = _render_after(Request(root, app, cluster, None, cache), before)
    return Sides(revision.id, before, after)


def _as_far_as_it_exists(app: App, root: Path) -> App:
    """A pull request may bring the app's folder, or a file that its settings name."""

    def existing(paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(path for path in paths if os.path.lexists(root / path.lstrip("/")))

    helm = app.helm and replace(app.helm, values_files=existing(app.helm.values_files))
    return replace(app, path=existing(app.path), vars_files=existing(app.vars_files), helm=helm)


def _render_before(request: Request) -> Rendered:
    try:
        return render(request) if request.app.path else Rendered()
    except ReconcilerError as error:
        lead = "in the revision to compare against"
        problems = (replace(p, message=f"{lead}: {p.message}") for p in error.problems)
        raise ReconcilerError.of(*problems) from None


def _render_after(request: Request, before: Rendered) -> Rendered:
    if not before.generated:
        return render(request)
    try:
        return render(replace(request, view=_Remembering(before.generated)))
    except _ChartError:
        after = render(request)
        return replace(after, warnings=(*after.warnings, Problem(_REDRAWN)))

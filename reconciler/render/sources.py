"""Hands each file and folder of an app to its renderer."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from reconciler.formats import limits
from reconciler.formats.yaml_reader import gc_paused
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Origin
from reconciler.render import checkout
from reconciler.render.files import render_text
from reconciler.render.helm import renderer as helm
from reconciler.render.interface import Rendered, Renderer, Request, combine
from reconciler.render.kustomize import renderer as kustomize
from reconciler.render.parse_cache import ParseCache
from reconciler.render.problems import Problems
from reconciler.render.walk import walk

# The first that claims a folder takes it whole.
FOLDER_RENDERERS: tuple[Renderer, ...] = (kustomize.RENDERER, helm.RENDERER)
# A `path` that names one of these means its folder.
_FOLDER_MARKERS = ("kustomization.yaml", "kustomization.yml", "kustomization", "chart.yaml")


def render_sources(request: Request, problems: Problems) -> Rendered:
    """Whatever could be rendered; the rest is noted in `problems`."""
    app = request.app
    remote = bool(app.helm and app.helm.chart)
    parts: list[Rendered] = []
    if remote:
        with problems:
            parts.append(helm.render_remote(request))
    if app.repo or not remote:
        found = walk(request.root, app, lambda folder: bool(_renderer_of(folder)), problems)
        settings = _settings_files(request)
        parts += _render_paths([path for path in found if path not in settings], request, problems)
    return combine(parts)


def _render_paths(paths: list[Path], request: Request, problems: Problems) -> list[Rendered]:
    """Files, then folders, then templates."""
    files: list[Path] = []
    templates: list[Path] = []
    folders: dict[Path, Renderer] = {}
    for path in paths:
        folder = path.parent if path.name.lower() in _FOLDER_MARKERS else path
        if renderer := _renderer_of(folder):
            folders[folder] = renderer
        else:
            (templates if path.name.lower().endswith(".j2") else files).append(path)
    with gc_paused():
        parts = _render_files(files, request, problems)
    for folder, renderer in folders.items():
        with problems:
            parts.append(renderer.render(folder, request))
    if templates:
        from reconciler.render.jinja.templates import render_templates

        with problems:
            parts.append(render_templates(templates, request))
    return parts


def _render_files(paths: list[Path], request: Request, problems: Problems) -> list[Rendered]:
    cache = ParseCache(request)
    parts: list[Rendered] = []
    count = 0
    for path in paths:
        with problems:
            data, name = (
                checkout.read_walked(request.root, path),
                checkout.name_of(request.root, path),
            )
            parts.append(render_text(data, name, request.app, cache))
            count += len(parts[-1].manifests)
        if count > limits.MAX_OBJECTS:
            origin = Origin(checkout.name_of(request.root, path))
            raise ReconcilerError(limits.TOO_MANY, origin, remedy="Split the app.")
    cache.save()
    return [replace(combine(parts), plain=True)]


def _renderer_of(path: Path) -> Renderer | None:
    if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises for a name that is too long
        return None
    return next((renderer for renderer in FOLDER_RENDERERS if renderer.claims(path)), None)


def _settings_files(request: Request) -> set[Path]:
    """Variables and values are no manifests, even with a key named `kind`."""
    app, found = request.app, set()
    for entry in (*app.vars_files, *(app.helm.values_files if app.helm else ())):
        with suppress(ReconcilerError):  # Whoever reads the file reports it.
            found.add(checkout.resolve(request.root, request.root, entry))
    return found

"""Claims a folder with a kustomization. The rest is imported only when there is one."""

import os
from pathlib import Path

from reconciler.render.interface import Rendered, Renderer, Request

_NAMES = ("kustomization.yaml", "kustomization.yml", "Kustomization")


def kustomizations_in(folder: Path) -> list[str]:
    try:
        names = os.listdir(folder)  # noqa: PTH208 - this runs for every folder of a repo
    except OSError:
        return []
    return [
        name
        for name in sorted(names)
        if (name in _NAMES or name.lower() in _NAMES) and not (folder / name).is_dir()
    ]


def _render(folder: Path, request: Request) -> Rendered:
    from reconciler.render.kustomize.build import render

    return render(folder, request)


RENDERER = Renderer(claims=lambda folder: bool(kustomizations_in(folder)), render=_render)

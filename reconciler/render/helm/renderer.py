"""Claims a folder with a Chart.yaml. The rest is imported only when there is a chart."""

from pathlib import Path

from reconciler.render.interface import Rendered, Renderer, Request


def render_remote(request: Request) -> Rendered:
    """The chart that `helm.chart` names."""
    from reconciler.render.helm import release

    return release.render_remote(request)


def _render(folder: Path, request: Request) -> Rendered:
    from reconciler.render.helm import release

    return release.render_folder(folder, request)


RENDERER = Renderer(claims=lambda folder: (folder / "Chart.yaml").is_file(), render=_render)

"""The one way to render an app. Only one that expands loads the code for that."""

from reconciler.render import pipeline
from reconciler.render.interface import Rendered, Request
from reconciler.source.sources import Sources


def render(request: Request, sources: Sources) -> Rendered:
    if not request.app.expand:
        return pipeline.render(request)
    from reconciler.expand import rendering

    return rendering.render(request, sources)

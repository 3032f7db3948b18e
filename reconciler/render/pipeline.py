"""From an app's files to its objects. Any problem stops the whole render."""

from dataclasses import replace

from reconciler.formats import limits
from reconciler.formats.yaml_reader import gc_paused
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key
from reconciler.model.options import options_of
from reconciler.render.duplicates import without_duplicates
from reconciler.render.files import render_file
from reconciler.render.interface import Rendered, Request, combine
from reconciler.render.problems import Problems
from reconciler.render.walk import walk


def render(request: Request) -> Rendered:
    """Raises ReconcilerError with the problems of every file."""
    request = replace(request, root=request.root.resolve())
    problems = Problems()
    parts = []
    with gc_paused():
        for path in walk(request.root, request.app, lambda _: False, problems):
            with problems:
                parts.append(render_file(path, request))
    rendered = combine(parts)
    if len(rendered.manifests) > limits.MAX_OBJECTS:
        raise ReconcilerError(limits.TOO_MANY)
    defaults = request.app.defaults()
    pairs = []
    for manifest in rendered.manifests:
        with problems:
            options_of(manifest, defaults)
        key = Key.of(manifest.body)
        pairs.append(
            (key._replace(namespace=key.namespace or request.app.namespace or ""), manifest)
        )
    problems.check()
    return replace(rendered, manifests=tuple(manifest for _, manifest in without_duplicates(pairs)))

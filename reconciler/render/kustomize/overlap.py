"""Refuses an app whose `path` covers both an overlay and what the overlay is made from.

That would deploy the bare base and every environment at once, which nobody means.
"""

from reconciler.model.errors import ReconcilerError
from reconciler.render import checkout
from reconciler.render.kustomize.inputs import Inputs
from reconciler.render.kustomize.references import Use
from reconciler.render.kustomize.renderer import RENDERER
from reconciler.render.problems import Problems
from reconciler.render.walk import walk


def check_overlap(inputs: Inputs, folder: str) -> None:
    root, app = inputs.request.root, inputs.request.app
    bases = [
        name for name, body in inputs.kustomizations.items() if body.get("kind") != "Component"
    ]
    files = [name for name, use in inputs.uses.items() if use in _OBJECTS]
    starts = [checkout.resolve(root, root, entry) for entry in app.path]
    suspects = {
        path
        for path in (root / name for name in (*bases, *files))
        if not path.is_relative_to(root / folder) and any(map(path.is_relative_to, starts))
    }
    if not suspects:
        return
    for path in walk(root, app, RENDERER.claims, Problems()):
        if path in suspects:
            used = checkout.name_of(root, path)
            raise ReconcilerError(
                f"the app's path covers both this kustomization and {used}, which it builds on",
                inputs.origins[folder],
                remedy=f"Point the app at one overlay, such as {folder}, or exclude {used}.",
            )


_OBJECTS = (Use.RESOURCE, Use.PATCH, Use.PATCH_OR_TEXT, Use.PLUGIN)

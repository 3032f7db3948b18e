"""Renders an app that expands: a configured one as usual, and a child by its recipe."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from reconciler.expand import kinds
from reconciler.expand.argocd import marks as argocd_marks
from reconciler.expand.flux import marks as flux_marks
from reconciler.expand.itself import handed_over
from reconciler.expand.limited_view import LimitedView
from reconciler.expand.recipe import Sealed
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.options import INSTRUCTION_API
from reconciler.render import pipeline
from reconciler.render.interface import Rendered, Request
from reconciler.render.problems import Problems
from reconciler.render.secret_fields import scrubbed
from reconciler.settings.schema import App
from reconciler.source.sources import Sources


def render(request: Request, sources: Sources) -> Rendered:
    app = request.app
    if app.lineage is None:
        rendered = _configured(request)
    elif app.lineage.recipe is None:
        fate = "" if app.prune else ", and its objects are to stay"
        rendered = Rendered(warnings=(Problem(f"the app's definition has left Git{fate}"),))
    else:
        request = replace(request, root=request.root.resolve())
        rendered = _child(request, app.lineage.recipe, sources)
    if "argocd" in app.expand:
        marked = (*rendered.manifests, *rendered.definitions)
        warnings = (warning for each in marked for warning in argocd_marks.warnings_of(each))
        rendered = replace(rendered, warnings=(*rendered.warnings, *warnings))
    return replace(rendered, plain=False)  # Files outside its path may have gone into it.


def _configured(request: Request) -> Rendered:
    app = request.app
    rendered = kinds.split(pipeline.render(request), app.expand)
    if not rendered.manifests and not rendered.definitions:
        empty = Problem("the app has no objects", remedy="Check its path.")
        return replace(rendered, warnings=(*rendered.warnings, empty))
    if "flux" in app.expand:
        rendered = flux_marks.translated(rendered)
    if "argocd" in app.expand:
        rendered = argocd_marks.translated(rendered, app.name)
    return handed_over(rendered, app)


def _refuse_instructions(rendered: Rendered) -> None:
    """One stands for other objects, which no limit would have seen."""
    for manifest in rendered.manifests:
        if manifest.body.get("apiVersion") == INSTRUCTION_API:
            message = f"a child app cannot hold a {manifest.body['kind']}"
            raise ReconcilerError(message, manifest.origin, remedy="Move it to a configured app.")


def _child(request: Request, sealed: Sealed, sources: Sources) -> Rendered:
    app, secrets = request.app, sealed.secrets
    if secrets:  # They may be in a patch or a parameter, which no renderer knows to be secret.
        request = replace(request, cache_dir=None)
    if sealed.limits and request.view:
        request = replace(request, view=LimitedView(request.view, sealed.limits))
    with ExitStack() as checkouts:
        others: dict[object, Path] = {}

        def files_of(place: App) -> Path:
            key = place.repo, place.ref
            if key == (app.repo, app.ref):
                return request.root
            if key not in others:
                checkout = sources.checkout(place, sources.fetch(replace(place, name=app.name)))
                others[key] = checkouts.enter_context(checkout).resolve()
            return others[key]

        try:
            made = sealed.recipe.make(request, files_of)
            secrets |= made.secrets
            # The app's revision says nothing about a second repo.
            made = replace(made, secrets=secrets, repeatable=made.repeatable and not others)
            made = pipeline.finished(made, app, Problems())
            _refuse_instructions(made)
            for limit in sealed.limits:
                limit.check(made, request)
            return kinds.split(made, app.expand)
        except ReconcilerError as error:
            raise scrubbed(_named(error, app), secrets) from None


def _named(error: ReconcilerError, app: App) -> ReconcilerError:
    """A problem that points at no file or object is the definition's."""
    assert app.lineage
    title = app.lineage.title
    return ReconcilerError.of(
        *(
            p if p.origin or p.key else replace(p, message=f"{title}: {p.message}")
            for p in error.problems
        )
    )

"""Renders and checks the chosen apps without a cluster."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from reconciler.cli.configure import Setup
from reconciler.cli.output import complain
from reconciler.engine.naming import named
from reconciler.engine.rendering import render
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.render.interface import Rendered, Request
from reconciler.report.secrets import Concealer
from reconciler.settings.placement import Slot, chosen_slots
from reconciler.settings.schema import App
from reconciler.source.sources import Sources


def offline_renders(
    setup: Setup, slots: list[Slot] | None = None
) -> Iterator[tuple[App, Path, Rendered]]:
    """Each app's render, with its checkout, which stays in place until the next is asked for."""
    sources = Sources(setup.state_dir / "git")
    for slot in chosen_slots(setup.config) if slots is None else slots:
        app = named(setup.config.apps[slot.app])
        cluster = setup.config.clusters[slot.cluster]
        with sources.checkout(app, sources.fetch(app)) as root:
            request = Request(root, app, cluster, None, setup.state_dir / "renders")
            rendered = _warned(render(request, sources))
            yield app, root, rendered
        if app.expand:
            yield from _children(request, rendered, sources)


def _warned(rendered: Rendered) -> Rendered:
    complain("warning", map(Concealer(rendered.secrets).problem, rendered.warnings))
    return rendered


def _children(
    request: Request, rendered: Rendered, sources: Sources
) -> Iterator[tuple[App, Path, Rendered]]:
    from reconciler.engine.family.offline import children_of

    children = children_of(request, rendered, sources)
    for child in children:
        if child.rendered:
            with sources.checkout(child.app, sources.fetch(child.app)) as root:
                yield child.app, root, _warned(child.rendered)
    if problems := [problem for child in children for problem in child.problems]:
        raise ReconcilerError.of(*dict.fromkeys(problems))


def findings_of(setup: Setup, version: str | None) -> tuple[list[Problem], list[Problem], int]:
    """Errors, warnings and the number of objects. One app's failure does not hide another's."""
    from reconciler.plan.targets import state_problems
    from reconciler.validate.check import validate
    from reconciler.validate.lines import lines_under

    errors: list[Problem] = []
    warnings: list[Problem] = []
    checked = 0
    for slot in chosen_slots(setup.config):
        try:
            for app, root, rendered in offline_renders(setup, [slot]):
                settings = replace(app.validate, version=version or app.validate.version)
                found = validate(rendered.manifests, settings, lines_under(root), app.defaults())
                errors += _without_secrets(found.errors, rendered)
                warnings += _without_secrets(found.warnings, rendered)
                checked += found.checked
                errors += state_problems(rendered.manifests, app.defaults())
        except ReconcilerError as error:
            errors += error.problems
    return list(dict.fromkeys(errors)), list(dict.fromkeys(warnings)), checked


def _without_secrets(problems: tuple[Problem, ...], rendered: Rendered) -> tuple[Problem, ...]:
    """A finding quotes no value, but it names keys, and a template can make one of a secret."""
    from reconciler.render.secret_fields import scrubbed

    return problems and scrubbed(ReconcilerError.of(*problems), rendered.secrets).problems

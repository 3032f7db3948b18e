"""Renders an app at two revisions, so that nothing differs between them but their files."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from reconciler.engine.rendering import render
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.render.interface import Rendered, Request
from reconciler.settings.repo_url import is_url
from reconciler.settings.schema import App, Cluster
from reconciler.source.relative import commit_named
from reconciler.source.sources import Sources

if TYPE_CHECKING:
    from reconciler.expand.growth import Child


@dataclass(frozen=True)
class Sides:
    app: App
    revision: str = ""
    before: Rendered = field(default_factory=Rendered)
    after: Rendered = field(default_factory=Rendered)
    # Why one of them is missing.
    problems: tuple[Problem, ...] = ()
    # A child that has gone, and whose objects stay.
    kept: bool = False


def render_sides(
    app: App, cluster: Cluster, ref: str, sources: Sources, cache: Path
) -> list[Sides]:
    """The app's, and under `expand`, those of each child that it has at either revision."""
    old = replace(app, ref=ref)
    if app.repo and not is_url(app.repo):
        old = replace(app, ref=commit_named(Path(app.repo), ref, app.git.timeout))
    earlier = sources.fetch(old)
    with sources.checkout(old, earlier) as root:
        # As after a rollback, the children that use the app's checkout follow its pin.
        pinned = replace(_as_far_as_it_exists(app, root), pin=earlier.id)
        then = Request(root, pinned, cluster, None, cache)
        before = _render_before(then, sources)
    revision = sources.fetch(app)
    with sources.checkout(app, revision) as root:
        now = Request(root, app, cluster, None, cache, before.generated)
        own = Sides(app, revision.id, before, render(now, sources))
    return [own, *(_children(own, then, now, sources) if app.expand else ())]


def _children(parent: Sides, then: Request, now: Request, sources: Sources) -> Iterator[Sides]:
    from reconciler.engine.family.offline import children_of

    before = {child.app.name: child for child in children_of(then, parent.before, sources)}
    after = {child.app.name: child for child in children_of(now, parent.after, sources)}
    # Below a child that does not render, nobody can tell which others have gone.
    complete = all(child.rendered for child in after.values())
    staying = {parent.app.name: parent.app, **{name: each.app for name, each in after.items()}}
    for name, child in (before | after if complete else after).items():
        old, new = before.get(name), after.get(name)
        kept = not new and _leaves_its_objects(child, before, staying)
        problems = (*(new.problems if new else ()), *_earlier(old.problems if old else ()))
        renders = ((side and side.rendered) or Rendered() for side in (old, new))
        yield Sides(child.app, parent.revision, next(renders), next(renders), problems, kept)


def _leaves_its_objects(
    gone: "Child", before: Mapping[str, "Child"], staying: Mapping[str, App]
) -> bool:
    """As in a sync, they are deleted only if each app on the way down passes that on."""
    assert gone.app.lineage
    above = gone.app.lineage.ancestors[-1]
    if above in staying:
        return gone.keep or not staying[above].prune
    return gone.keep or _leaves_its_objects(before[above], before, staying)


def _as_far_as_it_exists(app: App, root: Path) -> App:
    """A pull request may bring the app's folder, or a file that its settings name."""

    def existing(paths: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(path for path in paths if os.path.lexists(root / path.lstrip("/")))

    helm = app.helm and replace(app.helm, values_files=existing(app.helm.values_files))
    return replace(app, path=existing(app.path), vars_files=existing(app.vars_files), helm=helm)


def _earlier(problems: tuple[Problem, ...]) -> Iterator[Problem]:
    lead = "in the revision to compare against"
    return (replace(problem, message=f"{lead}: {problem.message}") for problem in problems)


def _render_before(request: Request, sources: Sources) -> Rendered:
    try:
        return render(request, sources) if request.app.path else Rendered()
    except ReconcilerError as error:
        raise ReconcilerError.of(*_earlier(error.problems)) from None

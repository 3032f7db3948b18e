"""What must be known of a child when its definition is broken or gone, and cannot tell any more."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from reconciler.expand.growth import Child
from reconciler.expand.inheritance import ancestors_of
from reconciler.expand.marking import is_within
from reconciler.model.digests import digest
from reconciler.model.fields import leaves
from reconciler.render.interface import Rendered
from reconciler.settings.schema import App, Lineage


@dataclass(frozen=True)
class Terms:
    # Whether its objects stay when its definition goes.
    keep: bool = False
    service_account: str | None = None
    # While it fails: the configured app's commit from before that.
    good_commit: str = ""
    # Where installs and upgrades differ, and until the first upgrade: a digest of the install.
    install: str = ""


def terms_of(child: Child, before: Terms | None, last_commit: str) -> Terms:
    """A definition that fails is never bolder than the one before it."""
    now = Terms(child.keep, child.app.service_account)
    if child.rendered:
        return now
    before = before or now
    good_commit = before.good_commit or last_commit
    return replace(before, keep=before.keep or now.keep, good_commit=good_commit)


def install_digest(rendered: Rendered) -> str:
    """Without what a chart draws anew on each render, or looks up once it has been installed."""
    return digest(
        [
            (path, value)
            for manifest in rendered.manifests
            if manifest.body["kind"] != "Secret"
            for path, value in leaves(manifest.body)
            if not is_within(path, (*manifest.secret_paths, *manifest.volatile_paths))
        ]
    )


def line_of(name: str, parents: Mapping[str, str]) -> Iterator[str]:
    """The app and those above it, nearest first."""
    yield name
    for _ in parents:  # Bounded, whatever a record holds.
        if name not in parents:
            return
        name = parents[name]
        yield name


def emptied(name: str, root: App, above: App, terms: Terms) -> App:
    """A child whose definition has gone. It renders nothing, which holds or releases its objects.

    `above` is the nearest of its ancestors that is still defined.
    """
    suspended = bool(above.lineage and above.lineage.suspended)
    return App(
        name,
        namespace=root.namespace,
        record_namespace=root.record_namespace,
        service_account=root.service_account or terms.service_account,
        expand=root.expand,
        windows=above.windows,
        prune=not terms.keep,
        wait=root.wait,
        lineage=Lineage((*ancestors_of(above), above.name), f"app {name}", suspended=suspended),
    )

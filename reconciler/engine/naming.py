"""Where an app's objects come from, and the name that an app without one gets from that."""

import posixpath
import re
from dataclasses import replace

from reconciler.model.digests import digest
from reconciler.record.state import Source
from reconciler.settings.schema import App
from reconciler.source.identity import locate


def source_of(app: App) -> Source:
    """Equal for a remote, its checkout and a folder inside that checkout."""
    namespace = app.namespace or ""
    if not app.repo and app.helm:
        return Source(app.helm.repo or "", (app.helm.chart or "",), namespace)
    place = locate(app.repo)
    paths = (posixpath.normpath(posixpath.join(place.prefix, p.lstrip("/"))) for p in app.path)
    return Source(place.repo, tuple(sorted(paths)), namespace)


def named(app: App) -> App:
    """With no namespace, the name is the one that the app would have in `default`."""
    if app.name:
        return app
    source = source_of(replace(app, namespace=app.namespace or "default"))
    return replace(app, name=_derived_name(source))


def _derived_name(source: Source) -> str:
    """Syncing a second repo, path or namespace can never prune the first one's objects."""
    words = re.findall(r"[a-z0-9]+", posixpath.basename(source.repo).lower())
    readable = "-".join(words)[:40].strip("-") or "app"
    return f"{readable}-{digest([source.repo, source.paths, source.namespace], 4)}"

"""An app's children, found without a cluster: for `render` and `validate`."""

from dataclasses import dataclass, replace
from pathlib import Path

from reconciler.engine.rendering import render
from reconciler.expand.growth import Child, grow
from reconciler.model.objects import Key, Obj
from reconciler.render.interface import Rendered, Request
from reconciler.settings.schema import App, Cluster
from reconciler.source.sources import Sources


@dataclass(frozen=True)
class OfflineWorld:
    cluster: Cluster
    sources: Sources
    cache_dir: Path | None

    def render(self, app: App) -> Rendered:
        with self.sources.checkout(app, self.sources.fetch(app)) as root:
            return render(Request(root, app, self.cluster, None, self.cache_dir), self.sources)

    def get(self, reader: App, api_version: str, key: Key) -> Obj | None:
        return None

    def secrets(self, reader: App, namespace: str, label: str) -> list[Obj]:
        return []


def children_of(request: Request, rendered: Rendered, sources: Sources) -> list[Child]:
    root = replace(request.app, namespace=request.app.namespace or "default")
    return grow(root, rendered, OfflineWorld(request.cluster, sources, request.cache_dir))

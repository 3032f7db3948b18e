"""Git and a live cluster, as the search for an app's children sees them."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from typing import Any, TypeVar

from reconciler.engine.cluster_view import View
from reconciler.engine.instance import Instance, acting_for
from reconciler.kube.discovery import SECRETS
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import Scope, list_objects
from reconciler.model.objects import Key, Obj
from reconciler.render.interface import Rendered
from reconciler.settings.schema import App
from reconciler.source.revision import Revision
from reconciler.source.sources import is_live_folder

_Answer = TypeVar("_Answer")
Renders = dict[str, tuple[App, Revision, Rendered]]


class ClusterWorld:
    """Serves `grow`, which runs in threads, from the event loop."""

    def __init__(self, root: Instance, known: Renders) -> None:
        self.used: Renders = {}
        self._root, self._known = root, known
        self._loop = asyncio.get_running_loop()

    def _answer(self, question: Callable[[], Coroutine[Any, Any, _Answer]]) -> _Answer:
        return asyncio.run_coroutine_threadsafe(question(), self._loop).result()

    async def _view(self, app: App) -> View:
        async def generated() -> Mapping[str, str]:
            return {} if app.lineage else self._root.memory.generated

        return View(acting_for(app, self._root.plain_connection), generated)

    async def rendered(self, app: App) -> Rendered:
        repos = self._root.repos
        revision = await (repos.pinned(app, app.pin) if app.pin else repos.head(app))
        known = self._known.get(app.name)
        if known is None or known[:2] != (app, revision) or not _still_tells(app, known[2]):
            cluster, view = self._root.connection.cluster, await self._view(app)
            known = app, revision, await repos.render(app, revision, cluster, view)
        self.used[app.name] = known
        return known[2]

    def render(self, app: App) -> Rendered:
        return self._answer(lambda: self.rendered(app))

    def get(self, reader: App, api_version: str, key: Key) -> Obj | None:
        view = self._answer(lambda: self._view(reader))
        return view.get(api_version, key.kind, key.namespace, key.name)

    def secrets(self, reader: App, namespace: str, label: str) -> list[Obj]:
        client = acting_for(reader, self._root.plain_connection).client
        try:
            return self._answer(lambda: list_objects(client, Scope(SECRETS, namespace, label)))
        except ApiError as error:
            if error.lacks_permission:  # Most repos need no login.
                return []
            raise


def _still_tells(app: App, rendered: Rendered) -> bool:
    """A chart with random values, or a range of versions, is not fetched just to learn nothing."""
    charted = bool(rendered.manifests) and all(manifest.release for manifest in rendered.manifests)
    lasting = rendered.repeatable or (charted and not rendered.definitions)
    return lasting and not is_live_folder(app)

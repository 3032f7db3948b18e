"""Fetches and renders off the event loop. Apps that share a repo and ref share a fetch."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from reconciler.render.interface import ClusterView, Rendered, Request
from reconciler.settings.schema import App, Cluster, Git
from reconciler.source.changed import Changed
from reconciler.source.revision import Revision
from reconciler.source.sources import Sources

RepoKey = tuple[str, str | None, Git]
_Head = asyncio.Future[Revision]

# Most of these threads wait for a child process. Dead remotes must not use up the ones that render.
_FETCHERS = 32
_RENDERERS = 8


def repo_key(app: App) -> RepoKey:
    return app.repo, app.ref, app.git


class Advance(NamedTuple):
    old: Revision
    new: Revision
    changed: Changed


class Repos:
    def __init__(self, state_dir: Path) -> None:
        self.sources = Sources(state_dir / "git")
        self._cache_dir = state_dir / "renders"
        self._heads: dict[RepoKey, _Head] = {}
        self._asked_at: WeakKeyDictionary[_Head, float] = WeakKeyDictionary()
        self.advances: dict[RepoKey, Advance] = {}
        self._fetchers = ThreadPoolExecutor(_FETCHERS, "fetch")
        self._renderers = ThreadPoolExecutor(_RENDERERS, "render")

    def fetch(self, app: App, since: Revision | None = None) -> _Head:
        """Asks the remote now. Until `publish`, passes go on with the head that they know.

        With `since`, what has changed from that revision goes into `advances`.
        """

        def work() -> Revision:
            head = self.sources.fetch(app)
            if since and since != head and (changed := self.sources.changed(app, since, head)):
                self.advances[repo_key(app)] = Advance(since, head, changed)
            return head

        future = asyncio.wrap_future(self._fetchers.submit(work))
        self._asked_at[future] = time.monotonic()
        future.add_done_callback(lambda done: done.cancelled() or done.exception())
        return future

    def publish(self, app: App, head: _Head) -> _Head | None:
        """Returns the head that passes went by. A slow fetch never replaces a later one."""
        before = self._heads.get(repo_key(app))
        if before is None or self._asked_at[before] <= self._asked_at[head]:
            self._heads[repo_key(app)] = head
        return before

    def offer(self, app: App, head: _Head) -> None:
        """Publishes a fetch that is still running, if passes have nothing else to go by."""
        self._heads.setdefault(repo_key(app), head)

    def prefetch(self, app: App) -> None:
        if repo_key(app) not in self._heads:
            self.publish(app, self.fetch(app))

    async def head(self, app: App) -> Revision:
        """The last fetch's answer, or its failure. The first call starts one."""
        self.prefetch(app)
        return await asyncio.shield(self._heads[repo_key(app)])

    def forget(self, app: App) -> None:
        self._heads.pop(repo_key(app), None)

    def distrust(self, app: App, before: float) -> None:
        """Forgets a head that was asked for before that moment of the monotonic clock."""
        if (head := self._heads.get(repo_key(app))) and self._asked_at[head] < before:
            self.forget(app)

    async def pinned(self, app: App, commit: str) -> Revision:
        return await asyncio.wrap_future(self._fetchers.submit(self.sources.pinned, app, commit))

    async def render(
        self, app: App, revision: Revision, cluster: Cluster, view: ClusterView | None
    ) -> Rendered:
        from reconciler.engine.rendering import render

        def work() -> Rendered:
            with self.sources.checkout(app, revision) as root:
                return render(Request(root, app, cluster, view, self._cache_dir), self.sources)

        return await asyncio.wrap_future(self._renderers.submit(work))

    async def has_files(self, app: App) -> bool:
        def work(revision: Revision) -> bool:
            with self.sources.checkout(app, revision) as root:
                return any((root / path).exists() for path in app.path)

        return await asyncio.wrap_future(self._renderers.submit(work, await self.head(app)))

    def close(self) -> None:
        from reconciler.source.git import interrupt

        interrupt()
        for pool in (self._fetchers, self._renderers):
            pool.shutdown(wait=False, cancel_futures=True)

"""Asks Git for news. Requests that come during a fetch share one more fetch after it."""

import asyncio
from collections.abc import Callable, Iterable

from reconciler.engine.repos import RepoKey, Repos, repo_key
from reconciler.model.tasks import cancel
from reconciler.settings.schema import App
from reconciler.source.revision import Revision


class Poller:
    """`moved` is called with a repo whose head has changed, or has become or ceased to be known."""

    def __init__(self, repos: Repos, moved: Callable[[RepoKey], None]) -> None:
        self._repos = repos
        self._moved = moved
        # The repos that hold several apps.
        self.shared: set[RepoKey] = set()
        self._last: dict[RepoKey, object] = {}
        self._wanted: set[RepoKey] = set()
        self._tasks: dict[RepoKey, asyncio.Task[None]] = {}

    def poll(self, apps: Iterable[App]) -> None:
        for key, app in {repo_key(app): app for app in apps}.items():
            self._wanted.add(key)
            if key not in self._tasks:
                fetch = self._repos.fetch(app, self._since(key))
                self._repos.offer(app, fetch)
                self._wanted.discard(key)
                self._tasks[key] = asyncio.create_task(self._follow(app, fetch))

    def _since(self, key: RepoKey) -> Revision | None:
        """Comparing two commits pays off only where some app of the repo may be unaffected."""
        last = self._last.get(key)
        return last if key in self.shared and isinstance(last, Revision) else None

    async def _follow(self, app: App, fetch: "asyncio.Future[Revision]") -> None:
        key = repo_key(app)
        await asyncio.wait([fetch])
        del self._tasks[key]
        # Passes use the old head until now, so that a slow remote never delays a repair.
        first = self._repos.publish(app, fetch) is fetch
        answer = str(fetch.exception()) if fetch.exception() else fetch.result()
        if self._last.get(key) != answer and not first:
            self._moved(key)
        self._last[key] = answer
        if key in self._wanted:
            self.poll([app])

    async def close(self) -> None:
        await cancel(*self._tasks.values())

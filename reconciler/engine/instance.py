"""One app in one cluster, with what is worth keeping from one pass to the next."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, replace

from reconciler.engine.cluster_view import View
from reconciler.engine.naming import named, source_of
from reconciler.engine.repos import Advance, Repos
from reconciler.kube.connection import Connection
from reconciler.kube.discovery import Catalog
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.objects import Key, Manifest, Origin
from reconciler.plan.marks import Owner, owner_id
from reconciler.plan.targets import Desired, resolve
from reconciler.record.state import Member
from reconciler.record.store import Store
from reconciler.render.filters import IGNORE_FILE
from reconciler.render.interface import Rendered
from reconciler.settings.schema import App
from reconciler.source.revision import Revision
from reconciler.source.sources import is_live_folder


@dataclass(frozen=True)
class Wish:
    """What one revision wants of one cluster."""

    revision: Revision
    rendered: Rendered
    desired: Desired
    catalog: Catalog
    depends_on_apis: bool = False


class Instance:
    def __init__(
        self, app: App, connection: Connection, record_namespace: str, repos: Repos
    ) -> None:
        app = replace(app, namespace=app.namespace or connection.default_namespace)
        self.source = source_of(app)
        self.app = named(app)
        self.owner = Owner(self.app.name, record_namespace, app.renamed_from)
        self.id = owner_id(self.app.name, record_namespace)
        # The record is ours to keep. The app's objects are written as its service account.
        self.store = Store(connection.client, record_namespace, self.app.name)
        self.connection = acting_for(self.app, connection)
        self.plain_connection = connection
        self.repos = repos
        # The record of the name in `renamed_from`, until ours has been saved.
        self.inherited: Store | None = None
        self.last_good: Wish | None = None
        # As of the running or last pass, so ahead of the record while that pass writes.
        self.members: Mapping[Key, Member] = {}
        # The child apps for the record to name, each with its parent; None while not known.
        self.children: dict[str, str] | None = None
        self._wishes: list[Wish] = []
        self._loading: asyncio.Task[None] | None = None
        self._rendering = asyncio.Lock()

    def loaded(self) -> "asyncio.Future[None]":
        """Done when the store has been read. `expire` makes the next call read it again."""
        task = self._loading
        if task is None or (task.done() and (task.cancelled() or task.exception())):
            task = self._loading = asyncio.create_task(self._load())
        return asyncio.shield(task)

    def expire(self) -> None:
        self._loading = None

    def forget_renders(self) -> None:
        self._wishes.clear()

    async def _load(self) -> None:
        await self.store.load()
        self.inherited = None
        if self.app.renamed_from and self.store.record is None and not self.store.damaged:
            former = Store(self.store.client, self.store.namespace, self.app.renamed_from)
            await former.load()
            self.inherited = former if former.versions else None
        self.members = self.memory.record.members if self.memory.record else {}

    @property
    def memory(self) -> Store:
        return self.inherited or self.store

    @property
    def known_secrets(self) -> set[str]:
        return {value for wish in self._wishes for value in wish.rendered.secrets}

    async def _generated(self) -> Mapping[str, str]:
        await self.loaded()
        return self.memory.generated

    async def wish(self, revision: Revision, earlier: tuple[Manifest, ...] = ()) -> Wish:
        """Renders a revision, or reuses the last render of it."""
        async with self._rendering:
            known = next((wish for wish in self._wishes if wish.revision == revision), None)
            if known is None or not await self._still_holds(known):
                known = await self._render(revision, earlier)
            elif known.catalog is not await self.connection.discovery.catalog():
                known = await self._resolve(known, earlier)
            self._wishes = [known, *(w for w in self._wishes[:1] if w.revision != revision)]
            return known

    def carry_over(self, advance: Advance) -> bool:
        """Reuses the last render for a new revision that changed none of the app's files."""
        known = next((wish for wish in self._wishes if wish.revision == advance.old), None)
        if known is None or not known.rendered.plain or IGNORE_FILE in advance.changed.names:
            return False
        if any(map(advance.changed.reaches, self.app.path)):
            return False
        self._wishes = [replace(known, revision=advance.new), known]
        return True

    async def _still_holds(self, wish: Wish) -> bool:
        rendered = wish.rendered
        if is_live_folder(self.app) or not rendered.repeatable:
            return False
        if wish.depends_on_apis and wish.catalog is not await self.connection.discovery.catalog():
            return False
        stored = await self._generated() if rendered.generated else {}
        return all(stored.get(name) == value for name, value in rendered.generated.items())

    async def _render(self, revision: Revision, earlier: tuple[Manifest, ...]) -> Wish:
        view = View(self.connection, self._generated)
        rendered = await self.repos.render(self.app, revision, self.connection.cluster, view)
        wish = Wish(revision, rendered, Desired(), Catalog([]), view.asked_for_apis)
        catalog = await self.connection.discovery.catalog()
        for known in self._wishes:
            if known.catalog is catalog and known.rendered == rendered:
                return replace(known, revision=revision)
        return await self._resolve(wish, earlier)

    async def _resolve(self, wish: Wish, earlier: tuple[Manifest, ...]) -> Wish:
        def against(catalog: Catalog) -> Wish:
            manifests, defaults = wish.rendered.manifests, self.app.defaults()
            alike = next((w.desired for w in self._wishes if w.catalog is catalog), Desired())
            before = alike.targets.values()
            desired = resolve(manifests, catalog, defaults, self.source.namespace, earlier, before)
            return replace(wish, desired=desired, catalog=catalog)

        discovery = self.connection.discovery
        try:
            return against(await discovery.catalog())
        except ReconcilerError:
            return against(await discovery.catalog(max_age=0))  # The kind may be new.

    def is_all_watchable(self) -> bool:
        """Whether only a commit, or a change to a marked object, can alter what a pass finds."""
        wish = self.last_good
        # Children may be defined by what is in the cluster, or in other repos.
        if self.app.expand and not self.app.lineage:
            return False
        if wish is None or wish.desired.selections or wish.depends_on_apis:
            return False
        if is_live_folder(self.app) or not wish.rendered.repeatable:
            return False
        unmarked = wish.desired.targets.keys() - self.members.keys()
        return not any(member.borrowed for member in self.members.values()) and all(
            wish.desired.targets[key].manifest.hook for key in unmarked
        )

    def check_files(self, rendered: Rendered) -> None:
        """A file that held objects, and now holds something else, is broken and not obsolete."""
        record = self.memory.record
        if record is None or record.source != self.source:
            return
        if emptied := sorted(set(record.files).intersection(rendered.skipped)):
            message = "held objects at the last pass, and now has neither apiVersion nor kind"
            remedy = "Mend it; or, to remove its objects, delete it or exclude it."
            raise ReconcilerError.of(*(Problem(message, Origin(f), remedy=remedy) for f in emptied))


def acting_for(app: App, connection: Connection) -> Connection:
    if not app.service_account:
        return connection
    namespace, _, name = app.service_account.rpartition("/")
    user = f"system:serviceaccount:{namespace or app.namespace}:{name}"
    return replace(connection, client=connection.client.impersonating(user))

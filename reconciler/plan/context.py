"""All that the planner is given for one pass."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field

from reconciler.kube.connection import Connection
from reconciler.kube.discovery import Catalog
from reconciler.model.objects import Key
from reconciler.plan.compare import Comparer
from reconciler.plan.live import Live
from reconciler.plan.marks import Owner
from reconciler.record.state import Orders, Record, Source
from reconciler.settings.schema import App


@dataclass(frozen=True)
class Siblings:
    """What the apps of this cluster want now, by their owner ids."""

    wanted: Mapping[Key, Sequence[str]] = field(default_factory=dict)
    rendered: frozenset[str] = frozenset()
    # Apps of the same repo that do not render, so that anything may have moved to them.
    broken: tuple[str, ...] = ()
    # The app that asks. Many share one `wanted`, so it may be in there too.
    asker: str = ""

    def wanting(self, key: Key) -> list[str]:
        return [app for app in self.wanted.get(key, ()) if app != self.asker]


@dataclass(frozen=True)
class Context:
    app: App
    connection: Connection
    catalog: Catalog
    owner: Owner
    live: Live
    source: Source
    # None when there is none, or it cannot be read.
    record: Record | None
    record_damaged: bool
    orders: Orders
    # Asked for only when an object may be moving, since it renders those apps.
    siblings: Callable[[], Awaitable[Siblings]]
    # Whether another app in this process has already laid claim to a key. Cheap, and may be stale.
    contested: Callable[[Key], bool]
    dry_run: bool = False
    # In a dry run: the record is not lost, these credentials just may not read it.
    record_hidden: bool = False
    # In a dry run: an app that this one depends on has changes that would come first.
    follows_changes: bool = False
    # Whether to check an object by a dry run, whatever its fingerprint says.
    full: Callable[[Key], bool] = lambda _: False
    # While an app is being removed: whether a person has seen that this object is to go.
    confirmed: Callable[[Key], bool] = lambda _: False
    # Whether a fight with another writer has put off an object's repair.
    put_off: Callable[[Key], bool] = lambda _: False
    # Why no commit may land now (a pause, a sync window); empty when one may.
    closed: str = ""

    @property
    def comparer(self) -> Comparer:
        validation = self.app.validate
        lenient = not (validation.strict and validation.fail_on_error)
        return Comparer(self.connection.client, self.owner, lenient)

"""A query in one cluster: finds its objects and their apps, and waits for them."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import click

from reconciler.apply.goals import Goals
from reconciler.apply.ledger import Ledger, Progress
from reconciler.apply.waits import Waits
from reconciler.apply.watching import Goal, Watcher
from reconciler.cli.configure import configure
from reconciler.cli.objects.query import Query
from reconciler.cli.output import complain
from reconciler.cli.session import with_fleet
from reconciler.engine.fleet import Fleet
from reconciler.engine.inventory import record_namespaces
from reconciler.kube.client import Client
from reconciler.kube.discovery import Catalog, Resource
from reconciler.kube.reads import Scope
from reconciler.model.errors import Problem
from reconciler.model.objects import Key, Manifest, Obj, Origin
from reconciler.model.options import Options, State
from reconciler.model.tasks import each
from reconciler.plan.fingerprint import see
from reconciler.plan.marks import marked_owner
from reconciler.plan.order import BEFORE_ALL
from reconciler.plan.selections import key_for, matches, scope_of, target_for
from reconciler.plan.steps import Plan, Precondition
from reconciler.plan.targets import Target, resolve
from reconciler.record.state import Record
from reconciler.record.store import RecordForbiddenError, load_all
from reconciler.render.selection import Selection
from reconciler.settings.schema import DEFAULT_RECORD_NAMESPACE, App

NOTHING_MATCHES = 1
NOWHERE = Origin("the command line")


@dataclass(frozen=True, slots=True)
class Lookup:
    """One place to look. Where the key's name is only a description, `name` is empty."""

    key: Key
    scope: Scope
    name: str
    state: State = State.PRESENT


@dataclass(frozen=True, slots=True)
class Match:
    resource: Resource
    live: Obj

    @property
    def key(self) -> Key:
        return Key.of(self.live)

    @property
    def owner(self) -> str:
        return marked_owner(self.key, see(self.live))

    def target(self, options: Options) -> Target:
        return target_for(self.live, self.resource, options, Manifest({}, NOWHERE))


@dataclass(frozen=True)
class Search:
    query: Query
    fleet: Fleet
    cluster: str
    client: Client
    catalog: Catalog
    namespace: str

    @property
    def goals(self) -> Goals:
        return Goals(self.client, self.fleet.judge, selector="")

    def lookups(self) -> list[Lookup]:
        lookups = [
            self._lookup(self.catalog.named(kind), name) for kind, name in self.query.subjects
        ]
        desired = resolve(
            self.query.manifests(self.namespace), self.catalog, Options(), self.namespace
        )
        complain("note", (Problem("a Selection is left out", m.origin) for m in desired.selections))
        for key, target in desired.targets.items():
            # Without its CRD, which is among the files, there can be no such object.
            if resource := self.catalog.preferred(*key.group_kind):
                lookup = self._lookup(resource, key.name, key.namespace)
                lookups.append(replace(lookup, state=target.options.state))
        return lookups

    def _lookup(self, resource: Resource, name: str, namespace: str = "") -> Lookup:
        query = self.query
        selection = Selection(
            State.EXISTS, resource.plural, name, query.labels, namespace, query.all_namespaces
        )
        scope = scope_of(selection, resource, self.namespace)
        scope = replace(scope, fields=",".join(filter(None, (scope.fields, query.fields))))
        filtered = query.labels or query.fields
        return Lookup(key_for(selection, scope), scope, "" if filtered else name)

    async def find(self, lookups: list[Lookup]) -> list[Match]:
        found: dict[Key, Match] = {}
        answers = await each(
            lookups, lambda lookup: matches(self.client, lookup.scope, lookup.name)
        )
        for lookup, objects in zip(lookups, answers, strict=True):
            found.update((Key.of(obj), Match(lookup.scope.resource, obj)) for obj in objects)
            if lookup.name and not objects:
                complain("note", [Problem("does not exist", key=lookup.key)])
        return list(found.values())

    async def records(self, found: list[Match]) -> list[Record]:
        """Of the apps that may hold these objects, as far as the credentials can read them."""
        places = set(record_namespaces(self.fleet, self.cluster))
        owners = {match.owner for match in found} - {""}
        places |= {owner.partition("@")[2] or DEFAULT_RECORD_NAMESPACE for owner in owners}

        async def read(namespace: str) -> list[Record]:
            try:
                return [s.record for s in await load_all(self.client, namespace) if s.record]
            except RecordForbiddenError:
                return []

        return [record for records in await each(sorted(places), read) for record in records]

    def appearance(self, lookup: Lookup) -> Goal:
        options = replace(self.query.waiting, wait_for=None)
        return self.goals.met(Precondition(lookup.key, lookup.scope, BEFORE_ALL, options, NOWHERE))

    async def reach(self, goals: list[Goal]) -> list[Problem]:
        """Why each goal was missed, with the same diagnosis as in a sync."""
        ledger = Ledger({}, {}, Progress())
        watcher = Watcher(self.client, App.wait_sleep, asyncio.Event(), ledger.progress)
        await Waits(Plan(), ledger, self.goals, watcher).reach(goals)
        return ledger.errors


def with_search(query: Query, work: Callable[[Search], Awaitable[int]]) -> int:
    setup = configure(query.flags, need_apps=False)
    clusters = list(setup.config.clusters)
    if not query.flags.cluster and len(clusters) > 1 and "" not in clusters:
        raise click.UsageError(f"Choose a cluster with --cluster: {', '.join(clusters)}.")
    cluster = query.flags.cluster or min(clusters)

    async def start(fleet: Fleet) -> int:
        connection = await fleet.connection(cluster)
        catalog = await connection.discovery.catalog()
        namespace = query.flags.namespace or connection.default_namespace
        return await work(Search(query, fleet, cluster, connection.client, catalog, namespace))

    return with_fleet(setup, start)

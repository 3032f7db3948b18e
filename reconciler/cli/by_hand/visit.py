"""One command's visit to one cluster: finds a query's objects, their apps, and waits for them."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

import click

from reconciler.apply.goals import Goals
from reconciler.apply.ledger import Ledger, Progress
from reconciler.apply.waits import Waits
from reconciler.apply.watching import Goal, Watcher
from reconciler.cli.by_hand.query import Query
from reconciler.cli.configure import configure
from reconciler.cli.output import complain, say, say_json
from reconciler.cli.session import with_fleet
from reconciler.engine.fleet import Fleet
from reconciler.engine.stocktaking import record_namespaces
from reconciler.formats.yaml_writer import dump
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
class Ask:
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
class Visit:
    query: Query
    fleet: Fleet
    cluster: str
    client: Client
    catalog: Catalog
    namespace: str

    @property
    def goals(self) -> Goals:
        return Goals(self.client, self.fleet.judge, selector="")

    def asks(self) -> list[Ask]:
        asks = [self._ask(self.catalog.named(kind), name) for kind, name in self.query.subjects]
        desired = resolve(
            self.query.manifests(self.namespace), self.catalog, Options(), self.namespace
        )
        complain("note", (Problem("a Selection is left out", m.origin) for m in desired.selections))
        for key, target in desired.targets.items():
            # Without its CRD, which is among the files, there can be no such object.
            if resource := self.catalog.preferred(*key.group_kind):
                ask = self._ask(resource, key.name, key.namespace)
                asks.append(replace(ask, state=target.options.state))
        return asks

    def _ask(self, resource: Resource, name: str, namespace: str = "") -> Ask:
        query = self.query
        selection = Selection(
            State.EXISTS, resource.plural, name, query.labels, namespace, query.all_namespaces
        )
        scope = scope_of(selection, resource, self.namespace)
        scope = replace(scope, fields=",".join(filter(None, (scope.fields, query.fields))))
        filtered = query.labels or query.fields
        return Ask(key_for(selection, scope), scope, "" if filtered else name)

    async def find(self, asks: list[Ask]) -> list[Match]:
        found: dict[Key, Match] = {}
        answers = await each(asks, lambda ask: matches(self.client, ask.scope, ask.name))
        for ask, objects in zip(asks, answers, strict=True):
            found.update((Key.of(obj), Match(ask.scope.resource, obj)) for obj in objects)
            if ask.name and not objects:
                complain("note", [Problem("does not exist", key=ask.key)])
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

    def appearance(self, ask: Ask) -> Goal:
        options = replace(self.query.waiting, wait_for=None)
        return self.goals.met(Precondition(ask.key, ask.scope, BEFORE_ALL, options, NOWHERE))

    async def reach(self, goals: list[Goal]) -> list[Problem]:
        """Why each goal was missed, with the same diagnosis as in a sync."""
        ledger = Ledger({}, {}, Progress())
        watcher = Watcher(self.client, App.wait_sleep, asyncio.Event(), ledger.progress)
        await Waits(Plan(), ledger, self.goals, watcher).reach(goals)
        return ledger.errors


def visiting(query: Query, work: Callable[[Visit], Awaitable[int]]) -> int:
    setup = configure(query.flags, need_apps=False)
    clusters = list(setup.config.clusters)
    if not query.flags.cluster and len(clusters) > 1 and "" not in clusters:
        raise click.UsageError(f"Choose a cluster with --cluster: {', '.join(clusters)}.")
    cluster = query.flags.cluster or min(clusters)

    async def visit(fleet: Fleet) -> int:
        connection = await fleet.connection(cluster)
        catalog = await connection.discovery.catalog()
        namespace = query.flags.namespace or connection.default_namespace
        return await work(Visit(query, fleet, cluster, connection.client, catalog, namespace))

    return with_fleet(setup, visit)


def say_data(value: Obj, output: str) -> None:
    if output == "json":
        say_json(value)
    else:
        say(dump(value).rstrip("\n"))

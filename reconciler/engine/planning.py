"""From a revision to a plan: render, read the cluster, compare."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from reconciler.apply.ledger import Progress
from reconciler.engine.instance import Instance, Wish
from reconciler.engine.windows import why_closed
from reconciler.health.judge import Judge
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.objects import Key, Manifest
from reconciler.model.tasks import cancel
from reconciler.plan.context import Context, Siblings
from reconciler.plan.live import Live, Watched
from reconciler.plan.planner import make_plan
from reconciler.plan.prune import resource_of
from reconciler.plan.steps import Plan
from reconciler.record.store import RecordForbiddenError


@dataclass(frozen=True)
class Mode:
    """How one pass is to run."""

    dry_run: bool = False
    # Whether to check an object by a dry run, whatever its fingerprint says.
    full: Callable[[Key], bool] = lambda _: False
    # When the newest revision is broken, go on repairing drift from the last good one.
    enforce_last_good: bool = False
    # Do only that, whatever the newest revision is.
    stay: bool = False
    # Keep in memory what is not worth a write: a revision or a fingerprint that changes nothing.
    lazy_record: bool = False
    # In a dry run, the objects of dependencies whose changes would have come first.
    earlier: tuple[Manifest, ...] = ()
    confirmed: Callable[[Key], bool] = lambda _: False
    # Whether a fight with another writer has put off an object's repair.
    put_off: Callable[[Key], bool] = lambda _: False
    watched: Watched | None = None
    # Whether a Lease's holder is known to be dead.
    dead: Callable[[str], bool] = lambda _: False
    interrupt: asyncio.Event = field(default_factory=asyncio.Event)
    progress: Progress = field(default_factory=Progress)


@dataclass(frozen=True)
class Surroundings:
    """What a pass needs from beyond its own app."""

    judge: Judge
    siblings: Callable[[], Awaitable[Siblings]]
    # Announces the keys that the app wants, and gives those that another app announced first.
    announce: Callable[[Wish], set[Key]]
    # A child app under its last good definition, where that is not its present one.
    former: Callable[[], Instance | None]


@dataclass(frozen=True)
class Planned:
    wish: Wish
    context: Context
    plan: Plan


async def read_record(instance: Instance, mode: Mode) -> list[Problem]:
    """Returns a warning when a dry run has to do without the record."""
    try:
        await instance.loaded()
    except RecordForbiddenError as error:
        if not mode.dry_run:
            raise
        return list(error.problems)
    return []


async def plan_revision(
    instance: Instance, wished: Awaitable[Wish], mode: Mode, around: Surroundings
) -> Planned:
    live = Live(instance.connection.client, instance.owner.selector, mode.watched)
    warming = asyncio.create_task(_list_ahead(instance, live))
    try:
        wish = await wished
        warnings = await read_record(instance, mode)
        instance.check_files(wish.rendered)
        context = _context(instance, wish, live, mode, around)
        context = replace(context, record_hidden=bool(warnings))
        plan = await make_plan(context, wish.desired)
    finally:
        await cancel(warming)
        await live.close()
    plan.warnings[:0] = [*warnings, *wish.rendered.warnings]
    return Planned(wish, context, plan)


async def _list_ahead(instance: Instance, live: Live) -> None:
    """The server lists the recorded kinds while we are still rendering."""
    with contextlib.suppress(ReconcilerError):
        catalog = await instance.connection.discovery.catalog()
        await instance.loaded()
        members = instance.memory.record.members if instance.memory.record else {}
        samples = {key[:3]: key for key in members}.values()
        found = {key: resource_of(catalog, key, members[key]) for key in samples}
        await live.labelled({key: resource for key, resource in found.items() if resource})


def _context(
    instance: Instance, wish: Wish, live: Live, mode: Mode, around: Surroundings
) -> Context:
    store = instance.memory
    return Context(
        app=instance.app,
        connection=instance.connection,
        catalog=wish.catalog,
        owner=instance.owner,
        live=live,
        source=instance.source,
        record=store.record,
        record_damaged=store.damaged,
        orders=store.orders,
        siblings=functools.cache(lambda: asyncio.ensure_future(around.siblings())),
        contested=around.announce(wish).__contains__,
        dry_run=mode.dry_run,
        follows_changes=bool(mode.earlier),
        full=mode.full,
        confirmed=mode.confirmed,
        put_off=mode.put_off,
        closed=why_closed(store.orders, instance.app.windows, datetime.now(UTC))
        or ("the app waits for a dependency" if mode.stay else ""),
    )

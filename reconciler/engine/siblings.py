"""Looks at what the other apps of a cluster want, so that a moving object is never pruned."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from reconciler.engine.instance import Instance
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key
from reconciler.model.options import State
from reconciler.model.tasks import each
from reconciler.plan.context import Siblings
from reconciler.record.store import RecordForbiddenError, load_all

# An object moves within one commit, so only an app of the same repo is worth a long wait.
_OTHER_REPO_SECONDS = 3


async def look_at(me: Instance, others: Sequence[Instance], *, configured: bool = True) -> Siblings:
    deadline = asyncio.get_running_loop().time() + _OTHER_REPO_SECONDS

    async def wants(other: Instance) -> list[Key] | None:
        try:
            async with asyncio.timeout_at(
                None if other.source.repo == me.source.repo else deadline
            ):
                wish = await other.wish(await other.repos.head(other.app))
        except (ReconcilerError, TimeoutError):
            return None
        targets = wish.desired.targets.values()
        return [t.key for t in targets if t.options.state not in (State.ABSENT, State.EXISTS)]

    answers = list(zip(others, await each(others, wants), strict=True))
    failed = [other for other, keys in answers if keys is None]
    if not configured:  # A record may outlive its app's folder, to which nothing can have moved.
        failed = [other for other in failed if await other.repos.has_files(other.app)]
    wanted: dict[Key, list[str]] = {}
    for other, keys in answers:
        for key in keys or ():
            wanted.setdefault(key, []).append(other.id)
    return Siblings(
        wanted,
        frozenset(other.id for other, keys in answers if keys is not None),
        tuple(o.id for o in failed if o.source.repo == me.source.repo),
    )


async def from_records(me: Instance) -> list[Instance]:
    """Without a config, the records tell which other paths of this checkout are apps."""
    try:
        stores = await load_all(me.store.client, me.store.namespace)
    except RecordForbiddenError:
        return []  # Only a dry run gets this far without the records.
    records = [store.record for store in stores if store.record and store.app != me.app.name]
    return [
        Instance(
            replace(
                me.app, name=record.app, path=record.source.paths, namespace=record.source.namespace
            ),
            me.connection,
            me.store.namespace,
            me.repos,
        )
        for record in records
        if (record.source.repo, record.ref) == (me.source.repo, me.app.ref or "")
        and record.source.paths != me.source.paths
    ]

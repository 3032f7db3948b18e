"""Looks at what the other apps of a cluster want, so that a moving object is never pruned."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from reconciler.engine.instance import Instance
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key
from reconciler.model.options import State
from reconciler.model.tasks import each
from reconciler.plan.context import Siblings
from reconciler.record.store import RecordForbiddenError, load_all

# An object moves within one commit, so only an app of the same repo is worth a long wait.
_OTHER_REPO_SECONDS = 3

_Answers = list[tuple[Instance, list[Key] | None]]


class Lookout:
    """Passes that ask at about the same time share one round of renders, begun after they asked."""

    def __init__(self) -> None:
        self._rounds: dict[str, _Rounds] = {}

    async def siblings(self, me: Instance, everyone: Sequence[Instance]) -> Siblings:
        rounds = self._rounds.setdefault(me.source.repo, _Rounds())
        ticket = rounds.begun
        async with rounds.turn:
            if rounds.ended <= ticket or rounds.asked != everyone:
                rounds.begun += 1
                rounds.found = await _look(me.source.repo, everyone, configured=True)
                rounds.asked, rounds.ended = everyone, rounds.begun
            found = rounds.found
        return replace(found, asker=me.id, broken=tuple(a for a in found.broken if a != me.id))


@dataclass
class _Rounds:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    begun: int = 0
    ended: int = 0
    asked: Sequence[Instance] = ()
    found: Siblings = field(default_factory=Siblings)


async def by_records(me: Instance) -> Siblings:
    return await _look(me.source.repo, await _from_records(me), configured=False)


async def _ask(repo: str, apps: Sequence[Instance]) -> _Answers:
    """The keys that each app wants, or None for one that does not render."""
    deadline = asyncio.get_running_loop().time() + _OTHER_REPO_SECONDS

    async def wants(other: Instance) -> list[Key] | None:
        try:
            async with asyncio.timeout_at(None if other.source.repo == repo else deadline):
                wish = await other.wish(await other.repos.head(other.app))
        except (ReconcilerError, TimeoutError):
            return None
        targets = wish.desired.targets.values()
        return [t.key for t in targets if t.options.state not in (State.ABSENT, State.EXISTS)]

    return list(zip(apps, await each(apps, wants), strict=True))


async def _look(repo: str, apps: Sequence[Instance], *, configured: bool) -> Siblings:
    answers = await _ask(repo, apps)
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
        tuple(o.id for o in failed if o.source.repo == repo),
    )


async def _from_records(me: Instance) -> list[Instance]:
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

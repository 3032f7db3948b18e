"""Looks at what the other apps of a cluster want, so that a moving object is never pruned."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from reconciler.engine.instance import Instance, Wish
from reconciler.engine.repos import repo_key
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key
from reconciler.model.options import State
from reconciler.model.tasks import each
from reconciler.plan.context import Siblings
from reconciler.record.store import RecordForbiddenError, load_all
from reconciler.source.revision import Revision
from reconciler.source.sources import is_live_folder

# An object moves within one commit, so only an app of the same repo is worth a long wait.
_OTHER_REPO_SECONDS = 3


@dataclass(frozen=True)
class _Look:
    found: Siblings = field(default_factory=Siblings)
    apps: Sequence[Instance] = ()
    # One app of each repo and ref, with its revision. Empty unless those decide every render.
    heads: Sequence[tuple[Instance, Revision]] = ()

    async def still_holds(self) -> bool:
        with contextlib.suppress(ReconcilerError, TimeoutError):
            async with asyncio.timeout(_OTHER_REPO_SECONDS):
                same = [await one.repos.head(one.app) == head for one, head in self.heads]
            return bool(same) and all(same)
        return False


@dataclass
class _Rounds:
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    begun: int = 0
    ended: int = 0
    last: _Look = field(default_factory=_Look)


class Lookout:
    """Passes that ask at about the same time share one round of renders, begun after they asked."""

    def __init__(self) -> None:
        self._rounds: dict[str, _Rounds] = {}

    async def siblings(self, me: Instance, everyone: Sequence[Instance]) -> Siblings:
        rounds = self._rounds.setdefault(me.source.repo, _Rounds())
        ticket = rounds.begun
        async with rounds.turn:
            if rounds.ended <= ticket or rounds.last.apps != everyone:
                rounds.begun += 1
                if rounds.last.apps != everyone or not await rounds.last.still_holds():
                    rounds.last = await _look(me.source.repo, everyone, configured=True)
                rounds.ended = rounds.begun
            found = rounds.last.found
        return replace(found, asker=me.id, broken=tuple(a for a in found.broken if a != me.id))


async def by_records(me: Instance) -> Siblings:
    return (await _look(me.source.repo, await _from_records(me), configured=False)).found


async def _ask(repo: str, apps: Sequence[Instance]) -> dict[Instance, Wish]:
    """What each app wants, of those that render."""
    deadline = asyncio.get_running_loop().time() + _OTHER_REPO_SECONDS

    async def wants(other: Instance) -> Wish | None:
        try:
            async with asyncio.timeout_at(None if other.source.repo == repo else deadline):
                return await other.wish(await other.repos.head(other.app))
        except (ReconcilerError, TimeoutError):
            return None

    return {app: wish for app, wish in zip(apps, await each(apps, wants), strict=True) if wish}


async def _look(repo: str, apps: Sequence[Instance], *, configured: bool) -> _Look:
    wishes = await _ask(repo, apps)
    failed = [other for other in apps if other not in wishes]
    if not configured:  # A record may outlive its app's folder, to which nothing can have moved.
        failed = [other for other in failed if await other.repos.has_files(other.app)]
    wanted: dict[Key, list[str]] = {}
    for other, wish in wishes.items():
        for key, target in wish.desired.targets.items():
            if target.options.state not in (State.ABSENT, State.EXISTS):
                wanted.setdefault(key, []).append(other.id)
    broken = tuple(other.id for other in failed if other.source.repo == repo)
    found = Siblings(wanted, frozenset(other.id for other in wishes), broken)
    return _Look(found, apps, () if failed else _deciding_heads(wishes))


def _deciding_heads(wishes: dict[Instance, Wish]) -> list[tuple[Instance, Revision]]:
    if not all(wish.rendered.plain and not is_live_folder(o.app) for o, wish in wishes.items()):
        return []
    distinct = {(repo_key(o.app), wish.revision): o for o, wish in wishes.items()}
    return [(other, revision) for (_, revision), other in distinct.items()]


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

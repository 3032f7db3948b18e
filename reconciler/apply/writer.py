"""Carries out single steps and deletes, and enters each in the ledger."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from reconciler.apply.ledger import Ledger
from reconciler.apply.waits import Waits
from reconciler.kube.discovery import Resource
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import get
from reconciler.kube.writes import delete, send
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Key, Obj
from reconciler.model.results import Action
from reconciler.plan import rejections
from reconciler.plan.context import Context
from reconciler.plan.fingerprint import see
from reconciler.plan.marks import marked_owner, unmarking
from reconciler.plan.other_tools import keep_mark
from reconciler.plan.rehearsal import explain
from reconciler.plan.steps import Removal, Step

_Result = TypeVar("_Result")

# The API server's caches take a moment to learn of a new CRD, role or account.
_CACHE_LAG = 5
# How long a create waits for someone else's delete of that name. It must not hold up the stage.
_FOREIGN_DELETE = 10
_CONFLICTS = 5
_MARKED_ANEW = "was marked anew during the pass, so it was not deleted"


@dataclass
class Writer:
    context: Context
    ledger: Ledger
    waits: Waits
    # When an earlier stage last wrote something that may make a refused step valid.
    _prepared_at: float | None = field(default=None, init=False)

    def prepared(self) -> None:
        self._prepared_at = time.monotonic()

    async def rehearse(self, step: Step) -> Step | None:
        """For a step that could not be rehearsed with the plan. None when it is refused."""
        return await self._noting(step, self._patiently(step, lambda: self._again(step)))

    async def write(self, step: Step) -> Obj | None:
        """The object as written, or None when it could not be."""
        return await self._noting(step, self._write(step))

    async def _noting(self, step: Step, work: Awaitable[_Result]) -> _Result | None:
        try:
            return await work
        except ApiError as error:
            self.ledger.errors.append(explain(step, error))
        except _ChangedError as error:
            self.ledger.errors += error.problems
        self.ledger.stopped |= not step.repair
        return None

    async def _write(self, step: Step) -> Obj | None:
        if (
            step.action is not Action.UPDATE
            and step.live
            and not await self._make_room(step, step.live)
        ):
            self.ledger.stopped |= not step.repair
            return None
        for _ in range(_CONFLICTS):
            try:
                return await self._send(step)
            except ApiError as error:
                if not (error.conflict and step.action is Action.UPDATE):
                    raise
            step = await self._again(step)
        return await self._send(step)

    async def _send(self, step: Step) -> Obj:
        client, target = self.context.connection.client, step.target
        live: Obj = {}
        warnings: list[str] = []
        for write in step.writes:
            reply = await self._patiently(
                step, partial(send, client, target.resource, step.key, write)
            )
            live = reply.body
            warnings += reply.warnings
        self.ledger.wrote(replace(step, warnings=(*step.warnings, *warnings)), live)
        return live

    async def _make_room(self, step: Step, old: Obj) -> bool:
        resource, timeout = step.target.resource, step.target.options.wait_timeout
        if step.action is Action.CREATE:
            timeout = min(timeout, _FOREIGN_DELETE)
        elif (gone := await self._delete_unless_changed(resource, old)) is None:
            raise _ChangedError(_MARKED_ANEW, key=step.key)
        elif gone:
            return True
        ended = await self.waits.reach([self.waits.goals.gone(resource, old, timeout)])
        return ended[0].verdict.settled

    async def _again(self, step: Step) -> Step:
        """Rehearses against the object as it is now. The guards saw only the planned action."""
        key, client = step.key, self.context.connection.client
        fresh = step
        if step.action is Action.UPDATE and step.live:
            live = await get(client, step.target.resource, key.namespace, key.name)
            if live is None or _standing(live) != _standing(step.live):
                raise _ChangedError("was replaced or taken over during the pass", key=key)
            fresh = replace(step, live=live)
        rehearsed = await self.context.comparer.rehearse(fresh)
        if rehearsed.action is not step.action:
            raise _ChangedError(
                f"now needs a {rehearsed.action}, which the next pass plans", key=key
            )
        return rehearsed

    async def _patiently(self, step: Step, attempt: Callable[[], Awaitable[_Result]]) -> _Result:
        pause = 0.05
        while True:
            try:
                return await attempt()
            except ApiError as error:
                if not self._may_settle(step, error):
                    raise
            await asyncio.sleep(pause)
            pause = min(2 * pause, 1)

    def _may_settle(self, step: Step, error: ApiError) -> bool:
        if self._prepared_at is None or self.waits.watcher.interrupt.is_set():
            return False
        since = time.monotonic() - self._prepared_at
        if error.webhook_down:  # Its pod may be starting.
            return since < (step.target.options.wait_timeout if step.target.options.wait else 0)
        new_schema = step.target.crd is not None and step.after is not None
        lagging = new_schema or rejections.lacks_support(error) or rejections.is_taken(error)
        return lagging and since < _CACHE_LAG

    async def remove(self, removal: Removal) -> bool:
        """True when it was accepted and the object is still on its way out."""
        try:
            gone = await self._delete_unless_changed(removal.resource, removal.live)
        except ApiError as error:
            message = f"cannot be deleted: {error.message}"
            self.ledger.errors.append(Problem(message, removal.origin, removal.key))
            return False
        if gone is None:
            self.ledger.warnings.append(Problem(_MARKED_ANEW, removal.origin, removal.key))
        else:
            self.ledger.deleted(removal)
        if gone:
            self.ledger.members.pop(removal.key, None)
        return gone is False

    async def _delete_unless_changed(self, resource: Resource, live: Obj) -> bool | None:
        """The wait may have been long, and the proofs must still hold. None when they do not."""
        client, key = self.context.connection.client, Key.of(live)
        for _ in range(_CONFLICTS):
            exactly = {**_uid(live), "resourceVersion": live["metadata"]["resourceVersion"]}
            try:
                return await delete(client, resource, key, exactly)
            except ApiError as error:
                if not error.conflict:
                    raise
            if (fresh := await get(client, resource, key.namespace, key.name)) is None:
                return True
            if _standing(fresh) != _standing(live):
                return None
            live = fresh
        return await delete(client, resource, key, _uid(live))

    async def let_go(self, kept: Removal) -> None:
        try:
            await send(self.context.connection.client, kept.resource, kept.key, unmarking(kept.uid))
        except ApiError as error:
            if not error.missing:
                self.ledger.errors.append(
                    Problem(f"cannot be let go: {error.message}", key=kept.key)
                )
                return
        self.ledger.members.pop(kept.key, None)


class _ChangedError(ReconcilerError):
    pass


def _uid(live: Obj) -> dict[str, str]:
    return {"uid": dig(live, "metadata", "uid")}


def _standing(live: Obj) -> tuple[str, ...]:
    """Which object it is, whose, and whether it may be deleted."""
    seen = see(live)
    return seen.uid, marked_owner(Key.of(live), seen), seen.tool, keep_mark(live)

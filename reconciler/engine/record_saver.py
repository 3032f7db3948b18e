"""When a pass saves its record, and under which Lease."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from reconciler.apply.ledger import Ledger
from reconciler.engine.bookkeeping import record_of, with_history
from reconciler.engine.instance import Instance, Wish
from reconciler.engine.planning import Mode, Planned
from reconciler.model.errors import ReconcilerError
from reconciler.model.results import Action, Result
from reconciler.record.lease import Lease
from reconciler.record.state import Member, Orders, Record
from reconciler.record.store import ChangedMeanwhileError
from reconciler.source.revision import Revision


class RecordSaver:
    def __init__(self, instance: Instance, mode: Mode) -> None:
        self._mode = mode
        self._instance = instance
        self._store = instance.store

    def can_skip(self, record: Record, wish: Wish) -> bool:
        """Whether the cluster already holds all that is worth saving."""
        store = self._store
        saved = wish.rendered.generated.items() <= store.generated.items()
        if store.record is None or not saved or self._spent(record):
            return False
        if self._mode.lazy_record and _same_but_for_hints(record, store.record):
            store.assume(record)
            return True
        return _is_nearly(record, store.record) and not store.ahead

    @contextlib.asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        store = self._store
        lease = Lease.of_app(store.client, store.namespace, store.app)
        async with lease.held(patience=self._instance.app.wait_timeout, dead=self._mode.dead):
            if not await store.is_current():
                raise ChangedMeanwhileError("the record has changed since the plan was made")
            yield

    async def begin(self, planned: Planned, ledger: Ledger) -> None:
        """Record first: whatever a crash leaves in the cluster is already known to be ours."""
        instance, store, plan = self._instance, self._store, planned.plan
        await store.keep_generated({**instance.memory.generated, **planned.wish.rendered.generated})
        if instance.inherited:  # Before the record, after which the former name is not read again.
            await store.save_orders(instance.inherited.orders)
        # Repairing a field tells the record nothing new, and should not wait for a large save.
        news = any(not step.repair or step.action is not Action.UPDATE for step in plan.steps)
        if news or plan.removals or instance.inherited:
            await store.save(record_of(instance, planned.wish, plan, ledger))
        if former := instance.inherited:
            instance.inherited = None
            await former.erase()

    async def finish(self, result: Result, record: Record) -> Result:
        spent = self._spent(record)

        def without_spent(orders: Orders) -> Orders:
            return replace(orders, approved=tuple(t for t in orders.approved if t not in spent))

        try:
            await self._store.save(record)
            await self._store.change_orders(without_spent)
        except ReconcilerError as error:
            self._instance.expire()
            return replace(result, errors=(*result.errors, *error.problems))
        return result

    def _spent(self, record: Record) -> set[str]:
        """An approval ends once its change is made, or is no longer asked for."""
        return set(self._store.orders.approved) - {hold.token for hold in record.held}

    async def remember_failure(self, result: Result, revision: Revision) -> None:
        """For `status` and `history`. The cluster may be what failed, so this may fail too."""
        before = self._store.record
        if before and (record := with_history(before, result, revision)) != before:
            with contextlib.suppress(ReconcilerError):
                async with self.writing():
                    await self._store.save(record)


def _is_nearly(new: Record, old: Record) -> bool:
    """Checking an object or two again on later passes takes no more requests than one save."""
    stale = sum(member != old.members.get(key) for key, member in new.members.items())
    return stale <= 2 and new.revision == old.revision and _same_but_for_hints(new, old)


def _same_but_for_hints(new: Record, old: Record) -> bool:
    def essence(member: Member) -> Member:
        return replace(member, version="", marks="", content="")

    if replace(new, revision=old.revision, members=old.members) != old:
        return False
    return new.members.keys() == old.members.keys() and all(
        member is old.members[key] or essence(member) == essence(old.members[key])
        for key, member in new.members.items()
    )

"""When a pass saves its record, and under which Lease."""

import contextlib
from collections.abc import AsyncIterator
from dataclasses import replace

from reconciler.apply.ledger import Ledger
from reconciler.engine.bookkeeping import record_of, with_history
from reconciler.engine.instance import Instance, Wish
from reconciler.engine.planning import Planned
from reconciler.model.errors import ReconcilerError
from reconciler.model.results import Action, Result
from reconciler.record.lease import Lease
from reconciler.record.state import Orders, Record
from reconciler.record.store import ChangedMeanwhileError
from reconciler.source.sources import Revision


class Scribe:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._store = instance.store

    def has(self, record: Record, wish: Wish, *, lazily: bool) -> bool:
        """Whether the cluster already holds all that the pass would save."""
        store = self._store
        if lazily and store.record:
            record = replace(record, revision=store.record.revision)
        saved = wish.rendered.generated.items() <= store.generated.items()
        return record == store.record and saved and not self._spent(record)

    @contextlib.asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        store = self._store
        lease = Lease.of_app(store.client, store.namespace, store.app)
        async with lease.held(patience=self._instance.app.wait_timeout):
            if not await store.is_current():
                raise ChangedMeanwhileError("the record has changed since the plan was made")
            yield

    async def begin(self, planned: Planned, ledger: Ledger) -> None:
        """Record first: whatever a crash leaves in the cluster is already known to be ours."""
        instance, store, plan = self._instance, self._store, planned.plan
        await store.keep_generated({**instance.memory.generated, **planned.wish.rendered.generated})
        # Repairing a field tells the record nothing new, and should not wait for a large save.
        news = any(not step.repair or step.action is not Action.UPDATE for step in plan.steps)
        if news or plan.removals or instance.inherited:
            await store.save(record_of(instance, planned.wish, plan, ledger))
        if former := instance.inherited:
            await store.save_orders(former.orders)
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

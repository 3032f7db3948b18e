"""One pass over one app in one cluster: source, render, plan, apply, wait, prune, record."""

import contextlib
import time
from dataclasses import replace

from reconciler.apply.ledger import Ledger
from reconciler.apply.run import Run, awaited
from reconciler.engine.bookkeeping import record_of, with_history
from reconciler.engine.instance import Instance, Wish
from reconciler.engine.outcome import Concealing, concealer_for, failed, result_of
from reconciler.engine.planning import Mode, Planned, Surroundings, plan_revision, read_record
from reconciler.engine.record_saver import RecordSaver
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.results import Result
from reconciler.record.state import Record
from reconciler.record.store import ChangedMeanwhileError
from reconciler.source.revision import Revision
from reconciler.source.sources import is_live_folder

_RESTARTS = 3


async def run_pass(instance: Instance, mode: Mode, around: Surroundings) -> Result:
    """Every failure that a user can cause comes back in the Result."""
    for _ in range(_RESTARTS):
        with contextlib.suppress(ChangedMeanwhileError):
            return await _Pass(instance, mode, around).run()
        # The other writer may have had a newer commit, which we must not undo.
        instance.expire()
        instance.repos.forget(instance.app)
    problem = Problem("other passes kept changing the app's record", remedy="Try again.")
    return Result(instance.app.name, instance.connection.name, errors=(problem,))


class _Pass:
    def __init__(self, instance: Instance, mode: Mode, around: Surroundings) -> None:
        self._instance = instance
        # Whose settings the plan was made with.
        self._author = instance
        self._mode = mode
        self._around = around
        self._revision = Revision("")
        self._started = time.monotonic()
        self._seconds: dict[str, float] = {}

    async def run(self) -> Result:
        try:
            planned = await self._plan()
            self._seconds["plan"] = self._elapsed()
            if self._mode.dry_run:
                return result_of(self._base(), planned, None, concealer_for(planned))
            if self._is_rejected(planned):
                result = result_of(self._base(), planned, None, concealer_for(planned))
            else:
                return await self._apply(planned)
        except ChangedMeanwhileError:
            raise
        except ReconcilerError as error:
            self._instance.connection.discovery.expire()
            result = failed(self._base(), self._instance, error.problems)
        if not self._mode.dry_run:
            await RecordSaver(self._instance, self._mode).remember_failure(result, self._revision)
        return result

    def _elapsed(self) -> float:
        return round(time.monotonic() - self._started, 3)

    def _base(self) -> Result:
        app, cluster = self._instance.app.name, self._instance.connection.name
        seconds = {**self._seconds, "total": self._elapsed()}
        return Result(app, cluster, self._revision.id, self._mode.dry_run, seconds=seconds)

    def _is_rejected(self, planned: Planned) -> bool:
        return bool(planned.plan.rejections) and self._instance.app.on_error == "stop"

    async def _plan(self) -> Planned:
        instance, mode = self._instance, self._mode
        if mode.stay:
            planned = await self._plan_as_before()
            self._revision = planned.wish.revision
            return planned
        try:
            planned = await plan_revision(instance, self._wanted(), mode, self._around)
        except ReconcilerError as error:
            if (fallback := await self._plan_last_good(error.problems)) is None:
                raise
            return fallback
        if not self._is_rejected(planned):
            instance.last_good = planned.wish
            return planned
        problems = tuple(map(concealer_for(planned).problem, planned.plan.rejections))
        return await self._plan_last_good(problems) or planned

    async def _wanted(self) -> Wish:
        instance = self._instance
        repos, app = instance.repos, instance.app
        repos.prefetch(app)
        await read_record(instance, self._mode)
        pin = instance.memory.orders.pin
        self._revision = await (repos.pinned(app, pin) if pin else repos.head(app))
        return await instance.wish(self._revision, self._mode.earlier)

    async def _plan_last_good(self, problems: tuple[Problem, ...]) -> Planned | None:
        """The broken revision's problems stay in the plan, so the pass fails and prunes nothing."""
        if not self._mode.enforce_last_good:
            return None
        try:
            planned = await self._plan_as_before()
        except ReconcilerError:
            return None
        planned.plan.failures[:0] = problems
        return None if self._is_rejected(planned) else planned

    async def _plan_as_before(self) -> Planned:
        """A child's earlier definition may only repair, so that it never undoes a later one."""
        if former := self._around.former():
            self._author, self._mode = former, replace(self._mode, stay=True)
        planned = await plan_revision(self._author, self._last_good(), self._mode, self._around)
        self._author.last_good = self._instance.last_good = planned.wish
        return planned

    async def _last_good(self) -> Wish:
        instance = self._author
        await instance.loaded()
        record, known = instance.memory.record, instance.last_good
        if known and (is_live_folder(instance.app) or not instance.app.repo):
            return known
        if record is None or not record.revision or record.source != instance.source:
            raise ReconcilerError("there is no earlier revision")
        if known and known.revision.id == record.revision:
            return await instance.wish(known.revision)
        return await instance.wish(await instance.repos.pinned(instance.app, record.revision))

    async def _apply(self, planned: Planned) -> Result:
        instance, plan, mode = self._author, planned.plan, self._mode
        if mode.stay and (before := instance.memory.record):
            plan.holds = list(before.held)  # They, and their approvals, are the newest revision's.
        saver, concealer = RecordSaver(instance, mode), concealer_for(planned)
        ledger = Ledger.opening(plan, Concealing(mode.progress, concealer))
        self._instance.members = ledger.members
        run = Run(planned.context, plan, ledger, self._around.judge, mode.interrupt)

        def conclude() -> tuple[Result, Record]:
            result = result_of(self._base(), planned, ledger, concealer)
            record = record_of(instance, planned.wish, plan, ledger)
            record = replace(record, health=result.health or "")
            return result, with_history(record, result, self._revision)

        busy = (
            plan.steps
            or plan.removals
            or plan.kept
            or any(not needed.met for needed in plan.preconditions)
            or awaited(plan, ledger)
        )
        if not busy:
            result, record = conclude()
            if saver.can_skip(record, planned.wish):
                return result
        async with saver.writing():
            await saver.begin(planned, ledger)
            await run.carry_out()
            result, record = conclude()
            return await saver.finish(result, record)

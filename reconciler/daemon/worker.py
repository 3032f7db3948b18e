"""Decides when one app's passes run in one cluster. Reasons that arrive together share a pass."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from functools import partial

from reconciler.apply.ledger import Progress
from reconciler.daemon.heartbeat import Heartbeat
from reconciler.daemon.logs import log
from reconciler.daemon.record_follower import RecordFollower
from reconciler.daemon.session import Session
from reconciler.daemon.suspects import Suspects
from reconciler.daemon.timetable import Timetable
from reconciler.engine.endings import has_landed, is_settled
from reconciler.engine.gate import OnWaiting
from reconciler.engine.instance import Instance
from reconciler.engine.planning import Mode
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.health import Verdict
from reconciler.model.objects import Key
from reconciler.model.results import Result
from reconciler.model.tasks import wait_for
from reconciler.report.crash import crash_report
from reconciler.settings.placement import Slot


class Why(Enum):
    SOURCE = auto()  # A commit, an edit to a folder, a new config.
    ORDERS = auto()
    RECHECK = auto()  # The schedule, a retry, an object that has become healthy.
    DRIFT = auto()


class Worker:
    """Outlives connections, so that the last result is there to show while a cluster is away."""

    def __init__(
        self,
        slot: Slot,
        blocker: Callable[["Worker"], Slot | None],
        report: Callable[["Worker", Result | None], None],
    ) -> None:
        """`report` is called on each change of state, with the result before, if that changed."""
        self.slot = slot
        self.result: Result | None = None
        self.finished_at = 0.0
        self.busy = False
        # The dependency that the newest revision is waiting for.
        self.blocked_by: Slot | None = None
        self.session: Session | None = None
        self._blocker = blocker
        self._report = report
        self._reasons: set[Why] = set()
        self._running: set[Why] = set()
        self._wake = asyncio.Event()
        self._interrupt = asyncio.Event()
        self._in_wait = self._retired = self._stirred = False
        self._was_ours = True
        self._follower = RecordFollower()
        self._suspects = Suspects()
        self._timetable = Timetable()
        self._heartbeat = Heartbeat(Progress())

    @property
    def instance(self) -> Instance | None:
        return self.session.fleet.instances.get(self.slot) if self.session else None

    @property
    def name(self) -> str:
        return self.instance.app.name if self.instance else self.slot.app

    @property
    def ready(self) -> bool:
        """Whether dependants may go ahead: the newest revision has landed, with no error."""
        behind = self.blocked_by or Why.SOURCE in self._reasons | self._running
        return not behind and self.result is not None and has_landed(self.result)

    @property
    def is_ours(self) -> bool:
        """False while another replica works on the app."""
        return self.session is None or self.session.owns(self.slot)

    @property
    def fights(self) -> int:
        return len(self._suspects.fights.problems())

    @property
    def stuck(self) -> bool:
        instance = self.instance
        return self.busy and instance is not None and self._heartbeat.has_stopped(instance)

    def poke(self, why: Why) -> None:
        self._reasons.add(why)
        self._wake.set()
        if why is not Why.RECHECK:
            self._interrupt.set()

    def retire(self) -> None:
        """Ends a running wait, and starts no further pass."""
        self._retired = True
        self._interrupt.set()

    def tick(self) -> None:
        """On the schedule. Where the watches have seen nothing, a pass could find nothing."""
        result, instance, session = self.result, self.instance, self.session
        quiet = (
            result and instance and session and is_settled(result) and session.sees_all_of(instance)
        )
        stirred = self._stirred or self.fights or self._timetable.full_check_due
        if not self.busy and (stirred or not quiet):
            self.poke(Why.RECHECK)

    def regrouped(self) -> None:
        """Replicas have come or gone. Ends a wait that the app's new replica is to take over."""
        if self.is_ours != self._was_ours:
            self._was_ours = self.is_ours
            self.poke(Why.SOURCE)

    def suspect(self, key: Key) -> None:
        """A watch saw one of the app's objects change, perhaps by our own hand."""
        self._suspects.add(key)
        self._stirred = True
        if self._in_wait:
            self._look_for_drift()
        self._wake.set()

    def health_changed(self, key: Key, verdict: Verdict | None) -> None:
        """What a pass gave up waiting for may have come right since."""
        member = self.instance.members.get(key) if self.instance else None
        gave_up = not self.busy and self.result is not None and self.result.errors
        if gave_up and member and member.pending and verdict and verdict.settled:
            self.poke(Why.RECHECK)

    def record_moved(self, *, orders: bool) -> None:
        self._follower.moved = True
        self._wake.set()
        if orders and self.busy:
            self.poke(Why.ORDERS)

    def fail(self, error: ReconcilerError) -> None:
        """For a cluster that cannot be reached."""
        revision = self.result.revision if self.result else ""
        cluster = self.result.cluster if self.result else self.slot.cluster
        self._finish(Result(self.name, cluster, revision, errors=error.problems))

    async def serve(self, session: Session) -> None:
        """Runs until it is cancelled."""
        if self.session or self.result:
            self._follower.lost_track()
        self.session = session
        self._was_ours = self.is_ours
        instance = await session.fleet.instance(self.slot)
        instance.expire()
        self.poke(Why.SOURCE)
        try:
            while True:
                await wait_for(self._wake, self._sleep())
                self._wake.clear()
                await self._turn(session, instance)
        finally:
            self.busy = self._in_wait = False

    def _sleep(self) -> float | None:
        times = (self._suspects.next_look(), self._timetable.due_at)
        soonest = min((moment for moment in times if moment is not None), default=None)
        return None if soonest is None else max(soonest - time.monotonic(), 0)

    async def _turn(self, session: Session, instance: Instance) -> None:
        if await self._follower.catch_up(instance):
            self._reasons.add(Why.ORDERS)
        self._look_for_drift()
        if self._timetable.take_due():
            self._reasons.add(Why.RECHECK)
        if not self.is_ours:
            self._reasons.clear()
            self.result = self.blocked_by = None
            self._report(self, None)
        elif self._reasons:
            await self._pass(session, instance)

    def _look_for_drift(self) -> None:
        instance, session = self.instance, self.session
        if instance and session and self._suspects.call_for_repair(instance, session.watches):
            self.poke(Why.DRIFT)

    async def _pass(self, session: Session, instance: Instance) -> None:
        async with contextlib.AsyncExitStack() as stack:
            progress: Progress = OnWaiting(Progress(), self._now_waiting)
            if self._reasons != {Why.DRIFT}:
                progress = await stack.enter_async_context(session.gate.admit(progress))
            reasons, self._reasons = self._reasons, set()
            if self._retired or not self._may_run(session, instance, reasons):
                self._report(self, self.result)
                return
            self._running = reasons
            instance.repos.distrust(instance.app, self._follower.doubt_before)
            result = await self._run(session, self._mode(session, instance, progress))
        self._suspects.fights.note(result.made, time.monotonic())
        self._timetable.plan(result, instance)
        fights = self._suspects.fights.problems()
        self._finish(replace(result, warnings=(*result.warnings, *fights)))
        await session.watch_members(instance)

    def _may_run(self, session: Session, instance: Instance, reasons: set[Why]) -> bool:
        """An app that waits for another keeps to the revision it has. A rollback does not wait."""
        blocker = None if session.dry_run or instance.memory.orders.pin else self._blocker(self)
        if blocker and blocker != self.blocked_by:
            log.info("waiting for a dependency", app=self.name, dependency=blocker.app)
        self.blocked_by = blocker
        record = instance.memory.record
        if blocker is None or not (record and record.revision and record.source == instance.source):
            return blocker is None
        # At the start every dependency is behind for a moment, so that alone calls for no pass.
        return Why.SOURCE not in reasons or Why.DRIFT in reasons

    def _mode(self, session: Session, instance: Instance, progress: Progress) -> Mode:
        recheck = Why.RECHECK in self._running
        full = self._timetable.take_full_check(instance.members) if recheck else frozenset()
        self._interrupt = asyncio.Event()
        self._heartbeat = Heartbeat(progress)
        return Mode(
            dry_run=session.dry_run,
            full=full.__contains__,
            enforce_last_good=not session.dry_run,
            stay=self.blocked_by is not None,
            lazy_record=not full,
            put_off=lambda key: self._suspects.fights.not_before(key) > time.monotonic(),
            watched=partial(session.watches.fresh, apps=instance.owner.names),
            dead=session.dead,
            interrupt=self._interrupt,
            progress=self._heartbeat,
        )

    async def _run(self, session: Session, mode: Mode) -> Result:
        self.busy, self._stirred = True, False
        self._report(self, self.result)
        try:
            return await session.run(self.slot, mode)
        except Exception as error:  # A fault of ours in one app's pass must not end the others.
            return Result(self.name, self.slot.cluster, errors=(Problem(crash_report(error)),))
        finally:
            self.busy = self._in_wait = False
            self._running = set()

    def _now_waiting(self) -> None:
        if not self._in_wait:
            self._in_wait = True
            self._look_for_drift()

    def _finish(self, result: Result) -> None:
        before, self.result, self.finished_at = self.result, result, time.time()
        self._report(self, before)

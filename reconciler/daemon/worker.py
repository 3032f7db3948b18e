"""Decides when one app's passes run in one cluster. Reasons that arrive together share a pass."""

import asyncio
import contextlib
import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum, auto

from reconciler.apply.ledger import Progress
from reconciler.daemon.fights import Fights
from reconciler.daemon.pulse import Pulse
from reconciler.daemon.watches import Watches
from reconciler.engine.fleet import Fleet
from reconciler.engine.gate import Gate, OnWaiting
from reconciler.engine.instance import Instance
from reconciler.engine.planning import Mode
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.health import Verdict
from reconciler.model.objects import Key
from reconciler.model.results import Action, Result
from reconciler.model.tasks import wait_for
from reconciler.plan.fingerprint import same_marks
from reconciler.report.crash import crash_report
from reconciler.settings.placement import Slot

_FULL_CHECK_EVERY = 3600
_FIRST_RETRY = 2
_LONGEST_RETRY = 300


class Why(Enum):
    SOURCE = auto()  # A commit, an edit to a folder, a new config.
    ORDERS = auto()
    RECHECK = auto()  # The schedule, a retry, an object that has become healthy.
    DRIFT = auto()


@dataclass(frozen=True)
class Shift:
    """What the workers of a cluster share while the daemon is connected to it."""

    fleet: Fleet
    watches: Watches
    gate: Gate
    dry_run: bool
    owns: Callable[[Slot], bool]
    dead: Callable[[str], bool]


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
        self.shift: Shift | None = None
        self._blocker = blocker
        self._report = report
        self._reasons: set[Why] = set()
        self._running: set[Why] = set()
        self._wake = asyncio.Event()
        self._interrupt = asyncio.Event()
        self._in_wait = False
        self._retired = False
        self._record_moved = False
        self._suspects: set[Key] = set()
        self._stirred = False
        self._fights = Fights()
        self._pulse = Pulse(Progress())
        self._failures = 0
        self._retry_at: float | None = None
        self._full_at = _next_full_check()

    @property
    def instance(self) -> Instance | None:
        return self.shift.fleet.instances.get(self.slot) if self.shift else None

    @property
    def ready(self) -> bool:
        """Whether dependants may go ahead: the newest revision has landed, with no error."""
        behind = self.blocked_by or Why.SOURCE in self._reasons | self._running
        result = self.result
        return not behind and result is not None and not (result.errors or result.superseded)

    @property
    def is_ours(self) -> bool:
        """False while another replica works on the app."""
        return self.shift is None or self.shift.owns(self.slot)

    @property
    def fights(self) -> int:
        return len(self._fights.problems())

    @property
    def stuck(self) -> bool:
        instance = self.instance
        return self.busy and instance is not None and self._pulse.has_stopped(instance)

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
        if not self.busy and (
            self._stirred or self._full_at < time.monotonic() or not self._is_quiet()
        ):
            self.poke(Why.RECHECK)

    def _is_quiet(self) -> bool:
        result, instance, shift = self.result, self.instance, self.shift
        if result is None or instance is None or shift is None:
            return False
        held = any(change.action is Action.HELD or result.dry_run for change in result.changes)
        unsettled = held or result.errors or result.notes or result.unrepaired
        return (
            not unsettled
            and instance.is_all_watchable()
            and all(map(shift.watches.covers, instance.members))
        )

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
        self._record_moved = True
        self._wake.set()
        if orders and self.busy:
            self.poke(Why.ORDERS)

    def fail(self, error: ReconcilerError) -> None:
        """For a cluster that cannot be reached."""
        revision = self.result.revision if self.result else ""
        cluster = self.result.cluster if self.result else self.slot.cluster
        self._finish(Result(self.name, cluster, revision, errors=error.problems))

    @property
    def name(self) -> str:
        return self.result.app if self.result else self.slot.app

    async def serve(self, shift: Shift) -> None:
        """Runs until it is cancelled."""
        self.shift = shift
        instance = await shift.fleet.instance(self.slot)
        instance.expire()
        self.poke(Why.SOURCE)
        try:
            while True:
                await wait_for(self._wake, self._sleep())
                self._wake.clear()
                await self._turn(shift, instance)
        finally:
            self.busy = self._in_wait = False

    def _sleep(self) -> float | None:
        times = [*map(self._fights.not_before, self._suspects), self._retry_at]
        soonest = min((moment for moment in times if moment is not None), default=None)
        return None if soonest is None else max(soonest - time.monotonic(), 0)

    async def _turn(self, shift: Shift, instance: Instance) -> None:
        await self._follow_record(instance)
        self._look_for_drift()
        if self._retry_at is not None and self._retry_at <= time.monotonic():
            self._retry_at = None
            self._reasons.add(Why.RECHECK)
        if not shift.owns(self.slot):
            self._reasons.clear()
            self._report(self, self.result)
        elif self._reasons:
            await self._pass(shift, instance)

    async def _follow_record(self, instance: Instance) -> None:
        """Another replica, a one-shot sync or an operator may have written to it."""
        with contextlib.suppress(ReconcilerError):  # The pass reads it again, and reports that.
            moved, self._record_moved = self._record_moved, False
            await instance.loaded()
            if moved and not await instance.store.is_current():
                self._reasons.add(Why.ORDERS)
                instance.expire()
                await instance.loaded()

    def _look_for_drift(self) -> None:
        now = time.monotonic()
        drifted = set(filter(self._has_drifted, self._suspects))
        self._suspects = {key for key in drifted if self._fights.not_before(key) > now}
        if drifted - self._suspects:
            self.poke(Why.DRIFT)

    def _has_drifted(self, key: Key) -> bool:
        """Any edit that a pass would undo moves a field away from our manager or to kubectl's."""
        instance = self.instance
        if self.shift is None or instance is None or instance.last_good is None:
            return False
        member, target = instance.members.get(key), instance.last_good.desired.targets.get(key)
        if member is None or target is None or not member.marks or target.manifest.hook:
            return False
        seen = self.shift.watches.get(key)
        return seen is None or not same_marks(member, seen, target.body)

    async def _pass(self, shift: Shift, instance: Instance) -> None:
        only_drift = self._reasons == {Why.DRIFT}
        async with contextlib.AsyncExitStack() as stack:
            progress: Progress = OnWaiting(Progress(), self._now_waiting)
            if not only_drift:
                progress = await stack.enter_async_context(shift.gate.admit(progress))
            self.blocked_by = None if shift.dry_run else self._blocker(self)
            self._running, self._reasons = self._reasons, set()
            repairing = Why.DRIFT in self._running and instance.memory.record
            if self._retired or (self.blocked_by and not repairing):
                self._running = set()
                self._report(self, self.result)
                return
            result = await self._run(shift, self._mode(shift, progress))
        self._fights.note(() if shift.dry_run else result.changes, time.monotonic())
        self._plan_retry(result)
        self._finish(replace(result, warnings=(*result.warnings, *self._fights.problems())))
        await self._watch_members(shift, instance)

    def _mode(self, shift: Shift, progress: Progress) -> Mode:
        full = Why.RECHECK in self._running and self._full_at < time.monotonic()
        if full:
            self._full_at = _next_full_check()
        self._interrupt = asyncio.Event()
        self._pulse = Pulse(progress)
        return Mode(
            dry_run=shift.dry_run,
            full=full,
            enforce_last_good=not shift.dry_run,
            stay=self.blocked_by is not None,
            lazy_record=not full,
            watched=shift.watches.fresh,
            dead=shift.dead,
            interrupt=self._interrupt,
            progress=self._pulse,
        )

    async def _run(self, shift: Shift, mode: Mode) -> Result:
        self.busy, self._stirred = True, False
        self._report(self, self.result)
        try:
            return await shift.fleet.run(self.slot, mode)
        except Exception as error:  # A fault of ours in one app's pass must not end the others.
            return Result(self.name, self.slot.cluster, errors=(Problem(crash_report(error)),))
        finally:
            self.busy = self._in_wait = False
            self._running = set()

    def _now_waiting(self) -> None:
        if not self._in_wait:
            self._in_wait = True
            self._look_for_drift()

    def _plan_retry(self, result: Result) -> None:
        self._failures = self._failures + 1 if result.errors else 0
        delay = min(_FIRST_RETRY * 2 ** min(self._failures, 10), _LONGEST_RETRY)
        self._retry_at = time.monotonic() + delay if result.errors else None
        pause = self.instance.store.orders.pause if self.instance else None
        if pause and pause.active and pause.until and not result.errors:
            self._retry_at = time.monotonic() + pause.until - time.time()

    def _finish(self, result: Result) -> None:
        before, self.result, self.finished_at = self.result, result, time.time()
        self._report(self, before)

    async def _watch_members(self, shift: Shift, instance: Instance) -> None:
        """The pass may have brought kinds that could not be watched before it."""
        with contextlib.suppress(ReconcilerError):
            unwatched = {key[:3]: key for key in instance.members if not shift.watches.covers(key)}
            for key in unwatched.values():
                catalog = await instance.connection.discovery.catalog()
                if resource := catalog.preferred(key.group, key.kind):
                    await shift.watches.fresh(resource, frozenset({key.namespace}))


def _next_full_check() -> float:
    """Spread out, so that a thousand apps do not all have theirs at once."""
    return time.monotonic() + _FULL_CHECK_EVERY * random.uniform(0.75, 1)

"""Waits, by watch, until live objects reach a goal, fail for good or run out of time."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from reconciler.apply.ledger import Progress
from reconciler.kube.client import Client
from reconciler.kube.errors import ApiError
from reconciler.kube.mirror import Mirror
from reconciler.kube.reads import Scope, get
from reconciler.model.errors import ReconcilerError
from reconciler.model.health import Health, Verdict
from reconciler.model.objects import Key, Obj
from reconciler.model.results import Waited
from reconciler.model.tasks import cancel, each, grouped

_UNSEEN = Verdict(Health.PROGRESSING, "has not been seen yet")


class SupersededError(Exception):
    """A newer pass is waiting to run."""


@dataclass(frozen=True, slots=True)
class Goal:
    key: Key
    scope: Scope
    judge: Callable[[Obj | None], Verdict]
    timeout: float
    # Any object in the scope will do, and the key is only a name for them.
    by_any: bool = False


@dataclass(frozen=True)
class Watcher:
    client: Client
    poll_seconds: float
    interrupt: asyncio.Event
    progress: Progress

    async def until(self, goals: list[Goal]) -> list[Waited]:
        """How each goal ended. The first failure ends the wait, and leaves the rest out."""
        if not goals:
            return []
        wait = _Wait(self, goals)
        scopes = grouped(goals, lambda goal: goal.scope).items()
        tasks = [asyncio.create_task(wait.follow(scope, own)) for scope, own in scopes]
        ending = [asyncio.create_task(event.wait()) for event in (wait.over, self.interrupt)]
        try:
            while not wait.over.is_set():
                if self.interrupt.is_set():
                    raise SupersededError
                done, _ = await asyncio.wait(
                    [*tasks, *ending], timeout=wait.time_left(), return_when=asyncio.FIRST_COMPLETED
                )
                for task in done:
                    task.result()
                wait.expire()
        finally:
            await cancel(*tasks, *ending)
        return wait.ended


class _Wait:
    def __init__(self, watcher: Watcher, goals: list[Goal]) -> None:
        self._watcher = watcher
        self._started = time.monotonic()
        self._open = {goal.key: (goal, _UNSEEN) for goal in goals}
        self.ended: list[Waited] = []
        self.over = asyncio.Event()

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def _patience(self, goal: Goal, verdict: Verdict) -> float:
        """However short the time-out, an object gets one look."""
        return max(goal.timeout, 5) if verdict is _UNSEEN else goal.timeout

    def time_left(self) -> float:
        soonest = min((self._patience(*pair) for pair in self._open.values()), default=0)
        return min(1, max(0, soonest - self._elapsed()))

    def expire(self) -> None:
        for goal, verdict in list(self._open.values()):
            if self._elapsed() >= self._patience(goal, verdict):
                self._end(goal, verdict)

    def _end(self, goal: Goal, verdict: Verdict) -> None:
        del self._open[goal.key]
        self.ended.append(Waited(goal.key, verdict, self._elapsed()))
        if not self._open or not verdict.settled:
            self.over.set()

    def _note(self, goal: Goal, verdict: Verdict) -> None:
        if goal.key not in self._open:
            return
        if verdict.settled or verdict.terminal:
            self._end(goal, verdict)
        else:
            self._open[goal.key] = goal, verdict
            self._watcher.progress.waiting(len(self._open), goal.key, verdict)

    async def follow(self, scope: Scope, goals: list[Goal]) -> None:
        """Runs until it is cancelled."""
        by_key = {goal.key: goal for goal in goals}
        by_any = next((goal for goal in goals if goal.by_any), None)

        def keep(obj: Obj) -> Verdict | None:
            goal = by_key.get(Key.of(obj), by_any)
            return goal.judge(obj) if goal else None

        def changed(key: Key, _: Verdict | None, verdict: Verdict | None) -> None:
            if goal := by_key.get(key, by_any):
                self._note(goal, verdict or goal.judge(None))

        mirror = Mirror(self._watcher.client, scope, keep, changed, self._watcher.poll_seconds)
        try:
            await mirror.start()
            for goal in goals:
                if not (mirror.items if goal.by_any else goal.key in mirror.items):
                    self._note(goal, goal.judge(None))
            await asyncio.Event().wait()
        except ApiError:
            if by_any:
                raise
            await self._poll(goals)
        finally:
            await mirror.stop()

    async def _poll(self, goals: list[Goal]) -> None:
        """For credentials that may get an object and may not list its kind."""
        while True:
            await each((goal for goal in goals if goal.key in self._open), self._look)
            await asyncio.sleep(self._watcher.poll_seconds)

    async def _look(self, goal: Goal) -> None:
        key = goal.key
        try:
            live = await get(self._watcher.client, goal.scope.resource, key.namespace, key.name)
            self._note(goal, goal.judge(live))
        except ReconcilerError as error:
            self._note(goal, Verdict(Health.PROGRESSING, f"cannot be read: {error}"))

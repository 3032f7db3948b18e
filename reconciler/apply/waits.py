"""The waits of one pass, entered in its ledger."""

from dataclasses import dataclass, replace

from reconciler.apply.diagnosis import diagnose
from reconciler.apply.goals import Goals
from reconciler.apply.ledger import Ledger
from reconciler.apply.watching import Goal, Watcher
from reconciler.model.errors import Problem
from reconciler.model.objects import Key, Origin
from reconciler.model.results import Waited
from reconciler.model.tasks import each
from reconciler.plan.changes import removes_itself
from reconciler.plan.steps import Plan, Removal
from reconciler.plan.targets import Target

# A diagnosis takes a few requests, and the first few tell the story.
_DIAGNOSED = 10
# The recorded version of a failed Job that removes itself, so that its absence is no success.
_FAILED = "failed"


@dataclass(frozen=True)
class Waits:
    plan: Plan
    ledger: Ledger
    goals: Goals
    watcher: Watcher

    async def for_health(self, targets: list[Target]) -> bool:
        """A wait stays pending in the record until it succeeds here."""
        members = self.ledger.members
        ended = await self.reach(await each(targets, self._health_goal))
        self.ledger.waits += ended
        for waited in ended:
            if waited.verdict.settled:
                self.ledger.settled(waited.key)
            elif waited.verdict.terminal and removes_itself(self.plan.targets[waited.key]):
                members[waited.key] = replace(members[waited.key], version=_FAILED)
        return all(waited.verdict.settled for waited in ended)

    async def _health_goal(self, target: Target) -> Goal:
        member = self.ledger.members[target.key]
        failed = member.version == _FAILED
        return await self.goals.healthy(target, marked=not member.borrowed, failed=failed)

    async def for_deletion(self, removals: list[Removal]) -> None:
        goals = [self.goals.gone(r.resource, r.live, r.options.wait_timeout) for r in removals]
        for waited in await self.reach(goals):
            if waited.verdict.settled:
                self.ledger.members.pop(waited.key, None)

    async def reach(self, goals: list[Goal]) -> list[Waited]:
        """A goal that is missed is an error in the ledger."""
        ended = await self.watcher.until(goals)
        by_key = {goal.key: goal for goal in goals}
        missed = [waited for waited in ended if not waited.verdict.settled]
        causes = await each(missed[:_DIAGNOSED], lambda waited: self._causes(by_key[waited.key]))
        for position, waited in enumerate(missed):
            found = causes[position] if position < _DIAGNOSED else []
            self.ledger.errors.append(self._problem(waited, by_key[waited.key], found))
        return ended

    async def _causes(self, goal: Goal) -> list[str]:
        if goal.by_any:
            return []
        return await diagnose(self.watcher.client, goal.scope.resource, goal.key)

    def _problem(self, waited: Waited, goal: Goal, causes: list[str]) -> Problem:
        verdict = waited.verdict
        ending = "has failed" if verdict.terminal else f"gave up waiting after {goal.timeout:g} s"
        message = "; ".join([f"{ending}: {verdict.message or verdict.health}", *causes])
        return Problem(message, self._origin(waited.key), waited.key)

    def _origin(self, key: Key) -> Origin | None:
        if target := self.plan.targets.get(key):
            return target.manifest.origin
        return next((p.origin for p in self.plan.preconditions if p.key == key), None)

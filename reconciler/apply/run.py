"""Carries out a plan: each wave's stages, its wait, then the prune."""

import asyncio
from collections.abc import Callable
from itertools import compress

from reconciler.apply.goals import Goals
from reconciler.apply.hooks import Hooks
from reconciler.apply.ledger import Ledger
from reconciler.apply.waits import Waits
from reconciler.apply.watching import SupersededError, Watcher
from reconciler.apply.writer import Writer
from reconciler.health.judge import Judge
from reconciler.kube.writes import create_namespace
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import CRD
from reconciler.model.results import Action
from reconciler.model.tasks import each, grouped
from reconciler.plan.context import Context
from reconciler.plan.order import HOOK_STAGE, LAST_STAGE, Phase, Rank
from reconciler.plan.steps import Plan, Removal, Step
from reconciler.plan.targets import Target


def awaited(plan: Plan, ledger: Ledger) -> list[Target]:
    """The objects whose health has not been seen since they were last written."""
    return [
        target
        for key, member in ledger.members.items()
        if member.pending
        and member.uid
        and (target := plan.targets.get(key))
        and target.options.wait
        and member.digest == target.digest
    ]


class Run:
    def __init__(
        self, context: Context, plan: Plan, ledger: Ledger, judge: Judge, interrupt: asyncio.Event
    ) -> None:
        client = context.connection.client
        watcher = Watcher(client, context.app.wait_sleep, interrupt, ledger.progress)
        self._context = context
        self._plan = plan
        self._ledger = ledger
        self._goals = Goals(client, judge, context.owner.selector)
        self._waits = Waits(plan, ledger, self._goals, watcher)
        self._writer = Writer(context, ledger, self._waits)
        self._hooks = Hooks(self._writer)
        self._todo = list(plan.steps)

    async def carry_out(self) -> None:
        """Whatever happens, the ledger tells what was done."""
        self._ledger.progress.planned(len(self._plan.steps) + len(self._plan.removals))
        try:
            await self._in_order()
        except SupersededError:
            self._ledger.superseded = True
        except ReconcilerError as error:
            self._ledger.errors += error.problems
        for key, member in self._ledger.members.items():
            target = self._plan.targets.get(key)
            if member.pending and target and not self._goals.has_health(target):
                self._ledger.settled(key)

    async def _in_order(self) -> None:
        plan = self._plan
        # Drift is repaired first, so that it never queues behind a slow rollout.
        await self._write(
            self._take(lambda s: s.repair and s.action is Action.UPDATE and not s.after)
        )
        if plan.new_namespace and self._todo:
            await create_namespace(self._context.connection.client, plan.new_namespace)
            self._writer.prepared()
        for rank in self._ranks():
            if self._halted:
                # One that is yet to be rehearsed waits for a stage that will not come.
                await self._write(self._take(lambda step: step.repair and not step.after))
                return
            await self._stage(rank)
        if self._flawless:
            pruned = [r for r in plan.removals if r.origin is None and not r.early]
            for removals in grouped(pruned, lambda removal: removal.rank).values():
                await self._remove(removals)
            await each(plan.kept, self._writer.let_go)

    @property
    def _halted(self) -> bool:
        return self._ledger.stopped and self._context.app.on_error == "stop"

    @property
    def _flawless(self) -> bool:
        """A pass with an error never deletes."""
        return not (self._ledger.errors or self._plan.rejections or self._plan.failures)

    def _ranks(self) -> list[Rank]:
        plan = self._plan
        ranks = {step.rank for step in self._todo} | {p.rank for p in plan.preconditions}
        ranks |= {removal.rank for removal in plan.removals if removal.origin or removal.early}
        waves = {rank.wave for rank in ranks} | {
            t.options.wave for t in awaited(plan, self._ledger)
        }
        return sorted(ranks | set(map(_wait_rank, waves)))

    def _take(self, wanted: Callable[[Step], bool]) -> list[Step]:
        taken = [step for step in self._todo if wanted(step)]
        self._todo = [step for step in self._todo if not wanted(step)]
        return taken

    async def _stage(self, rank: Rank) -> None:
        plan = self._plan
        await self._rehearse(self._take(lambda s: s.after is not None and s.after < rank))
        if self._halted:
            return
        await self._remove([r for r in plan.removals if r.rank == rank and (r.origin or r.early)])
        steps = self._take(lambda step: step.rank == rank)
        if rank.phase in (Phase.PRE_HOOKS, Phase.POST_HOOKS) or rank.stage == HOOK_STAGE:
            await each(steps, self._hooks.run, width=1)
            if self._ledger.stopped or all(step.rank[:2] != rank[:2] for step in self._todo):
                await self._hooks.clear()
        else:
            await self._write(steps)
        needed = [self._goals.met(p) for p in plan.preconditions if p.rank == rank]
        if not all(waited.verdict.settled for waited in await self._waits.reach(needed)):
            self._ledger.stopped = True
        if rank == _wait_rank(rank.wave) and not self._halted:
            await self._wait_for_wave(rank.wave)

    async def _rehearse(self, deferred: list[Step]) -> None:
        self._todo += [step for step in await each(deferred, self._writer.rehearse) if step]

    async def _write(self, steps: list[Step]) -> None:
        async def succeeds(step: Step) -> bool:
            """Lets go of the server's answer: thousands of them would be most of our memory."""
            return await self._writer.write(step) is not None

        done = list(compress(steps, await each(steps, succeeds)))
        # Even with waits off, a kind cannot be used before it is served.
        if crds := [step.target for step in done if step.key.group_kind == CRD]:
            self._ledger.stopped |= not await self._waits.for_health(crds)
            self._context.connection.discovery.expire()
        if done:
            self._writer.prepared()

    async def _wait_for_wave(self, wave: int) -> None:
        targets = [t for t in awaited(self._plan, self._ledger) if t.options.wave == wave]
        healthy = await self._waits.for_health(list(filter(self._goals.has_health, targets)))
        self._ledger.stopped |= not healthy

    async def _remove(self, removals: list[Removal]) -> None:
        if not removals or not self._flawless:
            return
        lingering = await each(removals, self._writer.remove)
        slow = [removal for removal, stays in zip(removals, lingering, strict=True) if stays]
        await self._waits.for_deletion([r for r in slow if r.options.wait or r.early])
        self._ledger.stopped |= not self._flawless
        self._writer.prepared()


def _wait_rank(wave: int) -> Rank:
    return Rank(wave, Phase.MAIN, LAST_STAGE + 9)

"""Runs a chart's hooks. They are waited for even with waits off: their point is the order."""

from dataclasses import replace

from reconciler.apply.writer import Writer
from reconciler.kube.writes import delete
from reconciler.model.objects import Key, Obj
from reconciler.model.results import Action
from reconciler.plan.steps import Claim, Step


class Hooks:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._created: dict[Key, Obj] = {}
        self._spent: list[Step] = []

    async def run(self, step: Step) -> None:
        writer, ledger, hook = self._writer, self._writer.ledger, step.target.manifest.hook
        if hook is None or ledger.stopped:
            return
        # One object may be both a pre and a post hook, and then its first run is in the way.
        if earlier := self._created.get(step.key):
            writes = writer.context.comparer.creation(step.target).writes
            step = replace(
                step, action=Action.RECREATE, live=earlier, writes=writes, claim=Claim.OWN
            )
        if (live := await writer.write(step)) is None:
            return
        self._created[step.key] = live
        writer.prepared()
        passed = step.key.kind not in ("Job", "Pod") or await writer.waits.for_health([step.target])
        if passed:
            ledger.ran(step)
        ledger.stopped |= not passed
        if hook.delete_on_success if passed else hook.delete_on_failure:
            self._spent.append(step)

    async def clear(self) -> None:
        """Only once their phase is over: a later hook may need an earlier one's account."""
        client = self._writer.context.connection.client
        while self._spent:
            step = self._spent.pop()
            uid = self._created[step.key]["metadata"]["uid"]
            await delete(client, step.target.resource, step.key, {"uid": uid})

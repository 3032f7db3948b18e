"""Finds what one object's write would change, by a dry run, so that defaults are never drift."""

from dataclasses import dataclass, replace

from reconciler.kube.client import Client, Reply
from reconciler.kube.errors import ApiError
from reconciler.kube.reads import get
from reconciler.kube.writes import Verb, Write, send
from reconciler.model.fields import with_field, without_field
from reconciler.model.objects import Obj
from reconciler.model.options import Strategy
from reconciler.model.results import Action
from reconciler.plan import rejections, strategies
from reconciler.plan.carry import across_stop, born_stopped, carried
from reconciler.plan.diff import content, differences
from reconciler.plan.guess import guess
from reconciler.plan.handover import Handover, hand_over
from reconciler.plan.managers import stripped
from reconciler.plan.marks import Owner
from reconciler.plan.overlay import left_git, overlay
from reconciler.plan.steps import Claim, Step
from reconciler.plan.targets import Target

_ATTEMPTS = 5


@dataclass(frozen=True)
class Comparer:
    client: Client
    owner: Owner
    # Unknown fields are left out with a warning, in place of being an error.
    lenient: bool = False

    def creation(self, target: Target) -> Step:
        body = born_stopped(target, self.owner.mark(target.key, target.body))
        write = strategies.creation(body, target.options.strategy[0])
        return Step(Action.CREATE, target, target.rank, (write,))

    async def rehearse(self, step: Step) -> Step:
        """The step as the server would take it now. Raises ApiError if it would not.

        An update that comes back with no fields would change nothing.
        """
        dropped: list[str] = []
        while True:
            try:
                done = await (
                    self._update(step) if step.action is Action.UPDATE else self._create(step)
                )
                notes = (f"unknown field {field.lstrip('.')} was left out" for field in dropped)
                return replace(done, warnings=(*notes, *done.warnings), after=None)
            except ApiError as error:
                body = step.target.body
                for field in rejections.unknown_fields(error) if self.lenient else ():
                    body = rejections.without_unknown(body, field)
                    dropped.append(field)
                if body == step.target.body:
                    raise
                step = replace(step, target=replace(step.target, body=body))

    def guessed(self, step: Step, *, edited: bool) -> Step:
        """The step with the fields that a local comparison finds."""
        if step.action is not Action.UPDATE or step.live is None:
            return step
        body = self._body(step, step.live)
        drop = self._handover(step, body, step.live, removing=True).drop
        return self._with_fields(step, step.live, guess(step.live, body, drop, edited=edited))

    async def _dry_run(self, target: Target, write: Write) -> Reply:
        return await send(self.client, target.resource, target.key, write, dry_run=True)

    async def _create(self, step: Step) -> Step:
        writes = self.creation(step.target).writes
        if step.live is None:
            warnings = (await self._dry_run(step.target, writes[0])).warnings
            return replace(step, writes=writes, warnings=warnings)
        try:
            await self._dry_run(step.target, Write(Verb.CREATE, writes[0].body))
        except ApiError as error:
            # The server validates before it looks for the name, or for the object's own ports.
            if not (error.conflict or _holds_what_is_taken(step.live, writes[0].body, error)):
                raise
        return replace(step, writes=writes)

    async def _update(self, step: Step) -> Step:
        """Starts over when the object changes underneath, so the diff shows only our part."""
        target = step.target
        attempts = _ATTEMPTS
        while step.live is not None:
            attempts -= 1
            try:
                done, based_on = await self._update_once(step, step.live)
                if not done.fields or not attempts or based_on == _version(step.live):
                    return done
            except ApiError as error:
                if not attempts or not (error.conflict or error.missing):
                    raise
                done = step
            fresh = await get(self.client, target.resource, target.key.namespace, target.key.name)
            if done is not step and fresh and content(fresh) == content(step.live):
                return done
            step = replace(step, live=fresh)
        return await self._create(replace(step, action=Action.CREATE, claim=Claim.OWN, fields=()))

    async def _update_once(self, step: Step, live: Obj) -> tuple[Step, str]:
        try:
            done, predicted = await self._by_first_strategy(step, live)
        except ApiError as error:
            may_recreate = step.target.options.recreate and step.claim is not Claim.BORROW
            if not (may_recreate and rejections.is_immutable(error)):
                raise
            return await self._recreation(step, live, error), _version(live)
        return self._with_fields(done, live, predicted), _version(predicted)

    async def _recreation(self, step: Step, live: Obj, error: ApiError) -> Step:
        fields = ", ".join(dict.fromkeys(cause.field for cause in error.causes))
        # A new object must not lose what the old one was keeping, such as a generated password.
        body = carried(step.target, step.target.body, live)
        return await self._create(
            replace(
                self.guessed(step, edited=True),
                action=Action.RECREATE,
                target=replace(step.target, body=body),
                reason=f"{fields} cannot be changed in place",
            )
        )

    async def _by_first_strategy(self, step: Step, live: Obj) -> tuple[Step, Obj]:
        *first, last = step.target.options.strategy
        for strategy in first:
            try:
                return await self._by_strategy(step, live, strategy)
            except ApiError as error:
                if error.code != 415:
                    raise
        return await self._by_strategy(step, live, last)

    async def _by_strategy(self, step: Step, live: Obj, strategy: Strategy) -> tuple[Step, Obj]:
        body = self._body(step, live)
        write = strategies.update(strategy, body, live)
        handover = self._handover(step, body, live, removing=True)
        warnings: tuple[str, ...] = ()
        if handover.drop:
            try:
                reply = await self._dry_run_removing(step.target, write, live, handover)
                return _with_writes(step, handover, write, reply.warnings), reply.body
            except ApiError as error:
                if error.code not in (400, 403, 422):
                    raise
                warnings = (f"fields that Git does not name could not be removed: {error.message}",)
                handover = self._handover(step, body, live, removing=False)
        reply = await self._dry_run(step.target, write)
        predicted = stripped(reply.body, handover.drop)
        return _with_writes(step, handover, write, (*warnings, *reply.warnings)), predicted

    async def _dry_run_removing(
        self, target: Target, write: Write, live: Obj, handover: Handover
    ) -> Reply:
        """Two writes cannot be dry-run in a row, so their joint result is dry-run as one PUT."""
        try:
            merged = stripped((await self._dry_run(target, write)).body, handover.drop)
        except ApiError as error:
            if error.code != 422:
                raise
            # Git's fields may be invalid beside the very fields that are to go.
            merged = overlay(live, write.body, handover.drop | left_git(live, write.body))
        return await self._dry_run(target, strategies.replacement(merged))

    def _body(self, step: Step, live: Obj) -> Obj:
        target = step.target
        body = carried(target, target.body, live)
        # Values copied from the live object must not be written over newer ones.
        if body is not target.body or target.options.ignore:
            body = with_field(body, _VERSION, _version(live))
        if step.claim is not Claim.BORROW:
            body = self.owner.mark(target.key, body)
        return across_stop(target, body, live)

    def _handover(self, step: Step, body: Obj, live: Obj, *, removing: bool) -> Handover:
        if step.target.options.strategy != (Strategy.APPLY,):
            return Handover()
        removing = removing and not step.target.options.keep_additions
        return hand_over(live, body, adopting=step.claim is Claim.ADOPT, removing=removing)

    def _with_fields(self, step: Step, live: Obj, predicted: Obj) -> Step:
        with_status = "status" in step.target.body
        before, after = (content(obj, with_status=with_status) for obj in (live, predicted))
        return replace(step, fields=tuple(differences(before, after)))


_VERSION = ("metadata", "resourceVersion")


def _version(obj: Obj) -> str:
    return str(obj["metadata"].get("resourceVersion"))


def _with_writes(step: Step, handover: Handover, write: Write, warnings: tuple[str, ...]) -> Step:
    if handover.write is None:
        return replace(step, writes=(write,), warnings=warnings)
    # The handover carries the version guard, and moves the version on.
    apply = replace(write, body=without_field(write.body, _VERSION))
    return replace(step, writes=(handover.write, apply), warnings=warnings)


def _holds_what_is_taken(live: Obj, body: Obj, error: ApiError) -> bool:
    return rejections.is_taken(error) and rejections.allocations(body) <= rejections.allocations(
        live
    )

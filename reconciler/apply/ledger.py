"""The running account of one plan being carried out, from which the record is saved."""

from dataclasses import dataclass, field, replace

from reconciler.model.errors import Problem
from reconciler.model.health import Verdict
from reconciler.model.objects import Key, Obj
from reconciler.model.options import Strategy
from reconciler.model.results import Action, Waited
from reconciler.plan.carry import carried
from reconciler.plan.handover import hand_over
from reconciler.plan.steps import Claim, Plan, Removal, Step, member_for, secret_patterns
from reconciler.record.state import ANYWHERE, Member, Release


class Progress:
    """Hears how a pass is going. These do nothing; a front end overrides them."""

    def planned(self, writes: int) -> None: ...

    def did(self, action: Action, key: Key) -> None: ...

    def waiting(self, left: int, key: Key, verdict: Verdict) -> None: ...


@dataclass
class Ledger:
    members: dict[Key, Member]
    releases: dict[str, Release]
    progress: Progress
    done: list[Step | Removal] = field(default_factory=list)
    waits: list[Waited] = field(default_factory=list)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)
    # Something that later stages rely on has failed.
    stopped: bool = False
    superseded: bool = False

    @classmethod
    def opening(cls, plan: Plan, progress: Progress) -> "Ledger":
        """With an entry for all that is about to be written, to be saved before any of it is."""
        members = dict(plan.members)
        for step in plan.steps:
            members[step.key] = _intended(step, members.get(step.key))
        return cls(members, dict(plan.releases), progress)

    def wrote(self, step: Step, live: Obj) -> None:
        member = member_for(step.target, live, step.claim, pending=not step.due)
        target = step.target
        by_apply = target.options.strategy == (Strategy.APPLY,)
        if by_apply and hand_over(live, carried(target, target.body, live), adopting=False).drop:
            member = replace(member, marks="")  # Edited by hand since the rehearsal.
        self.members[step.key] = member
        self.done.append(step)
        self.warnings += map(step.target.problem, step.warnings)
        self.progress.did(step.action, step.key)

    def deleted(self, removal: Removal) -> None:
        self.done.append(removal)
        self.progress.did(Action.DELETE, removal.key)

    def settled(self, key: Key) -> None:
        if key in self.members:
            self.members[key] = replace(self.members[key], pending=False)

    def ran(self, hook: Step) -> None:
        name = hook.target.manifest.release
        due = tuple(run for run in self.releases[name].due if run != hook.due)
        self.releases[name] = replace(self.releases[name], due=due)


def _intended(step: Step, before: Member | None) -> Member:
    """What the record must say if we are killed before, during or after this step."""
    target = step.target
    # Until an adoption has happened, the UID must not vouch for it.
    known = step.live and step.action is Action.UPDATE and step.claim is not Claim.ADOPT
    # Only another app's record says where an object that moves here has its secrets.
    earlier_paths = before.secret_paths if before else (ANYWHERE,) if known else ()
    return Member(
        target.resource.api_version,
        uid=step.live["metadata"]["uid"] if step.live and known else "",
        digest=target.digest if step.repair else "",
        pending=not step.due,
        borrowed=step.claim is Claim.BORROW,
        wave=target.options.wave,
        secret_paths=tuple(dict.fromkeys((*earlier_paths, *secret_patterns(target)))),
    )

"""Decides which of a chart's hooks are due: install hooks once, upgrade hooks once per render."""

from collections.abc import Iterator
from dataclasses import replace

from reconciler.model.digests import digest
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import HookEvent, Key
from reconciler.model.results import Action
from reconciler.model.tasks import grouped
from reconciler.plan.claims import claim
from reconciler.plan.context import Context
from reconciler.plan.fingerprint import Seen, see
from reconciler.plan.order import HOOK_STAGE, Phase, Rank
from reconciler.plan.steps import Plan, Step
from reconciler.plan.targets import Target
from reconciler.record.state import Release

_INSTALL = (HookEvent.PRE_INSTALL, HookEvent.POST_INSTALL)
_UPGRADE = (HookEvent.PRE_UPGRADE, HookEvent.POST_UPGRADE)


async def plan_hooks(
    context: Context,
    plan: Plan,
    hooks: tuple[Target, ...],
    steps: list[Step],
    found: dict[Key, Seen],
) -> list[Step]:
    """`steps` are those of the ordinary objects, which tell an adoption from an upgrade."""
    charted = [
        *hooks,
        *(t for t in plan.targets.values() if t.manifest.release and not t.manifest.hook),
    ]
    before = context.record.releases if context.record else {}
    due: list[Step] = []
    for name, targets in grouped(charted, lambda target: target.manifest.release).items():
        runs = dict(_runs(targets))
        release = before.get(name)
        rendered = digest(sorted(target.digest for target in targets))
        if release is None or release.digest != rendered:
            events = _events(release, targets, steps, found)
            release = Release(rendered, tuple(run for run in runs if run.split()[0] in events))
        plan.releases[name] = release
        due += [
            replace(context.comparer.creation(runs[run][0]), rank=runs[run][1], due=run)
            for run in release.due
            if run in runs
        ]
    return await _over_leftovers(context, plan, due)


def _events(
    before: Release | None, targets: list[Target], steps: list[Step], found: dict[Key, Seen]
) -> tuple[HookEvent, ...]:
    if before is not None:
        return _INSTALL if any(run.split()[0] in _INSTALL for run in before.due) else _UPGRADE
    ordinary = {target.key for target in targets if not target.manifest.hook}
    # CRDs and Namespaces often come before a chart's first install.
    if not any(target.key in found and target.rank.stage for target in targets):
        return _INSTALL
    return _UPGRADE if any(step.key in ordinary and _alters(step) for step in steps) else ()


def _alters(step: Step) -> bool:
    return step.action is not Action.UPDATE or any(f.path[0] != "metadata" for f in step.fields)


def _runs(targets: list[Target]) -> Iterator[tuple[str, tuple[Target, Rank]]]:
    """Each run of each hook, one after another. Named by position, as a name may be random."""
    hooks = [(target.manifest.hook, target) for target in targets if target.manifest.hook]
    hooks.sort(key=lambda pair: (pair[0].weight, pair[1].rank.stage, pair[1].key.name))
    waves = [target.options.wave for target in targets]
    for position, (hook, target) in enumerate(hooks):
        for event in sorted(hook.events):
            pre = event in (HookEvent.PRE_INSTALL, HookEvent.PRE_UPGRADE)
            wave, phase = (min(waves), Phase.PRE_HOOKS) if pre else (max(waves), Phase.POST_HOOKS)
            within = Rank(target.options.wave, Phase.MAIN, HOOK_STAGE)
            rank = within if hook.in_wave else Rank(wave, phase, position)
            yield f"{event} {position}", (target, rank)


async def _over_leftovers(context: Context, plan: Plan, due: list[Step]) -> list[Step]:
    """A hook runs by being created, so what an earlier run left must go first."""
    reading = await context.live.whole({step.key: step.target.resource for step in due})
    plan.read.update(reading.found)
    steps = []
    for step in due:
        step = replace(step, reason=f"{step.due.split()[0]} hook")
        if (live := reading.found.get(step.key)) is None:
            steps.append(step)
            continue
        try:
            ground, _ = await claim(context, step.target, see(live), plan.members.get(step.key))
        except ReconcilerError as error:
            plan.rejections += error.problems
            continue
        hook = step.target.manifest.hook
        again = (hook and hook.delete_before) or step.key.kind in ("Job", "Pod")
        action = Action.RECREATE if again else Action.UPDATE
        steps.append(replace(step, action=action, live=live, claim=ground))
    return steps

"""The states that act on whatever is live: `absent`, `exists`, and a Selection's `stopped`."""

from dataclasses import replace

from reconciler.health.judge import Judge
from reconciler.kube.client import Client
from reconciler.kube.discovery import Resource
from reconciler.kube.reads import Scope, get, list_objects
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.objects import Key, Manifest, Obj
from reconciler.model.options import Options, State, Strategy, options_of
from reconciler.plan.claims import claim
from reconciler.plan.context import Context
from reconciler.plan.fingerprint import Seen, see
from reconciler.plan.live import Reading
from reconciler.plan.order import Phase, Rank, rank_of
from reconciler.plan.prune import waiting_for
from reconciler.plan.steps import Plan, Precondition, Removal
from reconciler.plan.targets import Target, make_target, stop_field
from reconciler.record.store import RECORD_LABEL
from reconciler.render.selection import Selection, parse_selection

# The control plane would put these back, and a Selection delete them again, on every pass.
_IN_EVERY_NAMESPACE = (
    ("ConfigMap", "kube-root-ca.crt"),
    ("ConfigMap", "openshift-service-ca.crt"),
    ("ServiceAccount", "default"),
)


def scope_of(selection: Selection, resource: Resource, namespace: str) -> Scope:
    everywhere = selection.all_namespaces or not resource.namespaced
    namespace = "" if everywhere else selection.namespace or namespace
    fields = named(selection.name) if selection.name else ""
    return Scope(resource, namespace, selection.selector, fields)


def key_for(selection: Selection, scope: Scope) -> Key:
    """What to call a selection in messages."""
    name = selection.name or selection.selector or "*"
    return Key(*scope.resource.group_kind, scope.namespace, name)


def is_record(obj: Obj) -> bool:
    return RECORD_LABEL in (obj["metadata"].get("labels") or {})


def named(name: str) -> str:
    escaped = name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
    return f"metadata.name={escaped}"


async def matches(client: Client, scope: Scope, name: str = "") -> list[Obj]:
    """One name in one place is a get, which needs no right to list."""
    if name.strip(".") and (scope.namespace or not scope.resource.namespaced):
        found = await get(client, scope.resource, scope.namespace, name)
        return [found] if found else []
    return await list_objects(client, scope)


def target_for(obj: Obj, resource: Resource, options: Options, manifest: Manifest) -> Target:
    """A target that names a live object and nothing in it."""
    key = Key.of(obj)
    body = {"kind": key.kind, "metadata": {"name": key.name, "namespace": key.namespace}}
    options = replace(options, strategy=(Strategy.MERGE,))
    return make_target(Manifest(body, manifest.origin), resource, options, key.namespace)


async def expand_selection(context: Context, plan: Plan, manifest: Manifest) -> None:
    """Adds a target for each match, or a precondition."""
    selection = parse_selection(manifest)
    options = replace(options_of(manifest, context.app.defaults()), state=selection.state)
    try:
        resource = context.catalog.named(selection.resource)
        scope = scope_of(selection, resource, context.source.namespace)
        found = await matches(context.connection.client, scope, selection.name)
    except ReconcilerError as error:
        problem = replace(error.problems[0], origin=manifest.origin, key=Key.of(manifest.body))
        raise ReconcilerError.of(problem) from None
    key = key_for(selection, scope)
    if selection.state is State.EXISTS:
        rank = rank_of(key, options.wave)
        _require(plan, Precondition(key, scope, rank, options, manifest.origin), found)
        return
    if selection.state is State.STOPPED:
        stop_field(key, manifest.origin)
    for obj in found:
        built_in = (resource.kind, obj["metadata"]["name"]) in _IN_EVERY_NAMESPACE
        if not is_record(obj) and not (built_in and not selection.name):
            _select(plan, target_for(obj, resource, options, manifest))


def _select(plan: Plan, target: Target) -> None:
    """An object that Git declares can be stopped by a Selection, and never deleted by one."""
    declared = plan.targets.setdefault(target.key, target)
    running = declared.options.state in (State.PRESENT, State.LATEST, State.RELOADED)
    if running and target.options.state is State.STOPPED:
        options = replace(declared.options, state=State.STOPPED)
        namespace = target.key.namespace
        plan.targets[target.key] = make_target(
            declared.manifest, declared.resource, options, namespace
        )


async def plan_precondition(
    context: Context, plan: Plan, target: Target, seen: Reading[Seen]
) -> None:
    plan.members.pop(target.key, None)
    if target.key in seen.found and not target.options.wait_for:
        plan.unchanged += 1
        return
    whole = await context.live.whole(
        {target.key: target.resource} if target.key in seen.found else {}
    )
    plan.read.update(whole.found)
    _require(plan, _precondition(target, target.rank), list(whole.found.values()))


def _precondition(target: Target, rank: Rank) -> Precondition:
    scope = Scope(target.resource, target.key.namespace, fields=named(target.key.name))
    return Precondition(target.key, scope, rank, target.options, target.manifest.origin)


def _require(plan: Plan, needed: Precondition, found: list[Obj]) -> None:
    condition = needed.options.wait_for
    met = any(not condition or Judge().assess(obj, condition).settled for obj in found)
    plan.preconditions.append(replace(needed, met=met))
    if not met:
        lack = "does not have its condition" if found else "does not exist"
        message = f"{lack} at the start of the pass, so later stages wait for it"
        plan.notes.append(Problem(message, needed.origin, needed.key))


async def plan_absences(
    context: Context, plan: Plan, targets: list[Target], seen: Reading[Seen]
) -> None:
    whole = await context.live.whole({t.key: t.resource for t in targets if t.key in seen.found})
    plan.read.update(whole.found)
    for target in targets:
        error = seen.unknown.get(target.key) or whole.unknown.get(target.key)
        if error:
            plan.rejections.append(target.problem(f"cannot be read: {error.message}"))
        elif live := whole.found.get(target.key):
            await _plan_absence(context, plan, target, live)
        else:
            plan.members.pop(target.key, None)
            plan.unchanged += 1


async def _plan_absence(context: Context, plan: Plan, target: Target, live: Obj) -> None:
    seen, origin = see(live), target.manifest.origin
    rank = target.rank._replace(phase=Phase.REMOVAL, stage=-target.rank.stage)
    if seen.terminating:
        if target.options.wait:
            plan.preconditions.append(replace(_precondition(target, rank), leaving=live))
        plan.notes.append(Problem(f"is being deleted{waiting_for(live)}", origin, target.key))
        return
    owning = replace(target, options=replace(target.options, strategy=(Strategy.APPLY,)))
    try:
        await claim(context, owning, seen, plan.members.get(target.key))
    except ReconcilerError as error:
        plan.rejections += error.problems
        return
    plan.removals.append(
        Removal(target.key, target.resource, live, rank, target.options, "declared absent", origin)
    )

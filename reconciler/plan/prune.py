"""Finds what has left Git. It is deleted only with three proofs that it is still ours."""

from reconciler.kube.discovery import Catalog, Resource
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Key, Obj
from reconciler.model.options import PREFIX
from reconciler.model.tasks import each
from reconciler.plan.context import Context
from reconciler.plan.fingerprint import Seen, see
from reconciler.plan.marks import Owner
from reconciler.plan.order import rank_of
from reconciler.plan.other_tools import keep_mark
from reconciler.plan.steps import Plan, Removal
from reconciler.record.state import ANYWHERE, Member


def not_ours(owner: Owner, key: Key, member: Member, seen: Seen) -> str:
    """Why a member of the record may not be deleted; empty when the other two proofs hold."""
    if member.uid and member.uid != seen.uid:
        return "someone has made a new object of that name"
    if seen.tool:
        return f"it is now managed by {seen.tool}"
    return "" if owner.has_marked(key, seen) else "it no longer carries this app's mark"


def resource_of(catalog: Catalog, key: Key, member: Member) -> Resource | None:
    return catalog.exact(member.api_version, key.kind) or catalog.preferred(key.group, key.kind)


async def plan_prunes(context: Context, plan: Plan) -> None:
    leavers = await _resolve_leavers(context, plan)
    # Whole and fresh: a delete never rests on a cache.
    reading = await context.live.whole(leavers)
    plan.read.update(reading.found)
    for key, resource in leavers.items():
        if error := reading.unknown.get(key):
            lenient = context.dry_run and error.lacks_permission
            problem = Problem(f"has left Git, and cannot be read: {error.message}", key=key)
            (plan.warnings if lenient else plan.failures).append(problem)
            plan.unreadable.append(key)
        elif live := reading.found.get(key):
            await _plan_prune(context, plan, resource, live)
        else:
            del plan.members[key]


async def _resolve_leavers(context: Context, plan: Plan) -> dict[Key, Resource]:
    keys = [key for key in plan.members if key not in plan.targets]
    catalog = context.catalog
    if any(resource_of(catalog, key, plan.members[key]) is None for key in keys):
        catalog = await context.connection.discovery.catalog(max_age=0)
    leavers = {}
    for key in keys:
        member = plan.members[key]
        if not member.borrowed and (resource := resource_of(catalog, key, member)):
            leavers[key] = resource
        elif not member.borrowed and key.group in catalog.unavailable_groups:
            message = f"has left Git, and its API group {key.group} is unavailable"
            plan.failures.append(Problem(message, key=key, remedy="Check its APIService."))
            plan.unreadable.append(key)
        else:
            del plan.members[key]
    return leavers


async def _plan_prune(context: Context, plan: Plan, resource: Resource, live: Obj) -> None:
    key = Key.of(live)
    member, seen = plan.members[key], see(live)
    removal = Removal(key, resource, live, rank_of(key, member.wave), context.app.defaults())
    if doubt := not_ours(context.owner, key, member, seen):
        plan.notes.append(Problem(f"has left Git and is left alone: {doubt}", key=key))
        del plan.members[key]
    elif seen.terminating:
        plan.notes.append(Problem(f"is being deleted{waiting_for(live)}", key=key))
    elif successors := (await context.siblings()).wanting(key):
        # It stays in our record until the other app has really taken it.
        plan.notes.append(Problem(f"is moving to app {successors[0]}", key=key))
    elif mark := keep_mark(live) or _prune_is_off(context, live):
        plan.notes.append(Problem(f"has left Git and is kept ({mark})", key=key))
        plan.kept.append(removal)
    else:
        plan.removals.append(removal)


def _prune_is_off(context: Context, live: Obj) -> str:
    asked = str(dig(live, "metadata", "annotations", PREFIX + "prune")).lower() == "true"
    return "" if context.app.prune or asked else "prune: false"


def waiting_for(live: Obj) -> str:
    finalizers = live["metadata"].get("finalizers")
    return f", and waits for the finalizers {', '.join(finalizers)}" if finalizers else ""


async def rebuild_members(context: Context, namespaces: set[str]) -> dict[Key, Member]:
    """The members that the objects' marks tell of, for when the record is lost."""

    async def of_kind(resource: Resource) -> dict[Key, Member]:
        found = await context.live.marked(resource, frozenset({""}))
        if resource.namespaced and not found:  # The credentials may be limited to namespaces.
            found = await context.live.marked(resource, frozenset(namespaces - {""}))
        return {
            key: Member(resource.api_version, seen.uid, secret_paths=(ANYWHERE,))
            for key, seen in found.items()
            if context.owner.has_marked(key, seen)
        }

    kinds = await each(context.catalog.kinds(), of_kind)
    for resource, error in context.live.failed.items():
        # What a passing fault hid would be forgotten for good. A lasting one must not wedge us.
        passing = error.transient or error.code in (401, 410)
        if passing and resource.group not in context.catalog.unavailable_groups:
            raise ReconcilerError(
                f"cannot rebuild the record, as {resource.plural} cannot be listed: {error.message}"
            )
    return {key: member for members in kinds for key, member in members.items()}

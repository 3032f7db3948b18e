"""Rules for the kinds that run pods. The judge has already turned away a stale status."""

from reconciler.health.status import (
    Reported,
    conditions,
    count,
    degraded,
    find,
    healthy,
    mappings,
    progressing,
    suspended,
    text,
)
from reconciler.model.fields import dig
from reconciler.model.health import Verdict
from reconciler.model.objects import Obj


def deployment(obj: Obj) -> Verdict:
    wanted = _wanted(obj)
    lacking = _outdated(obj, wanted) or _unavailable(obj, wanted, "availableReplicas")
    return _unless_failed(obj, lacking) if lacking else _all_available(wanted)


def deployment_config(obj: Obj) -> Verdict:
    # A test deployment is scaled to zero once it has succeeded.
    wanted = 0 if dig(obj, "spec", "test") is True else _wanted(obj)
    lacking = _unavailable(obj, wanted, "availableReplicas")
    # A deployer pod does the rollout, hooks included, so only the condition shows its end.
    rollout = find(conditions(obj), "Progressing")
    if _wanted(obj) and not (rollout and rollout.reason == "NewReplicationControllerAvailable"):
        lacking = str(rollout or "the first rollout has not started")
    elif dig(obj, "status", "updatedReplicas") is not None:
        lacking = _outdated(obj, wanted) or lacking
    return _unless_failed(obj, lacking) if lacking else _all_available(wanted)


def replica_set(obj: Obj) -> Verdict:
    wanted = _wanted(obj)
    lacking = _unavailable(obj, wanted, "availableReplicas")
    return _unless_failed(obj, lacking) if lacking else _all_available(wanted)


def stateful_set(obj: Obj) -> Verdict:
    wanted = _wanted(obj)
    # The two counts differ only while pods serve out `minReadySeconds`.
    field = "availableReplicas" if count(obj, "spec", "minReadySeconds") else "readyReplicas"
    partition = count(obj, "spec", "updateStrategy", "rollingUpdate", "partition")
    to_update = 0 if _updates_on_delete(obj) else max(wanted - partition, 0)
    updated = count(obj, "status", "updatedReplicas")
    if updated < to_update:
        return progressing(f"{updated} of {to_update} replicas updated")
    lacking = _unavailable(obj, wanted, field)
    return progressing(lacking) if lacking else _all_available(wanted)


def daemon_set(obj: Obj) -> Verdict:
    wanted = count(obj, "status", "desiredNumberScheduled", default=-1)
    updated = count(obj, "status", "updatedNumberScheduled")
    available = count(obj, "status", "numberAvailable")
    if wanted < 0:
        return progressing("no pods have been scheduled yet")
    if updated < wanted and not _updates_on_delete(obj):
        return progressing(f"{updated} of {wanted} pods updated")
    summary = f"{available} of {wanted} pods available"
    return progressing(summary) if available < wanted else healthy(summary)


def job(obj: Obj) -> Verdict:
    reported = conditions(obj)
    if failed := find(reported, "Failed", "True"):
        return degraded(str(failed), terminal=True)
    if find(reported, "Complete", "True"):
        return healthy("completed")
    # `Failed` follows once the last pods have stopped; a wait for that condition must see it.
    if failing := find(reported, "FailureTarget", "True"):
        return degraded(str(failing))
    if dig(obj, "spec", "suspend") is True:
        return suspended("spec.suspend is set")
    counts = (f"{count(obj, 'status', name)} {name}" for name in ("active", "succeeded", "failed"))
    return progressing(f"not finished: {', '.join(counts)}")


def cron_job(obj: Obj) -> Verdict:
    # A failed run is that Job's verdict. Here it would block the very commit that repairs it.
    if dig(obj, "spec", "suspend") is True:
        return suspended("spec.suspend is set")
    return healthy("scheduled")


def _wanted(obj: Obj) -> int:
    return count(obj, "spec", "replicas", default=1)


def _updates_on_delete(obj: Obj) -> bool:
    return text(obj, "spec", "updateStrategy", "type") == "OnDelete"


def _all_available(wanted: int) -> Verdict:
    return healthy(f"{wanted} of {wanted} replicas available" if wanted else "scaled to zero")


def _outdated(obj: Obj, wanted: int) -> str:
    updated = count(obj, "status", "updatedReplicas")
    if updated < wanted:
        return f"{updated} of {wanted} replicas updated"
    old = count(obj, "status", "replicas") - updated
    return f"old replicas still running: {old}" if old > 0 else ""


def _unavailable(obj: Obj, wanted: int, field: str) -> str:
    available, running = count(obj, "status", field), count(obj, "status", "replicas")
    if available < wanted:
        return f"{available} of {wanted} replicas available"
    return f"scaling down from {running} to {wanted} replicas" if running > wanted else ""


def _unless_failed(obj: Obj, lacking: str) -> Verdict:
    reported = conditions(obj)
    refused = find(reported, "ReplicaFailure", "True")
    if stuck := find(reported, "Progressing", "False"):
        given_up = stuck.reason in ("ProgressDeadlineExceeded", "RolloutCancelled")
        message = f"{stuck} ({refused})" if refused else str(stuck)
        return degraded(message, terminal=given_up and not _predates_spec(obj, stuck))
    return degraded(str(refused)) if refused else progressing(lacking)


def _predates_spec(obj: Obj, condition: Reported) -> bool:
    """The controller carries a missed deadline over into the next generation until that makes
    progress, so the commit that repairs a rollout would seem to fail at once."""
    return bool(condition.updated) and any(
        text(entry, "time") >= condition.updated
        for entry in mappings(obj, "metadata", "managedFields")
        if not entry.get("subresource") and dig(entry, "fieldsV1", "f:spec") is not None
    )

"""The verdict on a custom resource, from the conventions that most controllers follow.

kstatus comes first (`Stalled`, `Reconciling`, `Ready`). Other well-known conditions and phases
speak only where it is silent. An object that reports nothing is healthy: many have no controller.
"""

import re

from reconciler.health.status import (
    Reported,
    conditions,
    degraded,
    find,
    healthy,
    joined,
    mappings,
    progressing,
    read_conditions,
    suspended,
    text,
    unobserved,
)
from reconciler.model.health import Health, Verdict
from reconciler.model.objects import Obj

_BAD_WHEN_TRUE = ("Degraded", "Failed", "Error", "InvalidSpec")
_GOOD_WHEN_TRUE = (
    *("Available", "Healthy", "Succeeded", "Synced", "Reconciled", "Established"),
    *("Accepted", "Programmed", "ResolvedRefs"),
)
# `Ready: False` means both "not yet" and "broken"; only the reason tells them apart.
_FAILURE = re.compile(
    "error|fail|invalid|denied|refused|rejected|forbidden|unsupported|notallowed"
    "|timeout|timedout|exceeded|exception|backoff",
    re.IGNORECASE,
)
_PHASES = {
    word: health
    for health, words in {
        Health.DEGRADED: "failed failure error errored degraded unhealthy invalid",
        Health.SUSPENDED: "paused suspended",
        Health.PROGRESSING: "new pending progressing inprogress creating provisioning initializing"
        " installing deploying starting updating upgrading reconciling waiting notready",
    }.items()
    for word in words.split()
}


def custom_resource(obj: Obj) -> Verdict:
    reported = conditions(obj)
    if stalled := find(reported, "Stalled", "True"):
        return degraded(str(stalled), terminal=True)
    if reconciling := find(reported, "Reconciling", "True"):
        return progressing(str(reconciling))
    return (
        _failure(reported)
        or _readiness(obj, reported, ("Ready",))
        or _phase(obj)
        or _activity(reported)
        or _readiness(obj, reported + _parents_conditions(obj), _GOOD_WHEN_TRUE)
        or healthy(text(obj, "status", "phase") or "reports no readiness")
    )


def _failure(reported: list[Reported]) -> Verdict | None:
    for type_ in _BAD_WHEN_TRUE:
        if found := find(reported, type_, "True"):
            return degraded(str(found))
    # `Progressing: False` alone is how many operators say that they are done.
    stuck = find(reported, "Progressing", "False")
    if stuck and stuck.reason == "ProgressDeadlineExceeded":
        return degraded(str(stuck))
    return None


def _readiness(obj: Obj, reported: list[Reported], types: tuple[str, ...]) -> Verdict | None:
    # Where a controller keeps a history in the list, only the last entry of a type counts.
    relevant = list({entry.type: entry for entry in reported if entry.type in types}.values())
    if any(entry.stale for entry in relevant):
        return unobserved(obj)
    lacking = [entry for entry in relevant if entry.status != "True"]
    for entry in lacking:
        if entry.status == "False" and _FAILURE.search(entry.reason):
            return degraded(str(entry))
    if lacking:
        return progressing(str(lacking[0]))
    return healthy(str(relevant[0])) if relevant else None


def _phase(obj: Obj) -> Verdict | None:
    phase = text(obj, "status", "phase") or text(obj, "status", "state")
    health = _PHASES.get(re.sub("[ _-]", "", phase.lower()))
    return Verdict(health, joined(phase, text(obj, "status", "message"))) if health else None


def _activity(reported: list[Reported]) -> Verdict | None:
    if paused := find(reported, "Paused", "True"):
        return suspended(str(paused))
    if unready := find(reported, "NotReady", "True"):
        return (degraded if _FAILURE.search(unready.reason) else progressing)(str(unready))
    # Kinds modelled on Deployment leave `Progressing` true when done, with such a reason.
    moving = find(reported, "Progressing", "True")
    if moving and not re.search("Available$|Complete|Succe", moving.reason):
        return progressing(str(moving))
    return None


def _parents_conditions(obj: Obj) -> list[Reported]:
    """A Gateway API route reports once for each gateway. The worst answers come last, to count."""
    parents = mappings(obj, "status", "parents")
    entries = [entry for parent in parents for entry in mappings(parent, "conditions")]
    return sorted(read_conditions(obj, entries), key=lambda c: (not c.stale, c.status != "True"))

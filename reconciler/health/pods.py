"""What is wrong with a pod, in the words that a failed wait passes on."""

from collections.abc import Iterator

from reconciler.health.status import (
    conditions,
    count,
    degraded,
    find,
    healthy,
    joined,
    mappings,
    progressing,
    text,
)
from reconciler.model.fields import dig
from reconciler.model.health import Verdict
from reconciler.model.objects import Obj

_HOOKS = ("helm.sh/hook", "argocd.argoproj.io/hook")
_STARTING = ("", "ContainerCreating", "PodInitializing")


def trouble(pod: Obj) -> str:
    """Why a pod has failed or cannot become ready. Empty if it is fine or merely starting."""
    phase = text(pod, "status", "phase")
    if phase == "Succeeded":
        return ""
    if phase == "Failed":
        own = joined(text(pod, "status", "reason"), text(pod, "status", "message"))
        return own or _container_failure(pod) or "the pod failed"
    if unscheduled := find(conditions(pod), "PodScheduled", "False"):
        return str(unscheduled)
    return _container_failure(pod) or _unready_container(pod)


def pod_health(pod: Obj) -> Verdict:
    phase = text(pod, "status", "phase")
    if phase == "Succeeded":
        return healthy("completed")
    if phase == "Failed":
        return degraded(trouble(pod), terminal=True)
    if failure := _container_failure(pod):
        return degraded(failure)
    if not find(conditions(pod), "Ready", "True"):
        return progressing(trouble(pod) or f"not ready: {phase or 'Pending'}")
    if any(text(pod, "metadata", "annotations", name) for name in _HOOKS):
        return progressing("the hook is still running")
    return healthy("ready")


def _containers(pod: Obj) -> Iterator[tuple[str, Obj]]:
    for field, noun in (
        ("initContainerStatuses", "init container"),
        ("containerStatuses", "container"),
    ):
        for container in mappings(pod, "status", field):
            yield f"{noun} {text(container, 'name')}", container


def _container_failure(pod: Obj) -> str:
    for name, container in _containers(pod):
        reason = text(container, "state", "waiting", "reason")
        if reason not in _STARTING:
            said = joined(name, reason, text(container, "state", "waiting", "message"))
            last = _bad_exit(dig(container, "lastState", "terminated"))
            return f"{said} (last run: {last})" if last else said
        if ended := _bad_exit(dig(container, "state", "terminated")):
            return joined(name, ended)
    return ""


def _bad_exit(terminated: object) -> str:
    # Not its `message`: that can be the end of the container's log, secrets and all.
    code = count(terminated, "exitCode")
    return f"{text(terminated, 'reason') or 'Error'}, exit code {code}" if code else ""


def _unready_container(pod: Obj) -> str:
    for name, container in _containers(pod):
        if dig(container, "state", "running") is not None and container.get("ready") is False:
            restarts = count(container, "restartCount")
            return f"{name}: running but not ready" + (
                f", restarts: {restarts}" if restarts else ""
            )
    return ""

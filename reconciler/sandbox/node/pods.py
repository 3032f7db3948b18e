"""The scheduler's and the kubelet's part in a pod's life: bind it, report it, let it go."""

import itertools
from enum import StrEnum
from ipaddress import IPv4Address

from reconciler.model.fields import dig
from reconciler.sandbox.node.writes import (
    LOOPBACK,
    NODE_NAME,
    SIMULATE,
    Object,
    Write,
    condition,
    delete,
    now,
    path_of,
    set_status,
    simulated,
    warning,
)

_ADDRESSES = (str(IPv4Address("127.128.0.1") + offset) for offset in itertools.count())
# A Job's default backoffLimit, so that one whose pod restarts in place fails at once.
_RESTARTS = 6


class Outcome(StrEnum):
    """What becomes of a container. Each is also a value of the annotation."""

    PENDING = "pending"
    RUNNING = "running"
    UNREADY = "unready"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CRASH = "crash"
    MISSING = "missing"


def failure_of(image: str) -> Outcome | None:
    return next((bad for bad in (Outcome.MISSING, Outcome.CRASH) if bad in image), None)


def react(pod: Object) -> list[Write]:
    node = pod["spec"].get("nodeName")
    if "deletionTimestamp" in pod["metadata"]:
        return _finish(pod) if node else []
    if node not in (None, NODE_NAME) or _has_ended(pod) or pod["spec"].get("schedulingGates"):
        return []
    asked = simulated(pod)
    if asked and asked not in list(Outcome):
        return _leave_unscheduled(pod, f"{SIMULATE} must be one of: {', '.join(Outcome)}")
    if node:
        return _report(pod)
    if asked == Outcome.PENDING:
        return _leave_unscheduled(pod, "0/1 nodes are available: simulated by the sandbox")
    names = {key: pod["metadata"][key] for key in ("name", "uid")}
    binding = {"metadata": names, "target": {"kind": "Node", "name": NODE_NAME}}
    return [Write("POST", f"{path_of(pod)}/binding", binding)]


def _has_ended(pod: Object) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def _finish(pod: Object) -> list[Write]:
    # A Job keeps its finalizer on a pod until the pod has ended.
    if pod["metadata"].get("finalizers") and not _has_ended(pod):
        return set_status(pod, {"phase": "Failed", "conditions": [condition("Ready", False)]})
    return [delete(pod)] if pod["metadata"].get("deletionGracePeriodSeconds") else []


def _leave_unscheduled(pod: Object, message: str) -> list[Write]:
    unscheduled = condition("PodScheduled", False, "Unschedulable", message)
    writes = set_status(pod, {"conditions": [unscheduled]})
    return writes and [*writes, warning(pod, "FailedScheduling", message)]


def _outcome(pod: Object, container: Object, *, init: bool) -> Outcome:
    policy, asked = pod["spec"]["restartPolicy"], "" if init else simulated(pod)
    runs_on = (container.get("restartPolicy") if init else policy) == "Always"
    usual = Outcome.RUNNING if runs_on else Outcome.SUCCEEDED
    outcome = Outcome(asked) if asked else failure_of(container["image"]) or usual
    return Outcome.FAILED if outcome is Outcome.CRASH and policy == "Never" else outcome


def _report(pod: Object) -> list[Write]:
    init: list[tuple[Object, Outcome]] = []
    initialized = True
    for container in pod["spec"].get("initContainers", []):
        outcome = _outcome(pod, container, init=True) if initialized else Outcome.PENDING
        initialized = outcome in (Outcome.SUCCEEDED, Outcome.RUNNING)
        init.append((container, outcome))
    main = [
        (container, _outcome(pod, container, init=False) if initialized else Outcome.PENDING)
        for container in pod["spec"]["containers"]
    ]
    outcomes = {outcome for _, outcome in main}
    phase = "Failed" if any(outcome is Outcome.FAILED for _, outcome in init) else _phase(outcomes)
    address = dig(pod, "status", "podIP") or next(_ADDRESSES)
    status = {
        "phase": phase,
        "observedGeneration": pod["metadata"]["generation"],
        "conditions": _conditions(pod, phase, initialized, ready=outcomes == {Outcome.RUNNING}),
        "hostIP": LOOPBACK,
        "hostIPs": [{"ip": LOOPBACK}],
        "podIP": address,
        "podIPs": [{"ip": address}],
        "startTime": dig(pod, "status", "startTime") or now(),
        "initContainerStatuses": [_container_status(pod, *pair, init=True) for pair in init],
        "containerStatuses": [_container_status(pod, *pair, init=False) for pair in main],
    }
    writes = set_status(pod, status)
    return writes and [*writes, *(event for pair in init + main for event in _events(pod, *pair))]


def _phase(outcomes: set[Outcome]) -> str:
    if outcomes & {Outcome.PENDING, Outcome.MISSING}:
        return "Pending"
    if outcomes <= {Outcome.SUCCEEDED, Outcome.FAILED}:
        return "Failed" if Outcome.FAILED in outcomes else "Succeeded"
    return "Running"


def _conditions(pod: Object, phase: str, initialized: bool, *, ready: bool) -> list[Object]:
    why_not = {"Succeeded": "PodCompleted", "Failed": "PodFailed"}.get(phase, "ContainersNotReady")
    ours = [
        condition("Initialized", initialized, "" if initialized else "ContainersNotInitialized"),
        *(
            condition(name, ready, "" if ready else why_not)
            for name in ("Ready", "ContainersReady")
        ),
        condition("PodScheduled", True),
    ]
    types = {one["type"] for one in ours}
    return ours + [one for one in pod["status"].get("conditions", []) if one["type"] not in types]


def _container_status(pod: Object, container: Object, outcome: Outcome, *, init: bool) -> Object:
    name, image = container["name"], container["image"]
    status = {
        "name": name,
        "image": image,
        "imageID": "",
        "ready": outcome is Outcome.RUNNING or (init and outcome is Outcome.SUCCEEDED),
        "started": outcome in (Outcome.RUNNING, Outcome.UNREADY),
        "restartCount": 0,
        "state": _state(container, outcome),
    }
    if outcome not in (Outcome.PENDING, Outcome.MISSING):
        status["imageID"] = f"simulated://{image}"
        status["containerID"] = f"simulated://{pod['metadata']['uid']}-{name}"
    if outcome is Outcome.CRASH:
        status |= {"restartCount": _RESTARTS, "lastState": _state(container, Outcome.FAILED)}
    return status


def _state(container: Object, outcome: Outcome) -> Object:
    match outcome:
        case Outcome.RUNNING | Outcome.UNREADY:
            return {"running": {"startedAt": now()}}
        case Outcome.SUCCEEDED | Outcome.FAILED:
            code, reason = (1, "Error") if outcome is Outcome.FAILED else (0, "Completed")
            times = {"startedAt": now(), "finishedAt": now()}
            return {"terminated": {"exitCode": code, "reason": reason, **times}}
        case Outcome.CRASH:
            message = f"back-off restarting failed container={container['name']}"
            return {"waiting": {"reason": "CrashLoopBackOff", "message": message}}
        case Outcome.MISSING:
            message = f'Back-off pulling image "{container["image"]}": ErrImagePull: not found'
            return {"waiting": {"reason": "ImagePullBackOff", "message": message}}
        case Outcome.PENDING:
            return {"waiting": {"reason": "PodInitializing"}}


def _events(pod: Object, container: Object, outcome: Outcome) -> list[Write]:
    name, image = container["name"], container["image"]
    event = {
        Outcome.MISSING: ("Failed", f'Failed to pull image "{image}": ErrImagePull: not found'),
        Outcome.CRASH: ("BackOff", f"Back-off restarting failed container {name}"),
        Outcome.UNREADY: ("Unhealthy", "Readiness probe failed: simulated by the sandbox"),
    }.get(outcome)
    return [warning(pod, *event)] if event else []

"""Says why a wait failed: the pod, the container, its reason and the last warning event."""

import contextlib

from reconciler.health.pods import trouble
from reconciler.kube.client import Client
from reconciler.kube.discovery import EVENTS, PODS, Resource
from reconciler.kube.reads import Scope, get, list_objects
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Key, Obj


async def diagnose(client: Client, resource: Resource, key: Key) -> list[str]:
    """As much as can be read; the failure is reported either way."""
    found: list[str] = []
    with contextlib.suppress(ReconcilerError):
        if (live := await get(client, resource, key.namespace, key.name)) is None:
            return found
        subjects = [live]
        if pod := await _troubled_pod(client, live):
            subjects.insert(0, pod)
            found.append(f"pod {pod['metadata']['name']}: {trouble(pod) or 'is not ready'}")
        for subject in subjects:
            if warning := await _last_warning(client, subject):
                found.append(f"last warning: {warning}")
                break
    return found


async def _troubled_pod(client: Client, workload: Obj) -> Obj | None:
    labels = dig(workload, "spec", "template", "metadata", "labels")
    if not isinstance(labels, dict) or not labels:
        return None
    selector = ",".join(f"{name}={value}" for name, value in labels.items())
    pods = await list_objects(client, Scope(PODS, Key.of(workload).namespace, selector))
    unready = [pod for pod in pods if _is_unready(pod)]
    return max(
        unready, key=lambda p: (bool(trouble(p)), p["metadata"]["creationTimestamp"]), default=None
    )


def _is_unready(pod: Obj) -> bool:
    conditions = dig(pod, "status", "conditions") or ()
    ready = any(c.get("type") == "Ready" and c.get("status") == "True" for c in conditions)
    ending = "deletionTimestamp" in pod["metadata"] or dig(pod, "status", "phase") == "Succeeded"
    return not ready and not ending


async def _last_warning(client: Client, obj: Obj) -> str:
    fields = f"type=Warning,involvedObject.uid={obj['metadata']['uid']}"
    events = await list_objects(client, Scope(EVENTS, Key.of(obj).namespace, fields=fields))
    last = max(events, key=lambda e: e.get("lastTimestamp") or e.get("eventTime") or "", default={})
    return ": ".join(last[part] for part in ("reason", "message") if last.get(part))

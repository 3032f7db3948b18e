"""What the node's rules return: requests as data, so that the rules need no connection."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from reconciler.model.fields import dig

NODE_NAME = "sandbox"
SIMULATE = "sandbox.reconciler.dev/simulate"
LOOPBACK = "127.0.0.1"

Object = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Write:
    method: str
    path: str
    body: Object


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def simulated(obj: Object) -> str:
    """The outcome that the object's annotation asks for, or an empty string."""
    return str(dig(obj, "metadata", "annotations", SIMULATE) or "").strip().lower()


def path_of(obj: Object) -> str:
    version, metadata = obj["apiVersion"], obj["metadata"]
    root = "/apis" if "/" in version else "/api"
    scope = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
    plural = obj["kind"].lower() + ("es" if obj["kind"].endswith("s") else "s")
    return f"{root}/{version}{scope}/{plural}/{metadata['name']}"


def condition(name: str, holds: bool, reason: str = "", message: str = "") -> Object:
    details = {key: text for key, text in (("reason", reason), ("message", message)) if text}
    return {"type": name, "status": str(holds), "lastTransitionTime": now(), **details}


def set_status(obj: Object, status: Object) -> list[Write]:
    """No write if the object already says so: each write comes back as a watch event."""
    if _says(obj.get("status"), status):
        return []
    unchanged = {"resourceVersion": obj["metadata"]["resourceVersion"]}
    return [Write("PATCH", f"{path_of(obj)}/status", {"metadata": unchanged, "status": status})]


def delete(obj: Object) -> Write:
    options = {"gracePeriodSeconds": 0, "preconditions": {"uid": obj["metadata"]["uid"]}}
    return Write("DELETE", path_of(obj), options)


def reference(obj: Object) -> Object:
    names = {key: obj["metadata"][key] for key in ("namespace", "name", "uid")}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **names}


def warning(obj: Object, reason: str, message: str) -> Write:
    involved = reference(obj)
    event = {
        "metadata": {"generateName": f"{involved['name'][:50].rstrip('.-')}-"},
        "involvedObject": involved,
        "type": "Warning",
        "reason": reason,
        "message": message,
        "count": 1,
        "firstTimestamp": now(),
        "lastTimestamp": now(),
        "source": {"component": "kubelet", "host": NODE_NAME},
    }
    return Write("POST", f"/api/v1/namespaces/{involved['namespace']}/events", event)


def _says(live: Any, wanted: Any) -> bool:
    """Times aside, and allowing for the empty values that the server leaves out."""
    if live is None:
        return not wanted
    if isinstance(live, dict) and isinstance(wanted, dict):
        timeless = (key for key in wanted if not key.endswith(("Time", "At")))
        return all(_says(live.get(key), wanted[key]) for key in timeless)
    if isinstance(live, list) and isinstance(wanted, list):
        return len(live) == len(wanted) and all(map(_says, live, wanted))
    return bool(live == wanted)

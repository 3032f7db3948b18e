"""The request that each strategy sends to bring a live object in line with its manifest."""

from collections.abc import Callable
from typing import Any

from reconciler.kube.writes import Verb, Write
from reconciler.model.objects import Obj
from reconciler.model.options import Strategy
from reconciler.plan.handover import REPLICAS_FIELD, must_stay, stale_defaults, version_guard
from reconciler.plan.managers import has_key, is_kubectl, is_ours, owned, unnamed, with_parents
from reconciler.plan.overlay import left_git, overlay

_SYSTEM_MANAGERS = ("kube-controller-manager", "kube-scheduler", "kube-apiserver", "kubelet", "k3s")


def creation(body: Obj, strategy: Strategy) -> Write:
    """Every strategy creates by apply, which records exactly the fields that Git names."""
    return Write(Verb.APPLY, body if strategy is Strategy.APPLY else without_directives(body))


def update(strategy: Strategy, body: Obj, live: Obj) -> Write:
    return _UPDATES[strategy](body, live)


def without_directives(value: Any) -> Any:
    """A patch as a plain object: what it would remove is left out."""
    if isinstance(value, list):
        return [without_directives(item) for item in value if not _is_removal(item)]
    if not isinstance(value, dict):
        return value
    return {
        name: without_directives(child)
        for name, child in value.items()
        if child is not None and not _is_removal(child) and not _is_directive(name)
    }


def _is_removal(value: Any) -> bool:
    return isinstance(value, dict) and (value.get("$patch") == "delete" or [*value] == ["$patch"])


def _is_directive(name: str) -> bool:
    return name.startswith(("$patch", "$retainKeys", "$setElementOrder/", "$deleteFromPrimitive"))


def _strategic_merge(body: Obj, live: Obj) -> Write:
    return Write(Verb.STRATEGIC_MERGE, _spelling_out_ports(body, live))


def _spelling_out_ports(patch: Any, live: Any) -> Any:
    """A strategic merge knows ports by number alone, and would fold TCP and UDP into one."""
    if isinstance(patch, list) and isinstance(live, list):
        by_name = {str(item.get("name")): item for item in live if isinstance(item, dict)}
        return [
            _spelling_out_ports(item, by_name.get(item["name"]))
            if isinstance(item, dict) and isinstance(item.get("name"), str)
            else item
            for item in patch
        ]
    if not (isinstance(patch, dict) and isinstance(live, dict)):
        return patch
    return {
        name: (_whole_port_list if name == "ports" else _spelling_out_ports)(value, live.get(name))
        for name, value in patch.items()
    }


def _whole_port_list(patch: Any, live: Any) -> Any:
    if not all(isinstance(v, list) and all(isinstance(p, dict) for p in v) for v in (patch, live)):
        return patch
    number = "containerPort" if any("containerPort" in port for port in live) else "port"
    ports = list(live)
    for port in patch:
        key = {number: port.get(number), "protocol": port.get("protocol", "TCP")}
        at = next((at for at, old in enumerate(ports) if has_key(old, key)), len(ports))
        ports[at : at + 1] = [{**(ports[at] if at < len(ports) else {}), **port}]
    if len({str(port.get(number)) for port in ports}) == len(ports):
        return patch
    return [*without_directives(ports), {"$patch": "replace"}]


def _json_patch(body: Obj, live: Obj) -> Write:
    import jsonpatch

    wanted = overlay(live, body, left_git(live, body) | stale_defaults(live, body))
    return Write(Verb.JSON_PATCH, [*jsonpatch.make_patch(live, wanted).patch, version_guard(live)])


def _replace(body: Obj, live: Obj) -> Write:
    """What nobody owns, the server assigned. Controllers also keep their part of the metadata."""
    system = owned(live, lambda e: e.get("manager") in _SYSTEM_MANAGERS or "subresource" in e)
    theirs = owned(live, lambda entry: not is_ours(entry) and not is_kubectl(entry))
    kept = [*system, *(field for field in theirs if field[0] == "f:metadata"), REPLICAS_FIELD]
    kept += [field for field in owned(live, lambda e: not is_ours(e)) if must_stay(live, field)]
    drop = unnamed(with_parents(owned(live, lambda _: True)), body) - with_parents(kept)
    return replacement(overlay(live, body, drop | stale_defaults(live, body)))


def replacement(obj: Obj) -> Write:
    metadata = {name: value for name, value in obj["metadata"].items() if name != "managedFields"}
    return Write(Verb.REPLACE, {**obj, "metadata": metadata})


_UPDATES: dict[Strategy, Callable[[Obj, Obj], Write]] = {
    Strategy.APPLY: lambda body, _: Write(Verb.APPLY, body),
    Strategy.STRATEGIC_MERGE: _strategic_merge,
    Strategy.MERGE: lambda body, _: Write(Verb.MERGE, body),
    Strategy.JSON: _json_patch,
    Strategy.REPLACE: _replace,
}

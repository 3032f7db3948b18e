"""Reads the server's reasons for refusing a write."""

import re
from typing import Any

from reconciler.kube.errors import ApiError
from reconciler.model.fields import dig
from reconciler.model.objects import Obj

_IMMUTABLE = re.compile(
    r"immutable|cannot change roleRef|updates to (\w+ spec|\w+) .*forbidden|may not change"
    r"|(can ?not|may not) be (changed|modified|updated)|self == oldSelf",
    re.IGNORECASE,
)
# The value that a cause quotes comes between its kind and its explanation.
_QUOTED_VALUE = re.compile(
    r'^Invalid value: ("(?:\\.|[^"\\])*"|\S*[{\[].*[}\]]|[^:]*): ', re.DOTALL
)
_UNDECLARED = re.compile(r"(\.\S+): field not declared in schema|unknown field \\?\"([^\"\\]+)")
_MISSING_SUPPORT = re.compile(
    r"not found|no PriorityClass|attempting to grant RBAC|in API group|exceeded quota"
    r"|violates PodSecurity|security context constraint"
)


def is_immutable(error: ApiError) -> bool:
    """Whether every cause is a field that cannot change, and none is a mistake in the manifest."""
    reasons = [_QUOTED_VALUE.sub("", cause.message) for cause in error.causes]
    return error.code == 422 and bool(reasons) and all(map(_IMMUTABLE.search, reasons))


def lacks_support(error: ApiError) -> bool:
    """Whether another object (a namespace, account, role, class or quota) could make it valid."""
    return error.code == 404 or (error.forbidden and bool(_MISSING_SUPPORT.search(error.message)))


def is_taken(error: ApiError) -> bool:
    """Whether all that is wrong is a node port or cluster IP which some Service holds."""
    return bool(error.causes) and all("already allocated" in c.message for c in error.causes)


def allocations(service: Obj) -> set[str]:
    ports = dig(service, "spec", "ports")
    values = [dig(port, "nodePort") for port in (ports if isinstance(ports, list) else ())]
    values += [dig(service, "spec", name) for name in ("clusterIP", "healthCheckNodePort")]
    values.append(dig(service, "spec", "clusterIPs", 0))
    return {str(value) for value in values if value and value != "None"}


def unknown_fields(error: ApiError) -> list[str]:
    return [typed or strict for typed, strict in _UNDECLARED.findall(error.message)]


def without_unknown(value: Any, field: str) -> Any:
    """Removes a field that the server named, from every item of the lists on its way."""
    return _without(value, re.sub(r"\[[^\]]*\]", "", field).strip(".").split("."))


def _without(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_without(item, names) for item in value]
    if not isinstance(value, dict) or names[0] not in value:
        return value
    rest = {name: child for name, child in value.items() if name != names[0]}
    return {**rest, names[0]: _without(value[names[0]], names[1:])} if names[1:] else rest

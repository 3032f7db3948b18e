"""Searches the inventory, so that a browser is sent a screenful of hosts and not all of them."""

from typing import Any, NamedTuple

from reconciler.model.fields import leaves
from reconciler.model.objects import Obj


class _Host(NamedTuple):
    name: str
    groups: list[str]
    variables: Obj
    # In lower case, one a line: the name, groups and values; and each `key=value`.
    values: str
    pairs: str

    def has(self, word: str) -> bool:
        return word in (self.pairs if "=" in word else self.values)


class HostIndex:
    def __init__(self) -> None:
        self._hosts: dict[str, _Host] = {}

    def search(self, document: Obj, query: str, offset: int, limit: int) -> dict[str, Any]:
        """Hosts that have every word of the query."""
        hosts = self._indexed(document["all"])
        words = set(query.lower().split())
        found = [host for host in hosts if all(map(host.has, words))]
        return {
            "total": len(hosts),
            "matched": len(found),
            "hosts": [
                {"name": host.name, "groups": host.groups, "variables": host.variables}
                for host in found[offset : offset + limit]
            ],
        }

    def _indexed(self, everything: Obj) -> list[_Host]:
        groups: dict[str, list[str]] = {}
        for group, members in everything["children"].items():
            for name in members.get("hosts", ()):
                groups.setdefault(name, []).append(group)
        before, hosts = self._hosts, {}
        for name, variables in sorted(everything["hosts"].items()):
            own, known = sorted(groups.get(name, ())), before.get(name)
            unchanged = known is not None and (known.groups, known.variables) == (own, variables)
            hosts[name] = known if known and unchanged else _host(name, own, variables)
        self._hosts = hosts
        return list(hosts.values())


def _host(name: str, groups: list[str], variables: Obj) -> _Host:
    found = [(path[-1], value) for path, value in leaves(variables) if value is not None]
    values = "\n".join([name, *groups, *(str(value) for _, value in found)])
    pairs = "\n".join(f"{key}={value}" for key, value in found)
    return _Host(name, groups, variables, values.lower(), pairs.lower())

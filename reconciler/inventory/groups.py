"""The groups that hosts fall into, and names for them that Ansible takes and that never merge."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from reconciler.model.digests import digest
from reconciler.model.errors import Problem
from reconciler.model.objects import HIDDEN, Obj
from reconciler.model.tasks import grouped

# A group named localhost would take over every play that is meant for the control machine.
_RESERVED = ("all", "ungrouped", "localhost", "_meta")
_REFUSED = re.compile(r"\W", re.ASCII)


class Group(NamedTuple):
    kind: str  # cluster, namespace, label or app
    name: str
    detail: str = ""  # A label's value, or a namespace's `pods`, `services` or `routes`.
    cluster: str = ""  # Set on one cluster's share of a namespace, when there are several.

    def __str__(self) -> str:
        if self.kind == "label":
            return f"label {self.name}={self.detail}"
        return " ".join(filter(None, (self.cluster, self.kind, self.name, self.detail)))

    def spelled(self, plain: bool) -> str:
        bare = self.kind == "cluster" or (plain and self.kind != "app")
        words = [word for word in (self.cluster, "" if bare else self.kind, self.name) if word]
        words += [self.detail] if self.detail or self.kind == "label" else []
        name = _REFUSED.sub("_", "_".join(words))
        return f"_{name}" if name[0].isdigit() else name


@dataclass(frozen=True, eq=False)
class Section:
    """One cluster's part of the inventory."""

    cluster: str
    hosts: dict[str, Obj] = field(default_factory=dict)
    apps: Sequence[Obj] = ()
    stale: bool = False

    def gone_stale(self) -> "Section":
        if self.stale:
            return self
        hosts = {name: {**variables, "stale": True} for name, variables in self.hosts.items()}
        return Section(self.cluster, hosts, self.apps, stale=True)

    def outside(self, namespace: str) -> dict[str, Obj]:
        return {n: host for n, host in self.hosts.items() if host["kube_namespace"] != namespace}

    @cached_property
    def members(self) -> dict[Group, list[str]]:
        found: dict[tuple[str, ...], list[str]] = defaultdict(list)
        found.update({("app", app["name"]): [] for app in self.apps})
        for name, host in self.hosts.items():
            found["namespace", host["kube_namespace"], host["object_type"] + "s"].append(name)
            for app in host["reconciler_apps"]:
                found["app", app].append(name)
            for label, value in host["labels"].items():
                if HIDDEN not in (label, value):
                    found["label", label, value].append(name)
        return {Group(*group): names for group, names in found.items()}


class Tree:
    """Every group of the inventory, with its hosts, its children and its name."""

    def __init__(self, sections: Sequence[Section], several: bool, plain: bool) -> None:
        self._hosts: dict[Group, list[str]] = defaultdict(list)
        self._children: dict[Group, set[Group]] = defaultdict(set)
        for section in sections:
            self._add(section, several)
        self._names, self.clashes = name_groups({*self._hosts, *self._children}, plain)

    def _add(self, section: Section, several: bool) -> None:
        namespaces = self._children[Group("cluster", section.cluster)]
        for group, hosts in section.members.items():
            if group.kind != "namespace":
                self._hosts[group] += hosts
                continue
            leaf = group._replace(cluster=section.cluster if several else "")
            branch = leaf._replace(detail="")
            self._hosts[leaf] += hosts
            self._children[branch].add(leaf)
            namespaces.add(branch)
            if several:
                self._children[group].add(leaf)
                self._children[group._replace(detail="")] |= {branch, group}

    def as_data(self) -> dict[str, Obj]:
        groups: dict[str, Obj] = {name: {} for name in self._names.values()}
        for group, hosts in self._hosts.items():
            groups[self._names[group]]["hosts"] = dict.fromkeys(hosts)
        for group, children in self._children.items():
            groups[self._names[group]]["children"] = {self._names[one]: None for one in children}
        return groups


def name_groups(groups: Iterable[Group], plain: bool) -> tuple[Mapping[Group, str], list[Problem]]:
    by_name = grouped(groups, lambda group: group.spelled(plain))
    names = {same[0]: name for name, same in by_name.items()}
    taken = {*by_name, *_RESERVED}
    clashes = []
    for name in sorted(n for n, same in by_name.items() if len(same) > 1 or n in _RESERVED):
        for group in sorted(by_name[name]):
            names[group] = f"{name}_{digest(list(group), 3)}"
            while names[group] in taken:
                names[group] += "_"
            taken.add(names[group])
        renamed = ", ".join(f"{group} is {names[group]}" for group in sorted(by_name[name]))
        clashes.append(Problem(f"the group name {name} would mean several things, so {renamed}"))
    return names, clashes

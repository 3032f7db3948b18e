"""Keeps the inventory of all clusters. Each is refreshed on its own, so none waits for another."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from reconciler.inventory import file, text
from reconciler.inventory.apps import member_keys, summarise
from reconciler.inventory.groups import Section, Tree
from reconciler.inventory.hosts import Scrub, build_hosts
from reconciler.inventory.survey import Survey
from reconciler.kube.connection import Connection
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.objects import Key, Obj
from reconciler.record.state import Record
from reconciler.settings.schema import Inventory


@dataclass
class _Cluster:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    survey: Survey | None = None
    # The records that `apps` was made from, and whether they were whole.
    records: tuple[tuple[Record, ...], bool] | None = None
    apps: Sequence[Obj] | None = None
    members: frozenset[Key] = frozenset()
    # None until this process has listed the cluster, or has taken it from the previous file.
    section: Section | None = None
    # The survey's version that the section shows.
    version: int = -1
    # Whether the last refresh succeeded. None before the first.
    reachable: bool | None = None


class Keeper:
    """With `watch`, `changed` is called for every change to a host; `write` then shows it.

    With `only_namespace`, the hosts of all other namespaces stay as the previous file has them.
    """

    def __init__(
        self,
        settings: Inventory,
        *,
        watch: bool = False,
        changed: Callable[[], None] | None = None,
        scrub: Scrub = str,
        only_namespace: str | None = None,
    ) -> None:
        self._settings = settings
        self._watch = watch
        self._changed = changed or (lambda: None)
        self._scrub = scrub
        self._only_namespace = only_namespace
        self._clusters: dict[str, _Cluster] = {}
        self._retired: list[_Cluster] = []
        self._previous: dict[str, Section] | None = None
        self._tree: tuple[tuple[list[Section], bool], Tree] | None = None
        self._written: object = None
        self._writing = asyncio.Lock()

    def expect(self, names: Iterable[str]) -> None:
        """Names the configured clusters. They keep their last hosts until refreshed; others go."""
        before = self._clusters
        self._clusters = {name: before.pop(name, _Cluster()) for name in dict.fromkeys(names)}
        self._retired += before.values()

    async def refresh(
        self,
        name: str,
        connection: Connection | ReconcilerError,
        records: Sequence[Record] | None,
        *,
        whole: bool = True,
    ) -> list[Problem]:
        """Updates one cluster's hosts, and returns every warning that now holds for it.

        Unless the records are `whole`, an app that they lack stays as it was last known.
        """
        await self._retire()
        cluster = self._clusters.setdefault(name, _Cluster())
        async with cluster.lock:
            try:
                if isinstance(connection, ReconcilerError):
                    raise ReconcilerError.of(*connection.problems)
                problems = await self._survey(
                    cluster, connection, tuple(records or ()), whole and records is not None
                )
            except ReconcilerError as error:
                cluster.reachable = False
                await self._recall()
                return _outage(name, cluster.section or self._remembered(name, cluster), error)
            cluster.reachable = True
            await self._build(cluster, name)
        return [*problems, *(await self._current_tree()).clashes]

    @property
    def unreachable(self) -> list[str]:
        """The clusters whose last refresh failed."""
        return [name for name, cluster in self._clusters.items() if cluster.reachable is False]

    def document(self) -> Obj:
        """As of the last refresh or write."""
        sections = self._sections()
        return _document(sections, self._grow(sections))

    def content(self, format: file.Format) -> bytes:
        return _content(self.document(), format)

    async def write(self) -> bool:
        """Whether the file was replaced. With no path in the settings there is nothing to do."""
        await self._retire()
        if (path := self._settings.path) is None:
            return False
        format = file.format_of(path)
        async with self._writing:
            for name, cluster in list(self._clusters.items()):
                if cluster.reachable and not cluster.lock.locked():
                    async with cluster.lock:
                        await self._build(cluster, name)
            if any(cluster.section is None for cluster in self._clusters.values()):
                await self._recall()
            sections = self._sections()
            if self._written == (sections, self._several, file.stamp(path)):
                return False

            def save() -> bool:
                content = _content(_document(sections, self._grow(sections)), format)
                return file.replace(path, content)

            several, replaced = self._several, await asyncio.to_thread(save)
            self._written = sections, several, file.stamp(path)
            return replaced

    async def close(self) -> None:
        """Ends the watches. The connections are the caller's."""
        self._retired += self._clusters.values()
        await self._retire()

    async def _retire(self) -> None:
        while self._retired:
            if survey := self._retired.pop().survey:
                await survey.close()

    async def _survey(
        self, cluster: _Cluster, connection: Connection, records: tuple[Record, ...], whole: bool
    ) -> list[Problem]:
        if cluster.survey is None or cluster.survey.connection is not connection:
            if cluster.survey:
                await cluster.survey.close()
            cluster.survey, cluster.version = Survey(connection, self._watch, self._changed), -1
        if (records, whole) != cluster.records:
            apps = [summarise(record, connection.name) for record in records]
            if not whole:
                if (known := cluster.apps) is None:
                    known = (await self._recall()).get(connection.name, Section("")).apps
                read = {record.app for record in records}
                apps += [app for app in known if app["name"] not in read]
            cluster.records = records, whole
            cluster.apps, cluster.members, cluster.version = apps, member_keys(apps), -1
        return await cluster.survey.update(cluster.members)

    async def _build(self, cluster: _Cluster, name: str) -> None:
        survey, apps = cluster.survey, cluster.apps or ()
        if survey is None or cluster.version == survey.version:
            return
        version, found, connection = survey.version, survey.findings(), survey.connection
        credentials = connection.client.login.credentials
        name = name or connection.name
        hosts = await asyncio.to_thread(build_hosts, name, found, apps, credentials, self._scrub)
        if self._only_namespace and (previous := (await self._recall()).get(name)):
            hosts |= previous.outside(self._only_namespace)
        old = cluster.section
        if old is None or (old.hosts, old.apps, old.stale) != (hosts, apps, False):
            cluster.section = Section(name, hosts, apps)
        cluster.version = version

    async def _recall(self) -> dict[str, Section]:
        """The previous file is read only when some cluster needs it, and only once."""
        if self._previous is None:
            self._previous = await asyncio.to_thread(file.read_sections, self._settings.path)
        return self._previous

    def _sections(self) -> list[Section]:
        sections = []
        for name, cluster in self._clusters.items():
            cluster.section = cluster.section or self._remembered(name, cluster)
            if cluster.section and cluster.reachable is False:
                cluster.section, cluster.version = cluster.section.gone_stale(), -1
            sections += [cluster.section] if cluster.section else []
        return sections

    def _remembered(self, name: str, cluster: _Cluster) -> Section | None:
        if self._previous is None:
            self._previous = file.read_sections(self._settings.path)
        name = name or (cluster.survey.connection.name if cluster.survey else "")
        if name:
            return self._previous.get(name) or Section(name)
        # A default cluster that cannot be opened has no name yet.
        others = [old for name, old in self._previous.items() if name not in self._clusters]
        return others[0] if len(others) == 1 else None

    @property
    def _several(self) -> bool:
        return len(self._clusters) > 1

    async def _current_tree(self) -> Tree:
        sections = [cluster.section for cluster in self._clusters.values() if cluster.section]
        if self._tree and self._tree[0] == (sections, self._several):
            return self._tree[1]
        return await asyncio.to_thread(self._grow, sections)

    def _grow(self, sections: list[Section]) -> Tree:
        known, several = self._tree, self._several
        if known is None or known[0] != (sections, several):
            tree = Tree(sections, several, plain=self._settings.group_names == "plain")
            known = self._tree = (sections, several), tree
        return known[1]


def _outage(name: str, kept: Section | None, error: ReconcilerError) -> list[Problem]:
    if kept and kept.hosts:
        lead = f"cluster {kept.cluster} keeps its last hosts, marked stale: "
    else:
        lead = name and f"cluster {name}: "
    return [Problem(f"{lead}{cause}") for cause in error.problems]


def _document(sections: Sequence[Section], tree: Tree) -> Obj:
    apps = [app for section in sections for app in section.apps]
    summary = {
        "apps": sorted(apps, key=lambda app: (app["name"], app["cluster"])),
        "clusters": {section.cluster: {"stale": section.stale} for section in sections},
    }
    hosts = {name: host for section in sections for name, host in section.hosts.items()}
    return {"all": {"children": tree.as_data(), "hosts": hosts, "vars": {"reconciler": summary}}}


def _content(document: Obj, format: file.Format) -> bytes:
    return text.as_json(document) if format == "json" else text.as_yaml(document)

"""Finds the apps that a configured app defines, by translating and rendering level by level."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Protocol

import orjson

from reconciler.expand import kinds
from reconciler.expand.argocd import application, sets
from reconciler.expand.argocd import marks as argocd_marks
from reconciler.expand.fields import located, unsupported
from reconciler.expand.flux import kustomization, release
from reconciler.expand.flux import marks as flux_marks
from reconciler.expand.inheritance import ancestors_of, child_name, child_of
from reconciler.expand.ordering import Node, ordered
from reconciler.expand.places import own_checkout
from reconciler.expand.pool import Found, NotYetError, Pool, Scope, api_version_of, live_manifest
from reconciler.expand.recipe import Broken, Draft
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.objects import Key, Manifest, Obj
from reconciler.render.interface import Rendered
from reconciler.render.secret_fields import scrubbed
from reconciler.settings.schema import App

MAX_DEPTH = 10
MAX_CHILDREN = 2000
_AT_ONCE = 8
_SECRET = {"apiVersion": "v1", "kind": "Secret"}

_TRANSLATORS: dict[tuple[str, str], Callable[[Scope], Draft]] = {
    kinds.KUSTOMIZATION: kustomization.translate,
    kinds.HELM_RELEASE: release.translate,
    kinds.APPLICATION: application.translate,
    kinds.APPLICATION_SET: sets.translate,
}


class World(Protocol):
    """All calls block, and may raise ReconcilerError."""

    def render(self, app: App) -> Rendered: ...

    def get(self, reader: App, api_version: str, key: Key) -> Obj | None: ...

    def secrets(self, reader: App, namespace: str, label: str) -> list[Obj]: ...


@dataclass(frozen=True)
class Child:
    app: App
    # None for one that fails, whose own children are then unknown.
    rendered: Rendered | None
    problems: tuple[Problem, ...] = ()
    # As in its draft.
    keep: bool = False
    install_waits: bool | None = None


def grow(root: App, rendered: Rendered, world: World) -> list[Child]:
    """Parents come before their children. `root` has its name and namespace filled in."""
    if root.service_account and "/" not in root.service_account:
        root = replace(root, service_account=f"{root.namespace}/{root.service_account}")
    renders = _Renders(world)
    late: set[Key] = set()
    while True:
        growth = _Growth(root, renders, late)
        nodes = growth.run(rendered)
        if growth.pool.came_late() <= late:
            return [_child(node) for node in ordered(root, nodes)]
        late = late | growth.pool.came_late()


def _is_left_alone(definition: Obj) -> bool:
    """Its parent would not apply it, so what Git says of it must not take effect."""
    if flux_marks.says(definition, "ssa", "ifnotpresent"):
        raise unsupported("ssa: IfNotPresent on a definition")
    return flux_marks.is_skipped(definition) or argocd_marks.is_skipped(definition)


def _is_never_deleted(definition: Obj) -> bool:
    """Its parent would not prune it, so its objects would never hear that it has left Git."""
    marked = flux_marks.says(definition, "prune", "disabled") or argocd_marks.is_kept(definition)
    return marked or flux_marks.is_skipped(definition)


def _child(node: Node) -> Child:
    keep = node.draft.keep or _is_never_deleted(node.definition.manifest.body)
    if not node.faults:
        return Child(node.app, node.rendered, node.problems, keep, node.draft.install_waits)
    lineage = node.app.lineage
    assert lineage
    sealed = replace(lineage.recipe, recipe=Broken(node.faults))
    app = replace(node.app, lineage=replace(lineage, recipe=sealed))
    return Child(app, None, node.faults, keep)


class _Renders:
    """Asks the world each question once, however often the family is grown anew."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._done: dict[str, tuple[App, Rendered | ReconcilerError]] = {}
        self._live: dict[tuple[Key, str | None], Manifest | None] = {}
        self._lists: dict[tuple[str, str, str | None], list[Manifest]] = {}

    def render(self, app: App) -> Rendered | ReconcilerError:
        if app.name not in self._done or self._done[app.name][0] != app:
            try:
                self._done[app.name] = app, self._world.render(app)
            except ReconcilerError as error:
                self._done[app.name] = app, error
        return self._done[app.name][1]

    def fetch(self, reader: App, key: Key) -> Manifest | None:
        if (asked := (key, reader.service_account)) not in self._live:
            live = self._world.get(reader, api_version_of(key), key)
            self._live[asked] = live_manifest(live) if live else None
        return self._live[asked]

    def fetch_secrets(self, reader: App, namespace: str, label: str) -> list[Manifest]:
        if (asked := (namespace, label, reader.service_account)) not in self._lists:
            found = self._world.secrets(reader, namespace, label)
            self._lists[asked] = [live_manifest({**body, **_SECRET}) for body in found]
        return self._lists[asked]


class _Growth:
    """`late` are keys that an earlier attempt took from the cluster too soon."""

    def __init__(self, root: App, renders: _Renders, late: set[Key]) -> None:
        self.pool = Pool(renders.fetch, renders.fetch_secrets)
        self._root, self._renders, self._late = root, renders, late
        self._nodes: dict[Key, Node] = {}
        self._seen: dict[Key, Found] = {}
        self._clashes: dict[Key, Problem] = {}
        self._secrets: dict[str, frozenset[str]] = {}
        self._waiting: list[Found] = []

    def run(self, rendered: Rendered) -> list[Node]:
        self._take(self._root, rendered)
        with ThreadPoolExecutor(_AT_ONCE, "expand") as threads:
            while self._waiting:
                nodes = self._translate_waiting()
                answers = threads.map(self._renders.render, [node.app for node in nodes])
                for node, answer in zip(nodes, list(answers), strict=True):
                    self._nodes[node.definition.key] = node
                    if isinstance(answer, ReconcilerError):
                        node.problems = answer.problems
                    else:
                        node.rendered = answer
                        self._take(node.app, answer)
        for key, problem in self._clashes.items():
            self._nodes[key].faults = (problem,)
        return list(self._nodes.values())

    def _take(self, holder: App, rendered: Rendered) -> None:
        self.pool.add(holder, rendered)
        self._secrets[holder.name] = rendered.secrets
        for found in map(functools.partial(Found, holder=holder), rendered.definitions):
            if (key := found.key).group_kind not in kinds.APPS:
                continue
            first = self._seen.setdefault(key, found)
            if first is found:
                self._waiting.append(found)
            elif self._differs(first, found):
                message = f"is also defined, with different content, at {first.manifest.origin}"
                remedy = "Remove or rename one of them."
                self._clashes[key] = Problem(message, found.manifest.origin, key, remedy)
        if len(self._seen) > MAX_CHILDREN:
            remedy = "Make several configured apps of it."
            raise ReconcilerError(f"defines more than {MAX_CHILDREN:,} apps", remedy=remedy)

    def _differs(self, first: Found, again: Found) -> bool:
        """A definition that turns up in its own render, or further down, is just itself."""
        line = (*ancestors_of(again.holder), again.holder.name)
        itself = child_name(self._root, first.key) in line
        return not itself and first.manifest.body.get("spec") != again.manifest.body.get("spec")

    def _translate_waiting(self) -> list[Node]:
        todo, self._waiting = self._waiting, []
        nodes, wanted = [], set()
        for found in todo:
            try:
                nodes.append(self._node(found))
            except NotYetError as missing:
                self._waiting.append(found)
                wanted.add(missing.key)
        if not nodes:
            self.pool.given_up |= (wanted - self._late) or wanted
        return nodes

    def _node(self, found: Found) -> Node:
        parent, key = found.holder, found.key
        text = orjson.dumps(found.manifest.body).decode()
        known = self._secrets[parent.name]
        inherited = frozenset(s for s in known if orjson.dumps(s).decode()[1:-1] in text)
        try:
            with located(found.manifest.origin, key):
                if len(ancestors_of(parent)) >= MAX_DEPTH:
                    raise ReconcilerError(f"apps nest more than {MAX_DEPTH} deep")
                draft = _TRANSLATORS[key.group_kind](Scope(found, self._root, self.pool))
                suspended = _is_left_alone(found.manifest.body) or draft.suspended
                draft = replace(draft, secrets=draft.secrets | inherited, suspended=suspended)
                return Node(found, draft, child_of(parent, self._root, key, draft))
        except ReconcilerError as error:
            problems = scrubbed(error, known).problems
            # In the family's repo, so that its siblings know that objects may have moved to it.
            draft = Draft(own_checkout(self._root), Broken(problems))
            return Node(found, draft, child_of(parent, self._root, key, draft))

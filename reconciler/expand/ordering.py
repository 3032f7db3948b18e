"""The order among a family's apps: what their definitions ask for, and what their objects need."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from reconciler.expand.argocd.marks import wave_of
from reconciler.expand.inheritance import ancestors_of
from reconciler.expand.pool import Found
from reconciler.expand.recipe import Draft
from reconciler.model.errors import Problem
from reconciler.model.fields import dig
from reconciler.model.objects import CRD, NAMESPACE, Key
from reconciler.model.tasks import grouped
from reconciler.render.interface import Rendered
from reconciler.settings.schema import App


@dataclass(eq=False)
class Node:
    definition: Found
    draft: Draft
    app: App
    rendered: Rendered | None = None
    # Of its render, and of its place in the family.
    problems: tuple[Problem, ...] = ()
    faults: tuple[Problem, ...] = ()
    needs: list["Node"] = field(default_factory=list, repr=False)
    after: list["Node"] = field(default_factory=list, repr=False)

    def fault(self, message: str, remedy: str) -> None:
        found = self.definition
        self.faults += (Problem(message, found.manifest.origin, found.key, remedy),)


def ordered(root: App, nodes: list[Node]) -> list[Node]:
    """Fills in each app's `depends_on` and `after`, which never form a cycle."""
    by_name = {node.app.name: node for node in nodes}
    below: dict[str, list[Node]] = {}
    for node in nodes:
        line = ancestors_of(node.app)
        node.needs += [by_name[name] for name in line[1:][-1:]]
        for name in line:
            below.setdefault(name, []).append(node)
    for node, other in _by_wave(nodes):
        node.needs.append(other)
    for node, other in _declared(nodes):
        if not _link(node, other, node.needs):
            node.fault(f"depends on {other.definition.key}, in a cycle", "Break the cycle.")
    for node, other in [*_declared(nodes, quietly=True), *_by_wave(nodes)]:
        for inner in below.get(other.app.name, ()) if other.draft.awaits_children else ():
            _link(node, inner, node.needs)
    for node, other in _providers(nodes):
        _link(node, other, node.after)
    for node in nodes:
        assert node.app.lineage
        lineage = replace(node.app.lineage, after=_names(node.after))
        node.app = replace(node.app, depends_on=(root.name, *_names(node.needs)), lineage=lineage)
    return nodes


def _names(nodes: Iterable[Node]) -> tuple[str, ...]:
    return tuple(sorted({node.app.name for node in nodes}))


def _link(node: Node, other: Node, edges: list[Node]) -> bool:
    """Adds the edge, unless `other` already comes after `node`."""
    seen, queue = {other}, [other]
    while queue:
        at = queue.pop()
        fresh = {*at.needs, *at.after} - seen
        seen |= fresh
        queue += fresh
    if node not in seen:
        edges.append(other)
    return node not in seen


def _declared(nodes: list[Node], *, quietly: bool = False) -> Iterator[tuple[Node, Node]]:
    by_key = {node.definition.key: node for node in nodes}
    for node in nodes:
        for key in node.draft.needs:
            if key in by_key:
                yield node, by_key[key]
            elif not quietly:
                remedy = "Check its name, and that the app which defines it renders."
                node.fault(f"depends on {key}, which is not defined", remedy)


def _by_wave(nodes: list[Node]) -> Iterator[tuple[Node, Node]]:
    """Among the definitions of one parent, each wave follows the one before."""
    for siblings in grouped(nodes, lambda node: node.definition.holder.name).values():
        waves = grouped(siblings, lambda node: wave_of(node.definition.manifest.body))
        in_order = [waves[wave] for wave in sorted(waves)]
        for earlier, later in zip(in_order, in_order[1:], strict=False):  # noqa: RUF007
            yield from ((node, other) for node in later for other in earlier)


def _providers(nodes: list[Node]) -> Iterator[tuple[Node, Node]]:
    """Both tools retry until a kind or a namespace turns up. One pass has to know who brings it."""
    brings: dict[tuple[str, str], Node] = {}
    uses: dict[Node, dict[tuple[str, str], None]] = {}
    for node in nodes:
        used = uses[node] = {}
        for manifest in node.rendered.manifests if node.rendered else ():
            key, spec = Key.of(manifest.body), manifest.body.get("spec")
            used[key.group_kind] = used["/", key.namespace or node.app.namespace or ""] = None
            if key.group_kind == CRD:
                brings.setdefault((str(dig(spec, "group")), str(dig(spec, "names", "kind"))), node)
            elif key.group_kind == NAMESPACE:
                brings.setdefault(("/", key.name), node)
    # Kinds first: where the two needs form a cycle, a missing namespace is the lesser harm.
    for namespaces in (False, True):
        for node, used in uses.items():
            wanted = (what for what in used if what in brings and (what[0] == "/") == namespaces)
            yield from ((node, other) for other in dict.fromkeys(map(brings.__getitem__, wanted)))

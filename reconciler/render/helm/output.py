"""What `helm template` prints, as objects that know their template."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

import yaml

from reconciler.formats.yaml_reader import Document, read_documents
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Manifest, Origin
from reconciler.render.helm.charts import Chart
from reconciler.render.helm.dependencies import declared
from reconciler.render.helm.hooks import hook_of, named_hook
from reconciler.render.plain import manifests_of

# An object's template, kind and number there. Unlike a name, no random value changes it.
Slot = tuple[str, str, int]
Objects = dict[Slot, Manifest]

_SOURCE = re.compile(r"^---\n# Source: (.+)\n", re.MULTILINE)


def objects_in(output: bytes, chart: Chart, release: str) -> Objects:
    """Without the hooks that a sync never runs."""
    _, *parts = _SOURCE.split(output.decode(errors="replace"))
    files = files_of(chart, parts[::2])
    objects: Objects = {}
    seen: Counter[tuple[str, str]] = Counter()
    for source, text in zip(parts[::2], parts[1::2], strict=True):
        for manifest in _manifests(text, source, files[source]):
            kind = manifest.body["kind"]
            seen[source, kind] += 1
            objects[source, kind, seen[source, kind]] = replace(manifest, release=release)
    return objects


def files_of(chart: Chart, sources: Iterable[str]) -> dict[str, str]:
    """Where users find each template. Helm calls a subchart by name or alias, not by folder."""

    @cache
    def subcharts(prefix: str) -> dict[str, str]:
        found: dict[str, str] = {}
        for each in chart.subcharts(prefix):
            found.setdefault(str(chart.document(each + "Chart.yaml").get("name")), each)
        return found | {
            str(entry["alias"]): found[str(entry.get("name"))]
            for entry in declared(chart, prefix)
            if entry.get("alias") and str(entry.get("name")) in found
        }

    def file_of(source: str) -> str:
        prefix, path = "", source.partition("/")[2]
        while match := re.match(r"charts/([^/]+)/", path):
            prefix, path = subcharts(prefix).get(match[1], prefix + match[0]), path[match.end() :]
        return chart.place_of(prefix + path)

    return {source: file_of(source) for source in set(sources)}


def _manifests(text: str, source: str, file: str) -> Iterator[Manifest]:
    try:
        documents = _documents(text, file)
    except ReconcilerError as error:
        problem = error.problems[0]
        line = problem.origin.line if problem.origin else 0
        message = f"in line {line} of its output: {problem.message}"
        raise ReconcilerError(message, Origin(file)) from None
    for document in documents:
        body, hook = document.value, hook_of(document.value)
        if hook and not hook.events:
            continue
        for manifest in manifests_of([Document(named_hook(body, source), 0)], file):
            yield replace(manifest, hook=hook)


def _documents(text: str, file: str) -> list[Document]:
    """Published charts often repeat a label. Helm takes the last, and users cannot mend them."""
    try:
        return read_documents(text, file)
    except ReconcilerError as error:
        if not error.problems[0].message.startswith("duplicate key"):
            raise
        try:
            nodes = list(yaml.compose_all(text, yaml.CSafeLoader))
            for node in nodes:
                _drop_repeats(node, set())
            return read_documents(yaml.serialize_all(nodes, Dumper=yaml.CSafeDumper), file)
        except (yaml.YAMLError, RecursionError, ReconcilerError):
            raise error from None


def _drop_repeats(node: yaml.Node, seen: set[int]) -> None:
    if isinstance(node, yaml.ScalarNode) or id(node) in seen:
        return
    is_top = not seen
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        # A second kind is a lost `---`, and so a lost object: that stays an error.
        kept = ("<<", "kind") if is_top else ("<<",)
        last = {id(k) if k.value in kept else str(k.value): (k, v) for k, v in node.value}
        node.value = list(last.values())
    for child in node.value:
        _drop_repeats(child[1] if isinstance(child, tuple) else child, seen)

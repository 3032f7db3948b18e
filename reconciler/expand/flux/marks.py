"""Flux's annotations and labels on single objects, and its rules for fields to ignore."""

from dataclasses import replace

from reconciler.expand.fields import same, unsupported
from reconciler.expand.globs import regex_matches
from reconciler.expand.marking import each_object, left_alone, pointer_path, with_options
from reconciler.model.fields import dig
from reconciler.model.objects import Key, Manifest, Obj
from reconciler.model.options import State
from reconciler.render.interface import Rendered

_SELECTOR_FIELDS = "group version kind name namespace"
IGNORE_RULE = {
    "paths": [str],
    "target": same(str, f"{_SELECTOR_FIELDS} labelSelector annotationSelector"),
}


def says(body: Obj, name: str, value: str, group: str = "kustomize") -> bool:
    key = f"{group}.toolkit.fluxcd.io/{name}"
    found = (dig(body, "metadata", section, key) for section in ("annotations", "labels"))
    return any(str(text).lower() == value for text in found)


def is_skipped(body: Obj) -> bool:
    return says(body, "reconcile", "disabled") or says(body, "ssa", "ignore")


def translated(rendered: Rendered) -> Rendered:
    return each_object(rendered, _translated)


def _translated(manifest: Manifest) -> Manifest:
    """`prune: disabled` needs nothing here: the planner honours it on the live object."""
    body = manifest.body
    if is_skipped(body):
        return left_alone(manifest)
    if says(body, "ssa", "ifnotpresent"):
        manifest = with_options(manifest, state=State.ONCE)
    if says(body, "ssa", "merge"):
        manifest = with_options(manifest, keep_additions=True)
    return with_options(manifest, recreate=True) if says(body, "force", "enabled") else manifest


def ignoring(manifest: Manifest, rules: list[Obj], namespace: str) -> Manifest:
    paths = [
        pointer_path(pointer, manifest.body)
        for rule in rules
        if _selects(rule.get("target", {}), manifest.body, namespace)
        for pointer in rule.get("paths", ())
    ]
    return with_options(manifest, ignore=paths) if paths else manifest


def _selects(target: Obj, body: Obj, namespace: str) -> bool:
    key = Key.of(body)
    version = body["apiVersion"].rpartition("/")[2]
    actual = (key.group, version, key.kind, key.name, key.namespace or namespace)
    named = all(
        not target.get(field) or regex_matches(target[field], value, target[field])
        for field, value in zip(_SELECTOR_FIELDS.split(), actual, strict=True)
    )
    return named and all(
        _matches(target.get(f"{section}Selector", ""), dig(body, "metadata", f"{section}s") or {})
        for section in ("label", "annotation")
    )


def _matches(selector: str, entries: dict[str, str]) -> bool:
    if "(" in selector:
        raise unsupported("a selector with `in` or `notin` in an ignore rule")
    for term in filter(None, selector.replace(" ", "").replace("==", "=").split(",")):
        name, equals, value = term.replace("!", "").partition("=")
        if (entries.get(name) == value if equals else name in entries) == ("!" in term):
            return False
    return True


def with_metadata(manifest: Manifest, common: Obj) -> Manifest:
    """`commonMetadata`, which reaches no selector and no pod template."""
    metadata = manifest.body.get("metadata") or {}
    added = {part: (metadata.get(part) or {}) | new for part, new in common.items() if new}
    return replace(manifest, body={**manifest.body, "metadata": metadata | added})

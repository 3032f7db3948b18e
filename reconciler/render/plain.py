"""Documents to objects: what every renderer does with the YAML that it ends up with."""

from collections.abc import Iterator, Sequence
from typing import Any

from reconciler.formats.yaml_reader import Document, read_documents
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Manifest, Obj, Origin
from reconciler.render.problems import Problems
from reconciler.render.shape import check_shape


def manifests_in(data: bytes | str, file: str) -> list[Manifest]:
    """Empty when no document looks like an object. Raises ReconcilerError with every problem."""
    return manifests_of(read_documents(data, file), file)


def manifests_of(documents: Sequence[Document], file: str) -> list[Manifest]:
    if not any(_meant_as_object(document.value) for document in documents):
        return []
    found: list[Manifest] = []
    problems = Problems()
    for document in documents:
        with problems:
            for body, origin in objects_in(document, file):
                with problems:
                    check_shape(body, origin)
                    found.append(Manifest(body, origin))
    problems.check()
    return found


def _meant_as_object(value: Any) -> bool:
    """Generous, since to skip a mistyped object would be to prune it."""
    if isinstance(value, list):
        return any(
            isinstance(item, dict) and {"apiVersion", "kind"} <= item.keys() for item in value
        )
    if isinstance(value, str):
        return value.startswith("apiVersion:")
    if not isinstance(value, dict):
        return False
    if "kind" in value or "apiVersion" in value:
        return True
    return len({"apiversion", "kind", "metadata"} & {key.strip().lower() for key in value}) > 1


def objects_in(document: Document, file: str) -> Iterator[tuple[Obj, Origin]]:
    """The document itself, or the items of its List. Their shape is not checked."""
    value, origin = document.value, Origin(file, document.line)
    if not isinstance(value, dict):
        remedy = "Write each object as a document of its own, or as an item of a `kind: List`."
        raise ReconcilerError("not a Kubernetes object", origin, remedy=remedy)
    if not _is_list(value):
        yield value, origin
        return
    items = value.get("items", False)
    if not isinstance(items, list | None):
        raise ReconcilerError(f"{value['kind']} needs a list of items", origin)
    offsets = iter(document.item_offsets)
    for item in items or ():
        line = document.line + next(offsets, 0)
        if item is not None:
            yield from objects_in(Document(_typed(item, value), line), file)


def _is_list(value: Obj) -> bool:
    """A custom kind such as AllowList is an object like any other: it has no `items`."""
    kind = value.get("kind")
    return isinstance(kind, str) and (
        kind == "List" or (kind.endswith("List") and "items" in value)
    )


def _typed(item: Any, parent: Obj) -> Any:
    """The server leaves kind and apiVersion out of the items of a PodList."""
    kind = parent["kind"].removesuffix("List")
    if kind and isinstance(item, dict) and "kind" not in item and "apiVersion" not in item:
        return {"apiVersion": parent.get("apiVersion"), "kind": kind, **item}
    return item

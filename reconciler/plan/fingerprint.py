"""Tells from metadata alone that an object has not drifted since it was last found in sync.

Any edit to a field that Git names moves the generation (or, for kinds without one, the resource
version), or shows in the metadata values kept here. A mismatch only ever costs a closer look.
"""

from dataclasses import dataclass
from typing import Any

from reconciler.model.digests import digest
from reconciler.model.objects import Obj
from reconciler.model.options import APP_LABEL, OWNER_ANNOTATION
from reconciler.plan.managers import LAST_APPLIED, is_kubectl, is_ours
from reconciler.plan.other_tools import managing_tool
from reconciler.record.state import Member

_OTHER_METADATA = ("finalizers", "ownerReferences")


@dataclass(frozen=True, slots=True)
class Seen:
    """What a pass needs of a live object's metadata. Small, since the daemon keeps all of them."""

    uid: str
    version: str
    entries: str
    labels: dict[str, str]
    annotations: dict[str, str]
    others: tuple[Any, ...]
    terminating: bool
    written_by_us: bool
    tool: str


def see(obj: Obj) -> Seen:
    metadata = obj["metadata"]
    entries = metadata.get("managedFields") or ()
    annotations = metadata.get("annotations") or {}
    if LAST_APPLIED in annotations:
        annotations = {**annotations, LAST_APPLIED: digest(annotations[LAST_APPLIED])}
    generation = metadata.get("generation")
    return Seen(
        uid=metadata.get("uid", ""),
        version=f"g{generation}" if generation else metadata.get("resourceVersion", ""),
        entries=digest([entry for entry in entries if is_ours(entry) or is_kubectl(entry)]),
        labels=metadata.get("labels") or {},
        annotations=annotations,
        others=tuple(map(metadata.get, _OTHER_METADATA)),
        terminating="deletionTimestamp" in metadata,
        written_by_us=any(map(is_ours, entries)),
        tool=managing_tool(obj),
    )


def marks_digest(seen: Seen, desired: Obj) -> str:
    """Covers the metadata, which no generation does, as far as Git names it."""
    named = desired["metadata"]
    labels = [APP_LABEL, *sorted(named.get("labels") or ())]
    annotations = [OWNER_ANNOTATION, *sorted(named.get("annotations") or ())]
    others = [
        live for name, live in zip(_OTHER_METADATA, seen.others, strict=True) if name in named
    ]
    values = [*map(seen.labels.get, labels), *map(seen.annotations.get, annotations)]
    return digest([seen.entries, seen.tool, values, others], 8)


def content_digest(obj: Obj) -> str:
    """For kinds without a generation, tells a write to the status from one that matters."""
    if obj["metadata"].get("generation"):
        return ""
    return digest({name: obj[name] for name in obj.keys() - {"metadata", "status"}}, 8)


def same_marks(member: Member, seen: Seen, desired: Obj) -> bool:
    return (
        member.uid == seen.uid
        and not seen.terminating
        and member.marks == marks_digest(seen, desired)
    )


def untouched(member: Member, seen: Seen, desired: Obj) -> bool:
    return member.version == seen.version and same_marks(member, seen, desired)

"""Kubernetes objects stay plain dicts; these types say which one is meant and where it is from."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

Obj = dict[str, Any]
FieldPath = tuple[str | int, ...]


class Key(NamedTuple):
    """An object's identity. The API version is no part of it: one object has several."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Obj) -> "Key":
        metadata = obj.get("metadata") or {}
        group = group_of(obj.get("apiVersion", ""))
        return cls(group, obj["kind"], metadata.get("namespace") or "", metadata.get("name", ""))

    @property
    def group_kind(self) -> tuple[str, str]:
        return self.group, self.kind

    def __str__(self) -> str:
        where = f"{self.namespace}/" if self.namespace else ""
        return f"{self.kind} {where}{self.name}"


def group_of(api_version: str) -> str:
    return api_version.rpartition("/")[0]


# Stands in every output for a secret value.
HIDDEN = "(hidden)"

SECRET = ("", "Secret")
SERVICE = ("", "Service")
JOB = ("batch", "Job")
CLAIM = ("", "PersistentVolumeClaim")
NAMESPACE = ("", "Namespace")
CRD = ("apiextensions.k8s.io", "CustomResourceDefinition")


@dataclass(frozen=True, slots=True)
class Origin:
    """A place in the user's files. Line 0 stands for the whole file."""

    file: str
    line: int = 0

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class HookEvent(StrEnum):
    PRE_INSTALL = "pre-install"
    POST_INSTALL = "post-install"
    PRE_UPGRADE = "pre-upgrade"
    POST_UPGRADE = "post-upgrade"


@dataclass(frozen=True, slots=True)
class Hook:
    """Makes an object run around its release's install or upgrade, in place of being kept."""

    events: frozenset[HookEvent]
    weight: int = 0
    delete_before: bool = True
    delete_on_success: bool = False
    delete_on_failure: bool = False
    # Runs with the objects of its own wave, before they are waited for.
    in_wave: bool = False


@dataclass(frozen=True, slots=True)
class Manifest:
    """One rendered object. Renders are cached and shared, so nobody mutates `body`."""

    body: Obj
    origin: Origin
    # Fields made from a decrypted, generated or looked-up value. A Secret's data needs no entry.
    secret_paths: tuple[FieldPath, ...] = ()
    # Fields that differ between two renders of the same input; they keep their live value.
    volatile_paths: tuple[FieldPath, ...] = ()
    # The keys of a Secret's data that were written under `stringData`, and are shown there.
    text_keys: tuple[str, ...] = ()
    # The chart release that the object belongs to, which decides when its hooks run.
    release: str = ""
    # One with no events is neither applied nor pruned.
    hook: Hook | None = None
    # Options that come from elsewhere than our annotations, which overrule them.
    options: tuple[tuple[str, Any], ...] = ()

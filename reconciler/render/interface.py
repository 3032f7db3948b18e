"""What every renderer is given and gives back: files and variables in, objects with origins out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from reconciler.model.errors import Problem
from reconciler.model.objects import Manifest, Obj
from reconciler.settings.schema import App, Cluster


class ClusterView(Protocol):
    """What a render may ask of its cluster. Each call blocks, and may raise ReconcilerError."""

    def version(self) -> str:
        """Such as v1.34.3."""

    def api_versions(self) -> list[str]:
        """Every served `group/version` and `group/version/Kind`."""

    def cluster_kinds(self) -> set[tuple[str, str]]:
        """The groups and kinds that have no namespace."""

    def get(self, api_version: str, kind: str, namespace: str, name: str) -> Obj | None:
        """A live object, or None when it or its kind does not exist."""

    def names(self, api_version: str, kind: str, namespace: str) -> list[str]:
        """Those of the live objects of a kind."""

    def generated(self) -> Mapping[str, str]:
        """The values that earlier passes of this app generated."""

    def kubeconfig(self) -> Obj:
        """A self-contained kubeconfig with current credentials, for a tool that must connect.

        Empty where the render may not be given them.
        """


@dataclass(frozen=True)
class Request:
    root: Path  # The checkout. Nothing outside it may be read.
    app: App  # Its `path` and other repo paths are relative to `root`.
    cluster: Cluster = field(default_factory=Cluster)
    view: ClusterView | None = None  # None for commands that need no cluster.
    cache_dir: Path | None = None
    # Without a view: generated values to use again, from another render of the app.
    generated: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Rendered:
    manifests: tuple[Manifest, ...] = ()
    # For `render` alone to print, and never applied (a ProcessTemplate with `state: rendered`).
    printed: tuple[Manifest, ...] = ()
    # Files that were read and hold no object.
    skipped: tuple[str, ...] = ()
    warnings: tuple[Problem, ...] = ()
    # Decrypted, generated and looked-up values, to be hidden wherever they turn up.
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    # Every generated value in use. The pass stores them before it applies anything.
    generated: Mapping[str, str] = field(default_factory=dict, repr=False)
    # False when the same files and settings may render differently next time.
    repeatable: bool = True
    # Under `expand`, the objects that define child apps and their sources. Never applied.
    definitions: tuple[Manifest, ...] = ()
    # Made of plain files alone, so nothing outside the app's `path` went into it.
    plain: bool = False


@dataclass(frozen=True)
class Renderer:
    """One way to turn a file, or a whole folder, into objects."""

    claims: Callable[[Path], bool]
    render: Callable[[Path, Request], Rendered]


def combine(parts: Sequence[Rendered]) -> Rendered:
    return Rendered(
        manifests=tuple(manifest for part in parts for manifest in part.manifests),
        printed=tuple(manifest for part in parts for manifest in part.printed),
        skipped=tuple(name for part in parts for name in part.skipped),
        warnings=tuple(warning for part in parts for warning in part.warnings),
        secrets=frozenset(secret for part in parts for secret in part.secrets),
        generated={name: value for part in parts for name, value in part.generated.items()},
        repeatable=all(part.repeatable for part in parts),
        plain=all(part.plain for part in parts),
    )

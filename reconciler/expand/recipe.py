"""What a translation gives: a child's settings, and a recipe that makes its objects."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.objects import Key
from reconciler.render.interface import Rendered, Request
from reconciler.settings.schema import App, HealthRule

# The root of a repo's files, given as an App with only `repo`, `ref` and `git` set.
Opener = Callable[[App], Path]


class Recipe(Protocol):
    """A frozen dataclass: two that are equal make the same objects from the same files."""

    def make(self, request: Request, files_of: Opener) -> Rendered: ...


class Limit(Protocol):
    """What an app's objects must keep to. It also binds the apps that they define."""

    @property
    def trusted_namespace(self) -> str:
        """Whoever may put a definition here is an administrator, and is not bound further."""

    def check(self, rendered: Rendered, request: Request) -> None: ...

    def check_source(self, url: str) -> None: ...

    def may_read(self, key: Key) -> bool:
        """Whether a chart may look the object up. A kind with no namespace has none in its key."""


@dataclass(frozen=True)
class Draft:
    """A child as its definition has it, before it inherits anything."""

    app: App
    recipe: Recipe
    # Definitions that must be ready first.
    needs: tuple[Key, ...] = ()
    # Whether it counts as ready only when the apps that it defines are.
    awaits_children: bool = False
    suspended: bool = False
    # Whether the other tool leaves the objects when this definition is deleted.
    keep: bool = False
    # In place of the app's `wait` until the first upgrade, where the two differ.
    install_waits: bool | None = None
    health: tuple[HealthRule, ...] = ()
    # Looked-up values that went into the recipe.
    secrets: frozenset[str] = frozenset()
    limits: tuple[Limit, ...] = ()


@dataclass(frozen=True)
class Sealed:
    """A recipe, with the secret values that it holds and the limits on what it makes."""

    recipe: Recipe
    secrets: frozenset[str]
    limits: tuple[Limit, ...]


@dataclass(frozen=True)
class Broken:
    """A definition that cannot be translated fails its own app, and no other."""

    problems: tuple[Problem, ...]

    def make(self, request: Request, files_of: Opener) -> Rendered:
        raise ReconcilerError.of(*self.problems)

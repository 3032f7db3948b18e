"""The kustomization that Flux writes for a folder that has none."""

import os
from collections.abc import Iterator
from pathlib import Path

from reconciler.formats import limits
from reconciler.formats.text import decode
from reconciler.model.errors import ReconcilerError
from reconciler.render import checkout
from reconciler.render.filters import Patterns, app_patterns, ignore_file, is_ignored
from reconciler.render.kustomize.renderer import kustomizations_in

_IGNORE_FILE = ".sourceignore"
_NEVER_PACKED = """
    .git .github/ .circleci/ .travis.yml .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml
    codeship-services.yml codeship-steps.yml .goreleaser.yml .sops.yaml .flux.yaml
"""


def resources_in(root: Path, folder: Path, ignore: str | None) -> list[str]:
    """Every YAML file below the folder, and as a whole each subfolder with a kustomization."""
    usual = app_patterns(_NEVER_PACKED.split(), "")
    own = app_patterns(decode(ignore or "", "spec.ignore").splitlines(), "")
    above = [path for path in reversed(folder.parents) if path.is_relative_to(root)]
    rules = (usual, *(_rules_of(root, path) for path in above))
    found = _scan(root, folder, tuple(filter(None, rules)), own)
    return [f"./{path.relative_to(folder).as_posix()}" for path in found]


def _rules_of(root: Path, folder: Path) -> Patterns | None:
    name = "" if folder == root else f"{checkout.name_of(root, folder)}/"
    file = folder / _IGNORE_FILE
    return ignore_file(root, file, name) if os.path.lexists(file) else None


def _scan(
    root: Path, folder: Path, rules: tuple[Patterns, ...], last: Patterns | None
) -> Iterator[Path]:
    if len(folder.relative_to(root).parts) > limits.MAX_DEPTH:
        raise ReconcilerError(f"folders are {limits.TOO_DEEP}")
    rules += tuple(filter(None, [_rules_of(root, folder)]))
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        name = checkout.name_of(root, folder)
        raise ReconcilerError(f"{name} cannot be read: {error.strerror}") from None
    for path in entries:
        is_folder = path.is_dir() and not path.is_symlink()
        name = checkout.name_of(root, path) + "/" * is_folder
        if is_ignored(name, (*rules, last) if last else rules):
            continue
        if is_folder:
            yield from [path] if kustomizations_in(path) else _scan(root, path, rules, last)
        elif path.suffix in (".yaml", ".yml"):
            yield path

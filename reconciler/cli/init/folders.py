"""Which folders of a repo look like apps."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from reconciler.formats.text import decode
from reconciler.formats.yaml_reader import read_documents
from reconciler.model.errors import ReconcilerError
from reconciler.render import checkout
from reconciler.render.kustomize.references import references
from reconciler.render.kustomize.renderer import kustomizations_in
from reconciler.render.problems import Problems
from reconciler.render.sources import FOLDER_RENDERERS
from reconciler.render.walk import walk
from reconciler.settings.schema import App

ENVIRONMENTS = {"overlays", "envs", "environments", "clusters"}
_ASIDE = re.compile(r"tests?|testdata|e2e|examples?|samples?|docs?|vendor|node_modules", re.I)
# These look like objects, and are the settings of other tools.
_OTHER_TOOLS = re.compile(r"apiVersion\W+(skaffold|backstage\.io|kind\.x-k8s\.io|k3d\.io)/")


def app_folders(root: Path, given: App) -> dict[Path, list[Path]]:
    """Each app's folder, with what lies below it and is not part of it."""
    problems = Problems()
    found = walk(root, given, _is_whole, problems)
    problems.check()
    wholes = {path for path in found if path.is_dir()}
    used = {path for folder in wholes for path in _used_by(root, folder)}
    texts = {path: _text(root, path) for path in found if path not in wholes | used}
    foreign = {path for path, text in texts.items() if _OTHER_TOOLS.search(text)}
    plain = {path.parent for path in texts.keys() - foreign if _has_objects(texts[path])}
    tops = {
        folder
        for folder in plain
        if not any(p in plain and _belongs(folder, p) for p in folder.parents)
    }
    apart = sorted(wholes | used | foreign | tops)
    folders: dict[Path, list[Path]] = {top: [] for top in tops | (wholes - used)}
    for path in apart:
        for top in tops.intersection(path.parents):
            folders[top].append(path)
    return dict(sorted(folders.items()))


def is_aside(folder: Path, start: Path) -> bool:
    """Whether the way down from `start` leads through tests, examples or the like."""
    return any(map(_ASIDE.fullmatch, folder.relative_to(start).parts))


def _belongs(folder: Path, above: Path) -> bool:
    way = (part.lower() for part in folder.relative_to(above).parts[:-1])
    return not is_aside(folder, above) and ENVIRONMENTS.isdisjoint(way)


def _is_whole(folder: Path) -> bool:
    return any(renderer.claims(folder) for renderer in FOLDER_RENDERERS)


def _text(root: Path, path: Path) -> str:
    try:
        return decode(checkout.read(root, path), path.name)
    except ReconcilerError:
        return ""  # If it lies in an app, that app's render reports it.


def _has_objects(text: str) -> bool:
    """By the words alone, so that templates and files with mistakes count too."""
    return all(re.search(rf"\b{key}[\"']?\s*:", text) for key in ("apiVersion", "kind", "metadata"))


def _used_by(root: Path, folder: Path) -> Iterator[Path]:
    """The bases and files of a kustomization. A Component is never an app, so it uses itself."""
    for name in kustomizations_in(folder):
        with suppress(ReconcilerError):  # Its render reports it.
            for document in read_documents(_text(root, folder / name), name):
                if isinstance(body := document.value, dict):
                    if body.get("kind") == "Component":
                        yield folder
                    for _, reference, _ in references(body):
                        with suppress(ReconcilerError):
                            yield checkout.resolve(root, folder, reference)

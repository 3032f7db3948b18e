"""An ArtifactGenerator's artifact: a folder put together from parts of repos."""

import os
import posixpath
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pathspec import GitIgnoreSpec

from reconciler.expand import kinds
from reconciler.expand.fields import required, same, spec_of
from reconciler.expand.flux.sources import Repository, key_of, repository
from reconciler.expand.globs import glob_matches
from reconciler.expand.places import clean_path
from reconciler.expand.pool import NotYetError, Scope
from reconciler.expand.recipe import Opener
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Key, Obj
from reconciler.render import checkout
from reconciler.render.kustomize.inputs import MAX_BYTES

_COPY = {**same(str, "from to"), "exclude": [str], "strategy": ("Overwrite",)}
_GENERATOR = {
    "sources": [same(str, "alias kind name namespace")],
    "artifacts": [{**same(str, "name revision originRevision"), "copy": [_COPY]}],
}


@dataclass(frozen=True)
class Copy:
    source: Repository
    pattern: str
    to: str
    exclude: tuple[str, ...] = ()


def copies_for(key: Key, scope: Scope) -> tuple[Copy, ...]:
    holder = scope.definition.holder
    for found in scope.pool.every(kinds.ARTIFACT_GENERATOR, key.namespace, holder):
        artifacts = dig(found.manifest.body, "spec", "artifacts")
        names = [dig(each, "name") for each in artifacts] if isinstance(artifacts, list) else []
        if key.name in names:
            with scope.reading(found) as generator:
                spec = spec_of(found.manifest.body, _GENERATOR)
                steps = required(
                    spec["artifacts"][names.index(key.name)], "copy", within="artifacts"
                )
                return tuple(_copy(step, spec, generator) for step in steps)
    if key not in scope.pool.given_up:
        raise NotYetError(key)
    raise ReconcilerError(f"no ArtifactGenerator in the repo makes {key}")


def _copy(step: Obj, spec: Obj, scope: Scope) -> Copy:
    alias, _, pattern = required(step, "from", within="copy").partition("/")
    target, _, to = required(step, "to", within="copy").partition("/")
    reference = next((s for s in spec.get("sources", ()) if f"@{s.get('alias')}" == alias), None)
    if reference is None or target != "@artifact":
        raise ReconcilerError("a copy goes from @ALIAS/, of spec.sources, to @artifact/")
    source = repository(key_of(reference, scope, "spec.sources"), scope)
    return Copy(source, pattern, to, tuple(step.get("exclude", ())))


@contextmanager
def assembled(copies: tuple[Copy, ...], files_of: Opener) -> Iterator[tuple[Path, dict[str, str]]]:
    """The folder, and for each file in it the name that it has in its repo."""
    with tempfile.TemporaryDirectory(prefix="reconciler-") as folder:
        names, size = {}, 0
        for copy in copies:
            root = files_of(copy.source.place)
            pairs = list(_pairs(copy, root))
            if not pairs:
                raise ReconcilerError(f"nothing in the source matches {copy.pattern}")
            for name, target in pairs:
                data = checkout.read(root, root / name)
                if (size := size + len(data)) > MAX_BYTES:
                    raise ReconcilerError(f"the artifact is over {MAX_BYTES // 2**20} MiB")
                _write(Path(folder, target), data, name)
                names[target] = name
        yield Path(folder).resolve(), names


def _write(path: Path, data: bytes, name: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    except OSError as error:
        raise ReconcilerError(f"cannot copy {name} into the artifact: {error.strerror}") from None


def _pairs(copy: Copy, root: Path) -> Iterator[tuple[str, str]]:
    """As `cp -r` has it: a folder goes into the target, and a pattern's matches do."""
    pattern = clean_path(copy.pattern)
    fixed, *wild = re.split(r"[*?\[{]", pattern)
    start = posixpath.dirname(fixed) if wild else pattern
    if checkout.resolve(root, root, start).is_file():
        is_folder = copy.to.endswith("/") or not copy.to
        yield start, clean_path(f"{copy.to}/{posixpath.basename(start)}" if is_folder else copy.to)
        return
    excluded = GitIgnoreSpec.from_lines(copy.exclude)
    base = start if wild else posixpath.dirname(start)
    for folder, subfolders, files in os.walk(root / start):
        subfolders[:] = sorted(set(subfolders) - {".git"})
        for name in (checkout.name_of(root, Path(folder, file)) for file in sorted(files)):
            within = posixpath.relpath(name, base or ".")
            left_out = name == ".git" or excluded.match_file(name) or excluded.match_file(within)
            if not left_out and (not wild or glob_matches(pattern, name)):
                yield name, clean_path(f"{copy.to}/{within}")

"""Gathers every file that a kustomization reads, refusing what lies outside the checkout.

Kustomize follows any path and fetches any URL, so it only ever sees these copies. Whatever can
name a file is written anew from what was checked here: two parsers never get to disagree.
"""

import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from reconciler.formats.lines import FieldLines
from reconciler.formats.text import decode
from reconciler.formats.yaml_reader import read_documents, read_value
from reconciler.formats.yaml_writer import dump
from reconciler.model.errors import ReconcilerError, suggest
from reconciler.model.fields import with_field
from reconciler.model.objects import Obj, Origin
from reconciler.render import checkout
from reconciler.render.cache import digest_of
from reconciler.render.interface import Request
from reconciler.render.kustomize.decryption import Decryption
from reconciler.render.kustomize.references import (
    BUILTINS,
    FIELDS,
    HELM_FIELDS,
    Use,
    references,
)
from reconciler.render.kustomize.renderer import kustomizations_in
from reconciler.render.problems import placed

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 32
KUSTOMIZATION = "kustomization.yaml"
_REMOTE = re.compile(r"[a-z][a-z0-9+.-]*:[:/]|[\w.-]+@[\w.-]+[:/]|github\.com[:/]", re.IGNORECASE)


@dataclass
class Inputs:
    """Names are paths from the root of the checkout."""

    request: Request
    # Builds a folder of these inputs, for one whose output configures transformers.
    build: Callable[["Inputs", str], bytes]
    kustomizations: dict[str, Obj] = field(default_factory=dict)  # By folder.
    origins: dict[str, Origin] = field(default_factory=dict)  # Of the same.
    files: dict[str, bytes] = field(default_factory=dict)
    uses: dict[str, Use] = field(default_factory=dict)
    decrypted: Decryption = field(default_factory=Decryption)
    _open: list[str] = field(default_factory=list)
    _bytes: int = 0

    def add_folder(self, real: Path) -> str:
        root = self.request.root
        folder = real.relative_to(root).as_posix()
        if folder in self._open or len(self._open) > MAX_DEPTH:
            chain = " -> ".join([*self._open, folder])
            raise ReconcilerError(f"bases form a loop or nest more than {MAX_DEPTH} deep: {chain}")
        if folder not in self.kustomizations:
            body, data, origin = read_kustomization(root, real)
            self._open.append(folder)
            self.kustomizations[folder] = self._follow(body, folder, origin, data)
            self.origins[folder] = Origin(origin.file)
            self._open.pop()
        return folder

    def add_given(self, real: Path, body: Obj, origin: Origin) -> str:
        """A folder, with these settings in place of the kustomization that it may have."""
        folder = real.relative_to(self.request.root).as_posix()
        self._open.append(folder)
        self.kustomizations[folder] = self._follow(body, folder, origin, b"")
        self.origins[folder] = origin
        self._open.pop()
        return folder

    def _follow(self, body: Obj, folder: str, origin: Origin, data: bytes) -> Obj:
        """The same settings, naming the copies."""
        for path, text, use in list(references(body)):
            try:
                body = with_field(body, path, self._add(text, use, folder))
            except ReconcilerError as error:
                if error.problems[0].origin:
                    raise
                line = FieldLines(data).line(origin.line, path) if data else origin.line
                raise placed(error, Origin(origin.file, line)) from None
        return body

    def _add(self, text: str, use: Use, folder: str) -> str:
        if use in (Use.PATCH_OR_TEXT, Use.PLUGIN) and ("\n" in text or text.lstrip()[:1] == "{"):
            data = self._plugins(text.encode(), folder, "") if use is Use.PLUGIN else text.encode()
            return self._invent(data, folder)
        key, equals, target = text.rpartition("=") if use.is_keyed else ("", "", text)
        name, real = self._locate(target, folder)
        if real.is_dir() and use in (Use.RESOURCE, Use.PLUGIN):
            base = self.add_folder(real)
            if use is Use.PLUGIN:
                return self._invent(self._plugins(self.build(self, base), folder, ""), folder)
            return "./" + posixpath.relpath(f"/{base}", f"/{folder}")
        if real.is_dir():
            raise ReconcilerError(f"{target} is a folder, where a file is needed")
        if use is Use.PLUGIN:
            data = checkout.read(self.request.root, real)
            self.uses[name] = use
            return self._invent(self._plugins(data, folder, name), folder)
        if name not in self.files:
            data = checkout.read(self.request.root, real)
            if use in (Use.RESOURCE, Use.PATCH, Use.PATCH_OR_TEXT):
                # After a lone CR, kustomize would miss a `---` and drop what follows.
                data = re.sub(r"\r\n?", "\n", decode(data, name)).encode()
                data = self.decrypted.opened(data, name, self.request.app)
            self._keep(name, data, use)
        return f"{key}{equals}./{posixpath.relpath(f'/{name}', f'/{folder}')}"

    def _locate(self, target: str, folder: str) -> tuple[str, Path]:
        root = self.request.root
        # As in kustomize, `..` is taken by the letter, before any link is followed.
        name = posixpath.normpath(posixpath.join(folder, target))
        if f"{name}/".startswith(("/", "../")):
            raise ReconcilerError(f"{target} is outside the repo", remedy="Move it inside.")
        real = checkout.resolve(root, root, name)
        try:
            real.stat()
        except OSError:
            if _REMOTE.match(target):
                raise ReconcilerError(
                    "remote bases and files are not fetched",
                    remedy="Copy it into the repo, or add it as a Git submodule.",
                ) from None
            raise ReconcilerError(f"{target} does not exist") from None
        return name, real

    def _plugins(self, data: bytes, folder: str, name: str) -> bytes:
        """Paths in a transformer's settings start at the kustomization that names it."""
        checked = []
        for document in read_documents(data, name or f"text in {folder}"):
            body, origin = document.value, Origin(name, document.line)
            if not isinstance(body, dict) or not _is_builtin(body):
                raise ReconcilerError(
                    "plugins, functions and Helm charts are not run inside kustomize",
                    origin if name else None,
                    remedy="Use the transformers and generators of `apiVersion: builtin`.",
                )
            place = origin if name else Origin(posixpath.join(folder, KUSTOMIZATION))
            checked.append(dump(self._follow(body, folder, place, data if name else b"")))
        return "---\n".join(checked).encode()

    def _invent(self, data: bytes, folder: str) -> str:
        name = f".inline-{digest_of(data)}.yaml"
        self._keep(posixpath.normpath(f"{folder}/{name}"), data, Use.INLINE)
        return name

    def _keep(self, name: str, data: bytes, use: Use) -> None:
        self.files[name], self.uses[name] = data, use
        self._bytes += len(data)
        if self._bytes > MAX_BYTES:
            raise ReconcilerError(f"the kustomization reads more than {MAX_BYTES // 2**20} MiB")


def read_kustomization(root: Path, folder: Path) -> tuple[Obj, bytes, Origin]:
    """Its fields are spelt as kustomize documents them: it takes any letter case."""
    names = kustomizations_in(folder)
    if len(names) != 1:
        found = " and ".join(names) or f"no {KUSTOMIZATION}"
        raise ReconcilerError(f"the folder {checkout.name_of(root, folder)} has {found}")
    name = checkout.name_of(root, folder / names[0])
    data = checkout.read(root, folder / names[0])
    body = read_value(data, name)
    if not isinstance(body, dict):
        raise ReconcilerError("a kustomization must be a mapping, and not empty", Origin(name))
    start = read_documents(data, name)[0].line
    known: dict[str, Any] = {}
    for key, value in body.items():
        proper = FIELDS.get(key.lower(), "")
        if proper and proper not in known and not (proper in HELM_FIELDS and value):
            known[proper] = value
            continue
        origin = Origin(name, FieldLines(data).line(start, (key,)))
        if proper in HELM_FIELDS:
            remedy = "Make the chart an app of its own, with `helm:` in the config."
            raise ReconcilerError(f"{key} is not run inside kustomize", origin, remedy=remedy)
        if proper:
            raise ReconcilerError(f"{proper} is given twice", origin)
        remedy = suggest(key, list(FIELDS.values()))
        raise ReconcilerError(f"a kustomization has no field {key!r}", origin, remedy=remedy)
    return known, data, Origin(name, start)


def _is_builtin(body: Obj) -> bool:
    return body.get("apiVersion") == "builtin" and body.get("kind") in BUILTINS

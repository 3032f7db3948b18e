"""Builds one kustomization with the real kustomize, in a private copy of what it reads."""

import posixpath
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from reconciler.formats.yaml_reader import Document, read_documents, read_value
from reconciler.formats.yaml_writer import dump
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, leaves, with_field
from reconciler.model.objects import Manifest, Obj, Origin
from reconciler.render import cache, checkout, programs
from reconciler.render.interface import Rendered, Request
from reconciler.render.kustomize.errors import explain
from reconciler.render.kustomize.inputs import KUSTOMIZATION, Inputs, read_kustomization
from reconciler.render.kustomize.overlap import check_overlap
from reconciler.render.kustomize.references import Use
from reconciler.render.plain import manifests_of
from reconciler.render.secret_fields import secret_values, with_secret_paths

_ORIGIN = "config.kubernetes.io/origin"
_WITH_ORIGINS = "originAnnotations"
_NUMBER = ("metadata", "annotations", "reconciler.dev/number")


def render(real: Path, request: Request) -> Rendered:
    body, _, origin = read_kustomization(request.root, real)
    if body.get("kind") == "Component":
        if all(checkout.resolve(request.root, request.root, p) == real for p in request.app.path):
            remedy = "Point the app at a kustomization that lists it under `components`."
            raise ReconcilerError("a Component cannot be built alone", origin, remedy=remedy)
        return Rendered(skipped=(origin.file,))
    inputs = Inputs(request, _run)
    folder = inputs.add_folder(real)
    check_overlap(inputs, folder)
    return _built(inputs, folder, origin)


def render_given(real: Path, body: Obj, origin: Origin, request: Request) -> Rendered:
    """Builds a folder as though `body` were its kustomization."""
    inputs = Inputs(request, _run)
    return _built(inputs, inputs.add_given(real, body, origin), origin)


def transformed(rendered: Rendered, body: Obj, origin: Origin, request: Request) -> Rendered:
    """Objects after a kustomization's inline patches and images. `body` must name no file."""
    inputs = Inputs(request, _run, {".": {**body, "resources": ["objects.yaml"]}}, {".": origin})
    # Hooks may share a name with an ordinary object, and stay as they are.
    hooks = [manifest for manifest in rendered.manifests if manifest.hook]
    before = [manifest for manifest in rendered.manifests if not manifest.hook]
    if not before:
        return rendered
    numbered = (with_field(m.body, _NUMBER, str(number)) for number, m in enumerate(before))
    inputs.files["objects.yaml"] = "---\n".join(map(dump, numbered)).encode()
    inputs.uses["objects.yaml"] = Use.RESOURCE
    inputs.decrypted.files.append("objects.yaml")  # Kept off the disk and out of messages.
    after = []
    for made in _bodies(_run(inputs, "."), origin):
        number = _take_note(made, _NUMBER[-1], remove=True)
        was = before[int(number)] if number.isdecimal() else Manifest({}, origin)
        if was.secret_paths and dig(made, "kind") != "Secret":
            # A patch may have shifted a list under the paths.
            values = list(secret_values(was))
            was = with_secret_paths(was, (path for path, leaf in leaves(made) if leaf in values))
        after.append(replace(was, body=made))
    return replace(rendered, manifests=(*after, *hooks))


def _built(inputs: Inputs, folder: str, origin: Origin) -> Rendered:
    request = inputs.request
    digest = cache.digest_of(
        "kustomize-1",
        programs.identity("kustomize", origin),
        repr((folder, inputs.kustomizations, inputs.origins, inputs.decrypted.files)),
        *(part for item in inputs.files.items() for part in item),
    )
    if (rendered := cache.recall(request.cache_dir, digest)) is None:
        rendered = Rendered(tuple(_manifests(inputs, folder)))
        cache.remember(None if inputs.decrypted.files else request.cache_dir, digest, rendered)
    return inputs.decrypted.marked(rendered)


def _run(inputs: Inputs, folder: str, **settings: object) -> bytes:
    files = dict(inputs.files)
    for name, body in inputs.kustomizations.items():
        path = posixpath.normpath(f"{name}/{KUSTOMIZATION}")
        files[path] = dump({**body, **settings} if name == folder else body).encode()
    with programs.staged(files, inputs.decrypted.files) as (copy, descriptors):
        try:
            return programs.run(
                "kustomize",
                # The copy is the restriction: a patch may come from anywhere in the checkout.
                ["build", "--load-restrictor=LoadRestrictionsNone"],
                cwd=copy / folder,
                origin=inputs.origins[folder],
                pass_fds=descriptors,
            )
        except programs.ProgramFailed as failure:
            stderr = re.sub(re.escape(str(copy)) + "/?", "", failure.stderr)
            raise explain(stderr, inputs, folder) from None


def _manifests(inputs: Inputs, folder: str) -> list[Manifest]:
    top = inputs.origins[folder]
    asked = inputs.kustomizations[folder].get("buildMetadata") or []
    borrowed = isinstance(asked, list) and _WITH_ORIGINS not in asked
    output = _run(inputs, folder, buildMetadata=[*asked, _WITH_ORIGINS] if borrowed else asked)
    bodies = _bodies(output, top)
    notes = [_take_note(body, _ORIGIN, remove=borrowed) for body in bodies]
    if borrowed and output.count(_ORIGIN.encode()) > sum(map(bool, notes)):
        # A replacement has copied the annotation to a place where it would stay.
        bodies = _bodies(_run(inputs, folder), top)
    sources = _Sources(inputs, folder)
    manifests = []
    for body, note in zip(bodies, notes, strict=True):
        origin = sources.origin(body, note)
        found = manifests_of([Document(body, origin.line)], origin.file)
        manifests += [replace(manifest, origin=origin) for manifest in found]
    return manifests


def _bodies(output: bytes, origin: Origin) -> list[Obj]:
    return [each.value for each in read_documents(output, f"the output of {origin.file}")]


def _take_note(body: Obj, name: str, remove: bool) -> str:
    annotations = dig(body, "metadata", "annotations") or {}
    note = str(annotations.get(name, ""))
    if note and remove:
        del annotations[name]
        if not annotations:
            del body["metadata"]["annotations"]
    return note


class _Sources:
    """Finds the file that kustomize's note names, and in it the document that became an object."""

    def __init__(self, inputs: Inputs, folder: str) -> None:
        self._inputs, self._folder = inputs, folder
        self._lines: dict[str, dict[str, dict[str, int]]] = {}

    def origin(self, body: Obj, note: str) -> Origin:
        said = read_value(note, _ORIGIN)
        path = dig(said, "path") or dig(said, "configuredIn")
        name = posixpath.normpath(f"{self._folder}/{path}")
        if self._inputs.uses.get(name) is not Use.RESOURCE:
            origins = self._inputs.origins
            return origins.get(posixpath.dirname(name) or ".", origins[self._folder])
        lines = self._index(name)[str(body.get("kind"))]
        # Overlays add prefixes and suffixes, so the longest name within the new one is the old one.
        new = str(dig(body, "metadata", "name"))
        spans = (
            (start, size) for size in range(len(new), 0, -1) for start in range(len(new) - size + 1)
        )
        found = (lines[old] for start, size in spans if (old := new[start : start + size]) in lines)
        line = next(iter(lines.values())) if len(lines) == 1 else next(found, 0)
        return Origin(name, 0 if name in self._inputs.decrypted.files else line)

    def _index(self, name: str) -> dict[str, dict[str, int]]:
        if name not in self._lines:
            self._lines[name] = defaultdict(dict)
            for document in read_documents(self._inputs.files[name], name):
                kind, old = dig(document.value, "kind"), dig(document.value, "metadata", "name")
                self._lines[name][str(kind)].setdefault(str(old), document.line)
        return self._lines[name]

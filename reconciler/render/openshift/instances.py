"""Which Templates a render processes, and with which values."""

import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Literal

from reconciler.model.errors import Problem, ReconcilerError, suggest
from reconciler.model.fields import dig, with_field
from reconciler.model.objects import Key, Manifest, Obj, Origin
from reconciler.model.options import Options, options_of
from reconciler.render.interface import Request
from reconciler.render.openshift import beside, documents
from reconciler.render.openshift.generated import Ledger
from reconciler.render.openshift.legacy import with_group
from reconciler.render.openshift.parameter_file import parse_parameters
from reconciler.render.openshift.spec import ProcessTemplateSpec
from reconciler.render.openshift.template import Template, covers, parse_template
from reconciler.render.problems import Problems
from reconciler.render.shape import is_instruction, is_template

_SUFFIXES = (".j2", ".yaml", ".yml", ".json")


@dataclass(frozen=True)
class Instance:
    document: Manifest  # The ProcessTemplate, or the Template itself.
    template: Template
    given: dict[str, str] = field(repr=False)
    secret: frozenset[str]  # Parameters whose given value was encrypted.
    namespace: str | None = None
    state: Literal["present", "absent", "rendered"] = "present"

    @property
    def title(self) -> str:
        return documents.title(self.document)

    @property
    def how_to_give(self) -> str:
        """The remedy for a parameter that needs a value."""
        if self.document is self.template.source:
            return "Set it in a .env file named after the Template's, in `parameters` or with -p."
        return "Set it in spec.parameters or spec.parameterFile."

    def placed(self, body: Obj) -> Manifest:
        """One of its objects, with the namespace and the settings that the document gives it."""
        if self.namespace and not dig(body, "metadata", "namespace"):
            body = with_field(body, ("metadata", "namespace"), self.namespace)
        return documents.made_by(self.document, body, absent=self.state == "absent")


class Finder:
    """Turns the documents of one render into instances."""

    def __init__(self, manifests: tuple[Manifest, ...], request: Request, ledger: Ledger) -> None:
        self._manifests, self._request, self._ledger = manifests, request, ledger
        self._templates: dict[str, list[Manifest]] = defaultdict(list)
        for manifest in manifests:
            if is_template(manifest.body):
                self._templates[manifest.origin.file].append(manifest)
        # Links give a file several names.
        self._spellings: dict[Path, list[str]] = defaultdict(list)
        for file in self._templates:
            self._spellings[(request.root / file).resolve()].append(file)
        self._stems = set(map(_stem, self._templates))
        self._claimed: set[str] = set()

    def instances(self) -> dict[int, Instance]:
        """By position among the manifests."""
        found = {}
        problems = Problems()
        for index, manifest in enumerate(self._manifests):
            if is_instruction(manifest.body, "ProcessTemplate"):
                with problems:
                    found[index] = self._instructed(manifest)
        problems.check()
        for index, manifest in enumerate(self._manifests):
            if is_processed(manifest) and manifest.origin.file not in self._claimed:
                with problems:
                    found[index] = self._bare(manifest)
        problems.check()
        declared = {name for instance in found.values() for name in instance.template.parameters}
        _refuse_unknown(
            self._request.app.parameters, declared, "no Template of the app has a", None
        )
        return dict(sorted(found.items()))

    def _bare(self, manifest: Manifest) -> Instance:
        template = parse_template(manifest)
        values: dict[str, str] = {}
        secret: set[str] = set()
        if file := self._file_beside(manifest):
            values, secret = self._read_values(manifest, PurePosixPath(file).name)
            siblings = map(parse_template, self._templates[manifest.origin.file])
            declared = {name for sibling in siblings for name in sibling.parameters}
            _refuse_unknown(values, declared, f"{manifest.origin.file} has no", Origin(file))
        app = self._request.app.parameters
        state = documents.state_of(manifest, self._request)
        absent: Literal["absent", "present"] = "absent" if state == "absent" else "present"
        return Instance(
            manifest, template, values | app, frozenset(secret - set(app)), None, absent
        )

    def _file_beside(self, manifest: Manifest) -> str | None:
        """Named after the file, or else after the Template where no other file has that name."""
        stems = [own := _stem(manifest.origin.file)]
        if name := dig(manifest.body, "metadata", "name"):
            other = str(PurePosixPath(own).parent / name)
            stems += [] if other in self._stems else [other]
        files = (f"{stem}.{suffix}" for stem in stems for suffix in ("env", "ENV", "Env"))
        return next((file for file in files if os.path.lexists(self._request.root / file)), None)

    def _instructed(self, document: Manifest) -> Instance:
        spec = documents.spec_of(document, ProcessTemplateSpec, self._request)
        template = parse_template(self._source(document, spec))
        values: dict[str, str] = {}
        secret: set[str] = set()
        if spec.parameterFile:
            values, secret = self._read_values(document, spec.parameterFile)
        values |= {n: self._as_text(document, n, v) for n, v in spec.parameters.items()}
        secret |= {n for n in values if covers(document.secret_paths, ("spec", "parameters", n))}
        owner = f"{documents.title(document)}: its Template has no"
        _refuse_unknown(values, set(template.parameters), owner, document.origin)
        removed = documents.state_of(document, self._request) == "absent"
        state = "absent" if removed and spec.state == "present" else spec.state
        # What the document says is about this one instance, so it beats the app's values.
        given = self._request.app.parameters | values
        namespace = spec.targetNamespace or Key.of(document.body).namespace or None
        return Instance(document, template, given, frozenset(secret), namespace, state)

    def _as_text(self, document: Manifest, name: str, value: str | bool | int) -> str:
        """`3` and `true` need no quotes. YAML reads `010` as 8 and `no` as false, so those do."""
        if isinstance(value, str):
            return value
        text = str(value).lower()
        origin, line = beside.written_at(document, ("spec", "parameters", name), self._request)
        typed = re.search(rf"\b{re.escape(name)}\W?\s*:\s+([\w+.-]+)", line or "")
        if typed and typed[1] != text:
            message = f"{documents.title(document)}: YAML changes the value of parameter {name}"
            raise ReconcilerError(message, origin, remedy="Put the value in quotes.")
        return text

    def _read_values(self, document: Manifest, relative: str) -> tuple[dict[str, str], set[str]]:
        file = beside.read_beside(document, relative, self._request)
        values = parse_parameters(file.text, file.name)
        return values, set(values) if file.encrypted else set()

    def _source(self, document: Manifest, spec: ProcessTemplateSpec) -> Manifest:
        if [spec.file, spec.template, spec.name].count(None) != 2:
            raise documents.refusal(document, "spec needs exactly one of file, template and name")
        if spec.namespace and not spec.name:
            remedy = "To choose where the objects go, write targetNamespace."
            raise documents.refusal(document, "spec.namespace goes with spec.name", remedy)
        if spec.template is not None:
            return documents.part_of(document, ("spec", "template"))
        if spec.file is not None:
            return self._from_file(document, spec.file)
        namespace = spec.namespace or documents.namespace_of(document, self._request)
        return self._from_cluster(document, namespace, spec.name or "")

    def _from_file(self, document: Manifest, relative: str) -> Manifest:
        name = beside.name_beside(document, relative, self._request)
        spellings = self._spellings.get(self._request.root / name, [])
        self._claimed.update(spellings)
        if not (found := self._templates[spellings[0]] if spellings else None):
            part = beside.render_beside(document, relative, self._request)
            self._ledger.secrets |= part.secrets
            self._ledger.repeatable &= part.repeatable
            found = [manifest for manifest in part.manifests if is_template(manifest.body)]
        if len(found) != 1:
            raise documents.refusal(document, f"{name} must hold one Template, not {len(found)}")
        return found[0]

    def _from_cluster(self, document: Manifest, namespace: str, name: str) -> Manifest:
        # One that this app stores is not in the cluster on the first pass, or is older there.
        for manifest in (m for found in self._templates.values() for m in found):
            place = documents.namespace_of(manifest, self._request), Key.of(manifest.body).name
            if place == (namespace, name) and not is_processed(manifest):
                return manifest
        wanted = f"Template {namespace}/{name}"
        if self._request.view is None:
            remedy = "Run plan against the cluster, or keep the Template in the repo (spec.file)."
            raise documents.refusal(document, f"{wanted} cannot be read without a cluster", remedy)
        live = self._request.view.get("template.openshift.io/v1", "Template", namespace, name)
        if live is None:
            remedy = "Check spec.name and spec.namespace."
            raise documents.refusal(document, f"{wanted} is not in the cluster", remedy)
        self._ledger.repeatable = False
        return Manifest(with_group(live), document.origin)


def is_processed(manifest: Manifest) -> bool:
    return is_template(manifest.body) and options_of(manifest, Options()).process


def _stem(file: str) -> str:
    while file.lower().endswith(_SUFFIXES):
        file = file.rpartition(".")[0]
    return file


def _refuse_unknown(
    values: dict[str, str], declared: set[str], owner: str, origin: Origin | None
) -> None:
    choices = sorted(declared)
    unknown = [name for name in values if name not in declared]
    if found := [
        Problem(f"{owner} parameter {n}", origin, None, suggest(n, choices)) for n in unknown
    ]:
        raise ReconcilerError.of(*found)

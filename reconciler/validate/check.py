"""Validation with no cluster: every finding in every manifest, with its file, line and remedy."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.fields import dig, format_path
from reconciler.model.objects import FieldPath, Key, Manifest, Origin
from reconciler.model.options import INSTRUCTION_API, Options, State, Strategy, options_of
from reconciler.render.shape import is_absent
from reconciler.settings.schema import Validation
from reconciler.validate import built_in
from reconciler.validate.catalog import CRD_KIND, Catalog, Unknown
from reconciler.validate.walk import Cause, Extent, faults_in

LineOf = Callable[[Manifest, FieldPath], int]
_NO_DEFAULTS = Options()


@dataclass(frozen=True, slots=True)
class Findings:
    errors: tuple[Problem, ...] = ()
    warnings: tuple[Problem, ...] = ()
    version: str = ""  # Of Kubernetes.
    checked: int = 0  # The objects that had a schema.


def validate(
    manifests: Sequence[Manifest],
    settings: Validation,
    line_of: LineOf | None = None,
    defaults: Options = _NO_DEFAULTS,
) -> Findings:
    """Raises ReconcilerError only for a Kubernetes version that has no schemas."""
    kubernetes = built_in.load(settings.version)
    objects = [m for m in manifests if _has_schema(m)]
    definitions = [m.body for m in objects if _type_of(m) == CRD_KIND]
    checker = _Checker(Catalog(kubernetes, definitions), settings.strict, line_of, defaults)
    errors: list[Problem] = []
    warnings: list[Problem] = []
    for manifest in objects:
        for problem, is_error in checker.problems(manifest):
            (errors if is_error and settings.fail_on_error else warnings).append(problem)
    return Findings(tuple(errors), tuple(warnings), kubernetes.version, checker.checked)


class _Checker:
    def __init__(
        self, catalog: Catalog, strict: bool, line_of: LineOf | None, defaults: Options
    ) -> None:
        self.checked = 0
        self._catalog = catalog
        self._strict = strict
        self._line_of = line_of
        self._defaults = defaults
        self._told: set[Unknown] = set()

    def problems(self, manifest: Manifest) -> Iterator[tuple[Problem, bool]]:
        """Each with whether it is an error."""
        try:
            options = options_of(manifest, self._defaults)
        except ReconcilerError as error:
            yield from ((problem, True) for problem in error.problems)
            options = self._defaults
        schema = self._catalog.find(*_type_of(manifest))
        if isinstance(schema, Unknown):
            # What must be absent is so, where its kind no longer exists.
            is_error = schema.mistake and options.state is not State.ABSENT
            if schema.mistake or schema not in self._told:
                self._told.add(schema)
                yield self._at(manifest, (schema.field,), schema.message, schema.remedy), is_error
            return
        self.checked += 1
        applied = options.strategy == (Strategy.APPLY,)
        for fault in faults_in(manifest.body, schema, _extent(options), applied):
            message = f"{format_path(fault.path) or 'the object'}: {fault.message}"
            is_error = self._strict or fault.cause is not Cause.UNKNOWN_FIELD
            yield self._at(manifest, fault.path, message, fault.remedy), is_error

    def _at(self, manifest: Manifest, path: FieldPath, message: str, remedy: str) -> Problem:
        line = self._line_of(manifest, path) if self._line_of else 0
        origin = Origin(manifest.origin.file, line or manifest.origin.line)
        return Problem(message, origin, _key(manifest), remedy)


def _has_schema(manifest: Manifest) -> bool:
    """Instructions have none, nor has an absent object that gives only its kind and name."""
    body = manifest.body
    return body["apiVersion"] != INSTRUCTION_API if "apiVersion" in body else not is_absent(body)


def _extent(options: Options) -> Extent:
    written = options.state not in (State.ABSENT, State.EXISTS)
    whole = set(options.strategy) <= {Strategy.APPLY, Strategy.REPLACE}
    return Extent.WHOLE if written and whole else Extent.PART


def _type_of(manifest: Manifest) -> tuple[str, str]:
    return str(manifest.body.get("apiVersion")), str(manifest.body.get("kind"))


def _key(manifest: Manifest) -> Key:
    """Also for an object whose metadata is the fault."""
    api_version, kind = _type_of(manifest)
    names = {
        name: str(dig(manifest.body, "metadata", name) or "") for name in ("namespace", "name")
    }
    return Key.of({"apiVersion": api_version, "kind": kind, "metadata": names})

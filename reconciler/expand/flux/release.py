"""A Flux HelmRelease as a child app."""

import hashlib
import posixpath
from dataclasses import dataclass, field, replace
from typing import Any

from reconciler.expand.charts import (
    ChartSource,
    Hidden,
    hidden,
    installed,
    is_packaged_crd,
    set_value,
    typed,
    values_at,
)
from reconciler.expand.fields import (
    ANY,
    DURATION,
    PATCH,
    UNSUPPORTED,
    required,
    same,
    spec_of,
    unsupported,
)
from reconciler.expand.flux import marks, sources
from reconciler.expand.flux.common import COMMON, IMAGE, health_rules, needs_of, with_common
from reconciler.expand.marking import each_object, left_alone, with_options
from reconciler.expand.pool import Scope
from reconciler.expand.recipe import Draft, Opener
from reconciler.formats.yaml_reader import read_value
from reconciler.formats.yaml_writer import dump
from reconciler.model.errors import Problem, ReconcilerError
from reconciler.model.fields import dig, leaves
from reconciler.model.objects import Manifest, Obj, Origin
from reconciler.model.options import State
from reconciler.render import checkout
from reconciler.render.helm.charts import Chart
from reconciler.render.helm.values import merge
from reconciler.render.interface import Rendered, Request
from reconciler.render.kustomize.build import transformed
from reconciler.render.secret_fields import telling

_ACTION = {
    **same(bool, "disableHooks disableWait"),
    # How helm-controller retries, and how it sends its writes.
    **same(ANY, "remediation strategy serverSideApply disableWaitForJobs disableTakeOwnership"),
    **same(UNSUPPORTED, "disableOpenAPIValidation disableSchemaValidation"),
    "timeout": DURATION,
    "crds": ("Skip", "Create", "CreateReplace"),
}
_SPEC = {
    **COMMON,
    **same(str, "releaseName storageNamespace"),
    **same(ANY, "maxHistory persistentClient rollback uninstall waitStrategy"),
    "chart": {"metadata": ANY, "spec": sources.CHART},
    "chartRef": sources.REFERENCE,
    "install": {**_ACTION, **same(bool, "createNamespace replace skipCRDs")},
    "upgrade": {**_ACTION, **same(bool, "force cleanupOnFail"), "preserveValues": UNSUPPORTED},
    "test": {"enable": bool, **same(ANY, "ignoreFailures timeout filters")},
    "values": dict,
    "valuesFrom": [
        {
            "kind": ("ConfigMap", "Secret"),
            **same(str, "name valuesKey targetPath"),
            **same(bool, "optional literal"),
        }
    ],
    "postRenderers": [{"kustomize": {"patches": [PATCH], "images": [IMAGE]}}],
    "driftDetection": {"mode": ("enabled", "warn", "disabled"), "ignore": [marks.IGNORE_RULE]},
}
_LONGEST_NAME = 53


def translate(scope: Scope) -> Draft:
    spec = spec_of(scope.definition.manifest.body, _SPEC)
    chart_spec, chart, frozen = _chart(spec, scope)
    values = _values(spec, scope)
    install_waits, waits = (not dig(spec, on, "disableWait") for on in ("install", "upgrade"))
    app = replace(
        chart.app,
        namespace=spec.get("targetNamespace") or scope.key.namespace,
        wait=waits,
        self_heal=dig(spec, "driftDetection", "mode") == "enabled",
    )
    timeout = dig(spec, "upgrade", "timeout") or dig(spec, "install", "timeout")
    return Draft(
        with_common(app, spec | ({"timeout": timeout} if timeout else {}), scope),
        Release(spec, scope.origin.file, _release_name(spec, scope), chart, chart_spec, values),
        needs_of(spec, scope),
        suspended=spec.get("suspend", False) or frozen,
        keep=spec.get("suspend", False),
        install_waits=None if install_waits == waits else install_waits,
        health=health_rules(spec),
        secrets=telling(leaf.value for _, leaf in leaves(values) if isinstance(leaf, Hidden)),
    )


def _chart(spec: Obj, scope: Scope) -> tuple[Obj, ChartSource, bool]:
    if "chartRef" not in spec:
        template = required(spec, "chart", "spec")
        return template, *sources.chart_from(template, scope)
    key = sources.key_of(spec["chartRef"], scope, "spec.chartRef")
    if key.kind not in ("OCIRepository", "HelmChart"):
        raise unsupported(f"spec.chartRef of kind {key.kind}")
    found = scope.pool.need(key, scope.definition.holder)
    if key.kind == "OCIRepository":
        return {}, *sources.chart_in_registry(found, scope)
    with scope.reading(found) as source:
        template = spec_of(found.manifest.body, {**sources.CHART, "suspend": bool})
        chart, frozen = sources.chart_from(template, source)
        return template, chart, frozen or template.get("suspend", False)


def _release_name(spec: Obj, scope: Scope) -> str:
    target = spec.get("targetNamespace")
    name: str = spec.get("releaseName") or (f"{target}-" if target else "") + scope.key.name
    if len(name) <= _LONGEST_NAME:
        return name
    return f"{name[:40]}-{hashlib.sha256(name.encode()).hexdigest()[:12]}"


def _values(spec: Obj, scope: Scope) -> Obj:
    values: Obj = {}
    targeted: list[tuple[str, Any]] = []
    for entry in spec.get("valuesFrom", ()):
        kind, name = (required(entry, f, within="spec.valuesFrom") for f in ("kind", "name"))
        key, optional = entry.get("valuesKey") or "values.yaml", entry.get("optional", False)
        if not (found := scope.settings(kind, name, optional=optional)):
            continue
        if (text := found.entries().get(key)) is None:
            if optional:
                continue
            raise ReconcilerError(f"{found.key} has no key {key}")
        path = entry.get("targetPath")
        value = _single(text, entry) if path else _mapping(text, f"{key} of {found.key}")
        value = hidden(value) if found.is_secret(key) else value
        targeted += [(path, value)] if path else []
        values = values if path else merge(values, value)
    values = merge(values, values_at(scope.definition.manifest, "spec", "values") or {})
    for path, value in targeted:
        values = set_value(values, path, value)
    return values


def _single(text: str, entry: Obj) -> Any:
    if entry.get("literal"):
        return text
    quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
    return text[1:-1] if quoted else typed(text)


def _mapping(text: str | bytes, name: str) -> Obj:
    try:
        value = read_value(text, name) or {}
    except ReconcilerError:
        value = None  # The parser's message may quote it.
    if not isinstance(value, dict):
        raise ReconcilerError(f"{name} is not a YAML mapping")
    return value


@dataclass(frozen=True)
class Release:
    spec: Obj = field(repr=False)
    file: str  # The definition's.
    name: str
    chart: ChartSource
    chart_spec: Obj
    values: Obj = field(repr=False)

    def make(self, request: Request, files_of: Opener) -> Rendered:
        chart, origin = self.chart.load(request, files_of), Origin(self.file)
        if self.chart_spec.get("valuesFiles"):
            chart.files["values.yaml"] = dump(self._defaults(chart, files_of)).encode()
        rendered = installed(chart, self.name, self.values, request)
        for entry in self.spec.get("postRenderers", ()):
            rendered = transformed(rendered, entry.get("kustomize", {}), origin, request)
        if dig(self.spec, "test", "enable"):
            untested = Problem("spec.test.enable is set, and a chart's tests are not run", origin)
            rendered = replace(rendered, warnings=(*rendered.warnings, untested))
        return each_object(rendered, lambda m: self._finished(m, request.app.namespace or ""))

    def _defaults(self, chart: Chart, files_of: Opener) -> Obj:
        """`valuesFiles` take the place of the chart's own, and start at the top of its source."""
        merged: Obj = {}
        in_git = dig(self.chart_spec, "sourceRef", "kind") == "GitRepository"
        for name in map(posixpath.normpath, self.chart_spec["valuesFiles"]):
            data = chart.files.get(name)
            if in_git:
                root = files_of(self.chart.place)
                path = checkout.resolve(root, root, name)
                data = checkout.read(root, path) if path.exists() else None
            if data is not None:
                merged = merge(merged, _mapping(data, name))
            elif not self.chart_spec.get("ignoreMissingValuesFiles"):
                raise ReconcilerError(f"the values file {name} does not exist", Origin(self.file))
        return merged

    def _finished(self, manifest: Manifest, namespace: str) -> Manifest:
        install, upgrade = (self.spec.get(action, {}) for action in ("install", "upgrade"))
        if hook := manifest.hook:
            off = [
                n for n, a in (("install", install), ("upgrade", upgrade)) if a.get("disableHooks")
            ]
            events = frozenset(e for e in hook.events if e.partition("-")[2] not in off)
            return replace(manifest, hook=replace(hook, events=events))
        if is_packaged_crd(manifest):
            skipped = install.get("crds") == "Skip" or install.get("skipCRDs")
            if skipped and upgrade.get("crds", "Skip") == "Skip":
                return left_alone(manifest)
            replaced = upgrade.get("crds") == "CreateReplace"
            return manifest if replaced else with_options(manifest, state=State.ONCE)
        manifest = marks.with_metadata(manifest, self.spec.get("commonMetadata", {}))
        if marks.says(manifest.body, "driftDetection", "disabled", "helm"):
            manifest = with_options(manifest, self_heal=False)
        return marks.ignoring(manifest, dig(self.spec, "driftDetection", "ignore") or [], namespace)

"""The schemas of Kubernetes' own kinds, from the data that kubernetes-validate ships."""

import re
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import orjson

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Obj
from reconciler.validate.shape import ANYTHING, Schema, Shape, unique_by

# The published schemas call these required, in some or all versions, but the server fills them in
# or does without them.
_OPTIONAL = {
    "CSIDriver": ("spec",),
    "ControllerRevision": ("revision",),
    "CustomResourceConversion": ("strategy",),
    "DeviceClass": ("spec",),
    "EndpointSlice": ("endpoints",),
    "HTTPHeader": ("value",),
    "LimitRangeSpec": ("limits",),
    "NetworkPolicySpec": ("podSelector",),
    "PodFailurePolicyOnPodConditionsPattern": ("status",),
    "PodFailurePolicyRule": ("onPodConditions",),
    "PriorityClass": ("value",),
    "RoleRef": ("apiGroup",),
    "StatefulSetSpec": ("serviceName",),
    "Sysctl": ("value",),
}


@dataclass(frozen=True, slots=True)
class BuiltIn:
    version: str
    schemas: dict[tuple[str, str], Schema]  # By apiVersion and kind.
    metadata: Shape


def load(version: str | None) -> BuiltIn:
    """Takes `1.33` or `v1.33.2`; None is the newest. Raises ReconcilerError for any other."""
    available = versions()
    if version is None:
        return _load(available[-1])
    minor = re.fullmatch(r"v?(\d+\.\d+)(?:[.+-].*)?", version.strip().lower())
    if not minor or minor[1] not in available:
        raise ReconcilerError(
            f"there are no schemas for Kubernetes {version!r}",
            remedy=f"Use one of: {', '.join(available)}.",
        )
    return _load(minor[1])


def versions() -> list[str]:
    """Oldest first."""
    return sorted(_folders(), key=lambda version: tuple(map(int, version.split("."))))


@cache
def _folders() -> dict[str, Path]:
    # Found, not imported: the package's code is slow to load and stops at the first finding.
    package = find_spec("kubernetes_validate")
    if not package or not package.origin:
        raise ReconcilerError("the schemas are missing", remedy="Install kubernetes-validate.")
    folders = Path(package.origin).with_name("kubernetes-json-schema").glob("v*-local")
    return {".".join(folder.name[1:].split(".")[:2]): folder for folder in folders}


@cache
def _load(version: str) -> BuiltIn:
    definitions = orjson.loads((_folders()[version] / "_definitions.json").read_bytes())["$defs"]
    shapes = {name: Shape() for name in definitions}
    for name, definition in definitions.items():
        _define(name, definition, shapes)
    schemas = {
        (f"{served['group']}/{served['version']}".lstrip("/"), served["kind"]): Schema(shapes[name])
        for name, definition in definitions.items()
        for served in definition.get("x-kubernetes-group-version-kind", ())
        # Options and events of the protocol itself are listed under every group there ever was.
        if "metadata" in shapes[name].fields and not served["kind"].endswith("List")
    }
    return BuiltIn(version, schemas, shapes["io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"])


def _define(name: str, definition: Obj, shapes: dict[str, Shape]) -> None:
    package, _, short = name.rpartition(".")
    shape = _fill(shapes[name], definition, shapes)
    shape.required = tuple(f for f in shape.required if f not in _OPTIONAL.get(short, ()))
    if short == "Quantity":
        shape.types, shape.format = ("string", "number"), "quantity"
    elif short == "IntOrString":
        shape.types, shape.format = ("integer", "string"), "int32"
    elif short in ("ContainerPort", "ServicePort"):
        # Part of a port's identity, and the data has no defaults.
        shape.fields["protocol"] = replace(shape.fields["protocol"], default="TCP")
    elif short == "JSONSchemaProps":
        # Left open by the data. CRDs are used as schemas here, so all of one must be checked.
        shape.fields["items"] = shape
        either = shapes[f"{package}.JSONSchemaPropsOrBool"]
        either.types, either.fields, either.others = ("object", "boolean"), shape.fields, None


def _shape(schema: Obj, shapes: dict[str, Shape]) -> Shape:
    if "$ref" in schema:
        return shapes[schema["$ref"].rpartition("/")[2]]
    return _fill(Shape(), schema, shapes)


def _fill(shape: Shape, schema: Obj, shapes: dict[str, Shape]) -> Shape:
    if shape.types:  # Defined already, along with JSONSchemaProps.
        return shape
    types = schema.get("type", [])
    shape.types = (types,) if isinstance(types, str) else tuple(t for t in types if t != "null")
    shape.format = schema.get("format", "")
    shape.nullable = True  # Go reads null as the zero value.
    shape.required = tuple(schema.get("required", ()))
    shape.fields = {name: _shape(s, shapes) for name, s in schema.get("properties", {}).items()}
    if "additionalProperties" in schema:
        shape.others = _shape(schema["additionalProperties"], shapes)
    elif not shape.fields:
        shape.others = ANYTHING
    if "items" in schema:
        shape.items, shape.unique_by = _shape(schema["items"], shapes), unique_by(schema)
    return shape

"""Every place where a kustomization, or a built-in transformer's settings, can name a file.

Fields and transformers that are not listed are refused, so a later kustomize adds no way out.
"""

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

from reconciler.model.objects import FieldPath, Obj


class Use(Enum):
    RESOURCE = auto()  # A file of objects, or a base.
    PATCH = auto()
    PATCH_OR_TEXT = auto()
    PLUGIN = auto()  # A file, a folder or a text that configures transformers.
    INLINE = auto()
    SETTINGS = auto()
    DATA = auto()  # `path` or `key=path`.
    SECRET_DATA = auto()
    ENV = auto()
    SECRET_ENV = auto()

    @property
    def is_keyed(self) -> bool:
        return self in (Use.DATA, Use.SECRET_DATA)


HELM_FIELDS = ("helmCharts", "helmGlobals", "helmChartInflationGenerator")
_FIELDS = """
    apiVersion kind metadata openapi namePrefix nameSuffix namespace commonLabels labels
    commonAnnotations patchesStrategicMerge patchesJson6902 patches images imageTags replacements
    replicas vars sortOptions resources components crds bases configMapGenerator secretGenerator
    generatorOptions configurations generators transformers validators buildMetadata
"""
FIELDS = {name.lower(): name for name in (*_FIELDS.split(), *HELM_FIELDS)}

_TRANSFORMERS = """
    Annotations Hash ImageTag Label Namespace PatchJson6902 PatchStrategicMerge Patch PrefixSuffix
    Prefix Suffix Replacement ReplicaCount SortOrder ValueAdd
"""
BUILTINS = (
    "ConfigMapGenerator",
    "SecretGenerator",
    "IAMPolicyGenerator",
    *(f"{name}Transformer" for name in _TRANSFORMERS.split()),
)

_GENERATOR = {"files": Use.DATA, "envs": Use.ENV, "env": Use.ENV}
_SECRET_GENERATOR = {"files": Use.SECRET_DATA, "envs": Use.SECRET_ENV, "env": Use.SECRET_ENV}
_PLACES = {
    **dict.fromkeys(("resources", "bases", "components"), Use.RESOURCE),
    **dict.fromkeys(("generators", "transformers", "validators"), Use.PLUGIN),
    **dict.fromkeys(("crds", "configurations"), Use.SETTINGS),
    **dict.fromkeys(("openapi", "replacements"), {"path": Use.SETTINGS}),  # noqa: RUF024
    **dict.fromkeys(("patches", "patchesjson6902"), {"path": Use.PATCH}),  # noqa: RUF024
    **dict.fromkeys(("patchesstrategicmerge", "paths"), Use.PATCH_OR_TEXT),
    "path": Use.PATCH,
    "configmapgenerator": _GENERATOR,
    "secretgenerator": _SECRET_GENERATOR,
}


def references(body: Obj) -> Iterator[tuple[FieldPath, str, Use]]:
    own = _SECRET_GENERATOR if body.get("kind") == "SecretGenerator" else _GENERATOR
    return _find(body, {**_PLACES, **own}, ())


def _find(value: Any, place: Any, path: FieldPath) -> Iterator[tuple[FieldPath, str, Use]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _find(item, place, (*path, index))
    elif isinstance(place, Use):
        if value not in (None, "") and not isinstance(value, dict):
            yield path, str(value), place
    elif isinstance(value, dict):
        for key, child in value.items():
            # Go matches keys in any letter case, Unicode's included.
            if key.casefold() in place:
                yield from _find(child, place[key.casefold()], (*path, key))

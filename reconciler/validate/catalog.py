"""Which schema an apiVersion and kind have, and if none, whether that is a mistake."""

from dataclasses import dataclass
from difflib import get_close_matches

from reconciler.model.errors import suggest
from reconciler.model.fields import dig
from reconciler.model.objects import Obj, group_of
from reconciler.validate import custom
from reconciler.validate.built_in import BuiltIn
from reconciler.validate.shape import Schema
from reconciler.validate.walk import Cause, Extent, faults_in

CRD_KIND = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
# High enough that networking.gke.io is not taken for a misspelt networking.k8s.io.
_NEARLY_THE_SAME = 0.9


@dataclass(frozen=True, slots=True)
class Unknown:
    """Why there is no schema."""

    field: str
    message: str
    remedy: str
    # False where the cluster may well have the kind.
    mistake: bool = True


class Catalog:
    def __init__(self, built_in: BuiltIn, definitions: list[Obj]) -> None:
        self._built_in = built_in
        self._groups = {group_of(api_version) for api_version, _ in built_in.schemas}
        self._definitions = {
            (group, kind): crd
            for crd in definitions
            if isinstance(group := dig(crd, "spec", "group"), str)
            and isinstance(kind := dig(crd, "spec", "names", "kind"), str)
        }
        self._found: dict[tuple[str, str], Schema | Unknown] = dict(built_in.schemas)

    def find(self, api_version: str, kind: str) -> Schema | Unknown:
        if (api_version, kind) not in self._found:
            crd = self._definitions.get((group_of(api_version), kind))
            self._found[api_version, kind] = (
                self._defined(crd, api_version, kind) if crd else self._undefined(api_version, kind)
            )
        return self._found[api_version, kind]

    def _defined(self, crd: Obj, api_version: str, kind: str) -> Schema | Unknown:
        faults = faults_in(crd, self._built_in.schemas[CRD_KIND], Extent.TYPES, applied=False)
        if any(fault.cause is Cause.TYPE for fault in faults):
            message = f"the CRD of {kind} is malformed, so its fields are not checked"
            return Unknown("kind", message, "Correct the CRD.", mistake=False)
        served = {
            f"{group_of(api_version)}/{version.get('name')}": version
            for version in crd["spec"].get("versions") or ()
            if dig(version, "served")
        }
        if api_version in served:
            return custom.schema_of(served[api_version], self._built_in.metadata)
        remedy = f"Use {' or '.join(served)}." if served else "Set `served: true` in the CRD."
        return Unknown("apiVersion", f"the CRD of {kind} does not serve {api_version}", remedy)

    def _undefined(self, api_version: str, kind: str) -> Unknown:
        group = group_of(api_version)
        homes = [home for home, name in self._built_in.schemas if name == kind]
        message = f"Kubernetes {self._built_in.version} has no {kind} in {api_version}"
        # A CRD's group must have a dot.
        built_in = "." not in group or group in self._groups
        misspelt = get_close_matches(group, list(map(group_of, homes)), cutoff=_NEARLY_THE_SAME)
        if homes and (built_in or misspelt):
            stable = [home for home in homes if home.rpartition("/v")[2].lstrip("v").isdecimal()]
            return Unknown("apiVersion", message, f"Use {' or '.join(stable or homes)}.")
        if built_in:
            kinds = [name for home, name in self._built_in.schemas if home == api_version]
            return Unknown("kind", message, _nearest(kind, kinds) or "Check apiVersion and kind.")
        return Unknown(
            "kind",
            f"there is no schema for {kind} in {api_version}, so its fields are not checked",
            _nearest(kind, [name for home, name in self._definitions if home == group])
            or "Add its CRD to the app to have them checked.",
            mistake=False,
        )


def _nearest(kind: str, kinds: list[str]) -> str:
    """Only a near miss: most kinds resemble some other kind a little."""
    return suggest(kind, [k for k in kinds if get_close_matches(kind.lower(), [k.lower()], 1, 0.8)])

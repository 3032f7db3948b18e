"""The `spec` of a ProcessTemplate document. Field names are as users type them."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class ProcessTemplateSpec:
    file: str | None = None
    template: dict[str, Any] | None = None
    name: str | None = None
    namespace: str | None = None
    parameters: dict[str, str | int | bool] = field(default_factory=dict, repr=False)
    parameterFile: str | None = None
    targetNamespace: str | None = None
    state: Literal["present", "absent", "rendered"] = "present"

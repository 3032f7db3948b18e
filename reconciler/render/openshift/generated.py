"""Generated values, which are made once and then kept: what is stored, and what one render used."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from reconciler.model.errors import Problem
from reconciler.render.interface import ClusterView, Rendered


def storage_key(name: str, instance: str, holder: str = "") -> str:
    """Names no file, so files may move. `holder` tells apart instances of the same name."""
    digests = (hashlib.sha256(json.dumps(part).encode()).hexdigest() for part in (instance, holder))
    return ".".join([name, *(digest[:12] for digest in digests)])


class Ledger:
    """Collects what an expansion learns besides its objects."""

    def __init__(self, view: ClusterView | None) -> None:
        self._view = view
        self.generated: dict[str, str] = {}
        self.secrets: set[str] = set()
        self.warnings: list[Problem] = []
        self.repeatable = True

    @cached_property
    def stored(self) -> Mapping[str, str]:
        return self._view.generated() if self._view else {}

    def stored_for_another_holder(self, key: str) -> str | None:
        """The value of the same parameter and instance, from before its object was renamed."""
        values = {self.stored[other] for other in self._keys_like(key)}
        return values.pop() if len(values) == 1 else None

    def _keys_like(self, key: str) -> list[str]:
        prefix = key.rpartition(".")[0] + "."
        return [other for other in self.stored if other.startswith(prefix)]

    def supersede(self, key: str, value: str, any_holder: bool) -> None:
        """A given value replaces a stored one, which else would return when it is taken away."""
        for other in self._keys_like(key):
            if any_holder or other == key:
                self.keep(other, value)

    def keep(self, key: str, value: str) -> None:
        self.generated[key] = value
        self.secrets.add(value)
        # Until it is stored, the next render may draw or find another.
        self.repeatable &= self.stored.get(key) == value

    def added_to(self, rendered: Rendered) -> Rendered:
        return replace(
            rendered,
            generated={**rendered.generated, **self.generated},
            secrets=rendered.secrets | self.secrets,
            warnings=(*rendered.warnings, *self.warnings),
            repeatable=rendered.repeatable and self.repeatable,
        )

"""Generated values, which are made once and then kept: what is stored, and what one render used."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from reconciler.model.errors import Problem
from reconciler.model.tasks import grouped
from reconciler.render.interface import Rendered, Request


def storage_key(name: str, instance: str, holder: str = "") -> str:
    """Names no file, so files may move. `holder` tells apart instances of the same name."""
    digests = (hashlib.sha256(json.dumps(part).encode()).hexdigest() for part in (instance, holder))
    return ".".join([name, *(digest[:12] for digest in digests)])


def _without_holder(key: str) -> str:
    return key.rpartition(".")[0]


class Ledger:
    """Collects what an expansion learns besides its objects."""

    def __init__(self, request: Request) -> None:
        self._request = request
        self.generated: dict[str, str] = {}
        self.secrets: set[str] = set()
        self.warnings: list[Problem] = []
        self.repeatable = True

    @cached_property
    def stored(self) -> Mapping[str, str]:
        view = self._request.view
        return view.generated() if view else self._request.generated

    def stored_for_another_holder(self, key: str) -> str | None:
        """The value of the same parameter and instance, from before its object was renamed."""
        values = {self.stored[other] for other in self._keys_like(key)}
        return values.pop() if len(values) == 1 else None

    def _keys_like(self, key: str) -> list[str]:
        return self._stored_keys.get(_without_holder(key), [])

    @cached_property
    def _stored_keys(self) -> dict[str, list[str]]:
        return grouped(self.stored, _without_holder)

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

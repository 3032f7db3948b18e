"""The app's values for a chart: `values_files` in order, then `values`, merged as helm does."""

from dataclasses import dataclass
from typing import Any

from reconciler.formats.text import decode
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import leaves
from reconciler.model.objects import Obj, Origin
from reconciler.render import checkout
from reconciler.render.encrypted.documents import Decrypted, map_leaves, read_encrypted, revealed
from reconciler.render.helm.disguise import disguise
from reconciler.render.interface import Request
from reconciler.settings.schema import Helm


@dataclass(frozen=True, repr=False)
class Values:
    real: Obj
    disguised: Obj
    decrypted: tuple[Any, ...]


def load_values(request: Request) -> Values:
    settings = request.app.helm or Helm()
    merged: Obj = {}
    for file in settings.values_files:
        data = checkout.read(request.root, checkout.resolve(request.root, request.root, file))
        for document in read_encrypted(decode(data, file), file, request.app):
            if not isinstance(document.value, dict):
                raise ReconcilerError("values must be a mapping", Origin(file, document.line))
            merged = merge(merged, document.value)
    merged = merge(merged, settings.values)
    return Values(
        real=map_leaves(merged, revealed),
        disguised=map_leaves(merged, _stand_in),
        decrypted=tuple(leaf.value for _, leaf in leaves(merged) if isinstance(leaf, Decrypted)),
    )


def _stand_in(leaf: Any) -> Any:
    return disguise(leaf.value) if isinstance(leaf, Decrypted) else leaf


def merge(under: Any, over: Any) -> Any:
    """A null stays: it is how a user takes away one of the chart's defaults."""
    if not (isinstance(under, dict) and isinstance(over, dict)):
        return over
    return under | {key: merge(under.get(key), value) for key, value in over.items()}

"""Finds the live objects that a new one will replace, to read generated values back from them.

Edits and `append-hash` come later in a render, so an object may be live under another name, and
hold its values in other places, than it has when it is made.
"""

from collections.abc import Sequence
from functools import cache

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key, Manifest, Obj
from reconciler.model.options import options_of
from reconciler.render.config_hashes import is_hashed_from
from reconciler.render.edits import foreseen
from reconciler.render.interface import ClusterView
from reconciler.render.openshift.recovery import has_marker
from reconciler.render.secret_data import is_core
from reconciler.settings.schema import App, Edit


class Predecessors:
    def __init__(self, view: ClusterView, app: App, earlier_edits: Sequence[Edit] = ()) -> None:
        self._get, self._names = cache(view.get), cache(view.names)
        self._app, self._edits = app, (*earlier_edits, *app.edits)

    def of(self, manifest: Manifest) -> list[tuple[Obj, Obj]]:
        """Pairs of the object as it will be after the edits, and a live one."""
        default = self._app.namespace or "default"
        manifest = foreseen(manifest, self._edits, default)
        body, key = manifest.body, Key.of(manifest.body)
        place = body.get("apiVersion", ""), key.kind, key.namespace or default
        if not all(part and not has_marker(part) for part in (*place, key.name)):
            return []  # One whose name is unknown cannot be looked up.
        names = [key.name]
        if is_core(body, "ConfigMap", "Secret") and self._is_hashed(manifest):
            names += [name for name in self._names(*place) if is_hashed_from(name, key.name)]
        return [(body, live) for name in names if (live := self._get(*place, name))]

    def _is_hashed(self, manifest: Manifest) -> bool:
        try:
            return options_of(manifest, self._app.defaults()).append_hash
        except ReconcilerError:
            return False  # Reported later, when it is known which values are secret.

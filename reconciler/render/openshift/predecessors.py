"""Finds the live objects that a new one will replace, to read generated values back from them.

Edits and `append-hash` come later in a render, so an object may be live under another name, and
hold its values in other places, than it has when it is made.
"""

from collections.abc import Callable, Sequence
from functools import cache

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Key, Manifest, Obj
from reconciler.model.options import APP_LABEL, options_of
from reconciler.render.config_hashes import without_hash
from reconciler.render.edits import foreseen
from reconciler.render.interface import ClusterView
from reconciler.render.openshift.recovery import has_marker
from reconciler.render.secret_data import is_core
from reconciler.settings.schema import App, Edit


class Predecessors:
    def __init__(self, view: ClusterView, app: App, earlier_edits: Sequence[Edit] = ()) -> None:
        self._get, self._names = cache(view.get), cache(view.names)
        self._app, self._edits = app, (*earlier_edits, *app.edits)
        self._namespace = app.namespace or "default"

    def of(self, manifest: Manifest) -> list[tuple[Obj, Obj]]:
        """Pairs of the object as it will be after the edits, and a live one."""
        manifest = foreseen(manifest, self._edits, self._namespace)
        place, name = self._place(manifest), Key.of(manifest.body).name
        if not place or not name or has_marker(name):
            return []  # One whose name is unknown cannot be looked up.
        names = [name]
        if self._is_hashed(manifest):
            names += [other for other in self._names(*place) if without_hash(other) == name]
        return [(manifest.body, live) for each in names if (live := self._get(*place, each))]

    def key_of(self, manifest: Manifest) -> Key:
        """After the edits, and before a hash is appended."""
        key = Key.of(foreseen(manifest, self._edits, self._namespace).body)
        return key._replace(namespace=key.namespace or self._namespace)

    def first_named(self, manifest: Manifest, fits: Callable[[str], bool]) -> Key | None:
        """A live object of its kind and namespace that this app could adopt, by a test of names."""
        manifest = foreseen(manifest, self._edits, self._namespace)
        if not (place := self._place(manifest)):
            return None
        hashed = self._is_hashed(manifest)
        for name in self._names(*place):
            plain = (hashed and without_hash(name)) or name
            if fits(plain) and (live := self._get(*place, name)):
                owner = dig(live, "metadata", "labels", APP_LABEL)
                if self._app.adopt or owner in (None, self._app.name):
                    return Key.of(live)
        return None

    def _place(self, manifest: Manifest) -> tuple[str, str, str] | None:
        key = Key.of(manifest.body)
        place = manifest.body.get("apiVersion", ""), key.kind, key.namespace or self._namespace
        return place if all(part and not has_marker(part) for part in place) else None

    def _is_hashed(self, manifest: Manifest) -> bool:
        if not is_core(manifest.body, "ConfigMap", "Secret"):
            return False
        try:
            return options_of(manifest, self._app.defaults()).append_hash
        except ReconcilerError:
            return False  # Reported later, when it is known which values are secret.

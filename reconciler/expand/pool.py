"""What a definition refers to: found in the family's own renders, or else in the cluster."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from reconciler.expand import kinds
from reconciler.expand.fields import located
from reconciler.expand.inheritance import limits_on
from reconciler.expand.marking import is_within
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import SECRET, Key, Manifest, Obj, Origin
from reconciler.render.interface import Rendered
from reconciler.render.secret_data import decode_base64
from reconciler.settings.schema import App

CONFIG_MAP = ("", "ConfigMap")
_IN_CLUSTER = Origin("the cluster")


class Found(NamedTuple):
    manifest: Manifest
    # The app that renders it. Whatever it refers to in turn is read with that app's rights.
    holder: App

    @property
    def key(self) -> Key:
        key = Key.of(self.manifest.body)
        return key._replace(namespace=key.namespace or self.holder.namespace or "default")

    @property
    def is_live(self) -> bool:
        return self.manifest.origin == _IN_CLUSTER

    def entries(self) -> dict[str, str]:
        """The data of a ConfigMap or Secret."""
        data = dig(self.manifest.body, "data")
        texts = {k: str(v or "") for k, v in data.items()} if isinstance(data, dict) else {}
        if self.key.group_kind != SECRET:
            return texts
        return {name: decode_base64(text).decode(errors="replace") for name, text in texts.items()}

    def is_secret(self, entry: str) -> bool:
        """Only what anyone can read in Git is not."""
        hidden = is_within(("data", entry), self.manifest.secret_paths)
        return hidden or self.is_live or self.key.group_kind == SECRET


class NotYetError(Exception):
    """An app that has not been rendered yet may bring the object."""

    def __init__(self, key: Key) -> None:
        self.key = key


@dataclass
class Pool:
    # Reads a live object with an app's rights.
    fetch: Callable[[App, Key], Manifest | None]
    # Lists the live Secrets of a namespace that have a label.
    fetch_secrets: Callable[[App, str, str], list[Manifest]]
    # The keys that no further render is waited for.
    given_up: set[Key] = field(default_factory=set)
    _found: dict[Key, list[Found]] = field(default_factory=dict)
    _missed: set[tuple[Key, str | None]] = field(default_factory=set)

    def add(self, holder: App, rendered: Rendered) -> None:
        settings = (m for m in rendered.manifests if m.body["kind"] in ("ConfigMap", "Secret"))
        for manifest in (*settings, *rendered.definitions):
            found = Found(manifest, holder)
            self._found.setdefault(found.key, []).append(found)

    def find(self, key: Key, reader: App) -> Found | None:
        if found := self._visible(key, reader.service_account):
            return found
        if key not in self.given_up:
            raise NotYetError(key)
        self._missed.add((key, reader.service_account))
        live = self.fetch(reader, key)
        return Found(live, reader) if live else None

    def need(self, key: Key, reader: App) -> Found:
        if found := self.find(key, reader):
            return found
        remedy = "Add it to the repo, or create it in the cluster."
        raise ReconcilerError(f"{key} is neither in the repo nor in the cluster", remedy=remedy)

    def every(self, group_kind: tuple[str, str], namespace: str, reader: App) -> list[Found]:
        keys = [key for key in self._found if key[:3] == (*group_kind, namespace)]
        return [f for key in keys if (f := self._visible(key, reader.service_account))]

    def labelled_secrets(self, namespace: str, label: str, reader: App) -> list[Found]:
        """Those of the family come first."""
        if (all_of_them := Key(*SECRET, namespace, "*")) not in self.given_up:
            raise NotYetError(all_of_them)
        own = self.every(SECRET, namespace, reader)
        own = [found for found in own if dig(found.manifest.body, "metadata", "labels", label)]
        return own + [Found(live, reader) for live in self.fetch_secrets(reader, namespace, label)]

    def came_late(self) -> set[Key]:
        """What the cluster was asked for, and a render then brought after all."""
        return {key for key, account in self._missed if self._visible(key, account)}

    def _visible(self, key: Key, account: str | None) -> Found | None:
        """A tenant neither reads another's Secret here, nor plants a source for another."""
        shared = (None,) if key.group_kind not in (SECRET, CONFIG_MAP) else ()
        entries = self._found.get(key, ())
        return next((f for f in entries if f.holder.service_account in (account, *shared)), None)


def api_version_of(key: Key) -> str:
    versions = {kinds.SOURCES: "v1", kinds.PROJECT[0]: "v1alpha1"}
    return f"{key.group}/{versions[key.group]}" if key.group else "v1"


def live_manifest(body: Obj) -> Manifest:
    return Manifest(body, _IN_CLUSTER)


@dataclass(frozen=True)
class Scope:
    """All that one translation is given."""

    definition: Found
    root: App
    pool: Pool

    @property
    def key(self) -> Key:
        return self.definition.key

    @property
    def origin(self) -> Origin:
        return self.definition.manifest.origin

    @contextmanager
    def reading(self, found: Found) -> Iterator["Scope"]:
        """The scope of an object that the definition refers to. A problem in it names it."""
        with located(found.manifest.origin, found.key):
            yield replace(self, definition=found)

    def check_source(self, url: str) -> None:
        for limit in limits_on(self.key, self.definition.holder):
            limit.check_source(url)

    def settings(self, kind: str, name: str, *, optional: bool = False) -> Found | None:
        """A ConfigMap or Secret beside the definition."""
        look = self.pool.find if optional else self.pool.need
        return look(Key("", kind, self.key.namespace, name), self.definition.holder)

    def secret(self, name: str | None) -> dict[str, str]:
        found = self.settings("Secret", name) if name else None
        return found.entries() if found else {}

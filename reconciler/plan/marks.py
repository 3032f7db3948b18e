"""The mark that says which app an object belongs to.

It has three parts, since controllers copy labels and annotations to the objects that they make: a
label to list by, an annotation that names the app and the object itself, and our field manager.
"""

from dataclasses import dataclass, replace

from reconciler.kube.writes import Verb, Write
from reconciler.model.objects import Key, Obj
from reconciler.model.options import APP_LABEL, OWNER_ANNOTATION
from reconciler.plan.fingerprint import Seen
from reconciler.settings.schema import DEFAULT_RECORD_NAMESPACE


def owner_id(app: str, record_namespace: str) -> str:
    """Two teams that keep their records apart may each have an app of one name."""
    return app if record_namespace == DEFAULT_RECORD_NAMESPACE else f"{app}@{record_namespace}"


def _subject(key: Key) -> str:
    return f"{key.group}/{key.kind}:{key.namespace}/{key.name}"


def marked_owner(key: Key, seen: Seen) -> str:
    """The id of the app that an object is marked for; empty when the mark is absent or a copy."""
    owner, _, subject = seen.annotations.get(OWNER_ANNOTATION, "").partition(":")
    return owner if seen.written_by_us and subject == _subject(key) else ""


@dataclass(frozen=True, slots=True)
class Owner:
    app: str
    record_namespace: str
    former_name: str | None = None

    @property
    def selector(self) -> str:
        return f"{APP_LABEL} in ({','.join(self.names)})"

    @property
    def names(self) -> tuple[str, ...]:
        return (self.app, self.former_name) if self.former_name else (self.app,)

    def goes_by(self, owner: str) -> bool:
        return any(owner == owner_id(name, self.record_namespace) for name in self.names)

    def has_marked(self, key: Key, seen: Seen) -> bool:
        return seen.labels.get(APP_LABEL) in self.names and self.goes_by(marked_owner(key, seen))

    def is_current(self, key: Key, seen: Seen) -> bool:
        """Marked under the app's present name."""
        return replace(self, former_name=None).has_marked(key, seen)

    def mark(self, key: Key, body: Obj) -> Obj:
        metadata = body["metadata"]
        owner = f"{owner_id(self.app, self.record_namespace)}:{_subject(key)}"
        labels = {**(metadata.get("labels") or {}), APP_LABEL: self.app}
        annotations = {**(metadata.get("annotations") or {}), OWNER_ANNOTATION: owner}
        return {**body, "metadata": {**metadata, "labels": labels, "annotations": annotations}}


def unmarking(uid: str) -> Write:
    """Lets go of an object, so that any app may adopt it."""
    metadata = {"uid": uid, "labels": {APP_LABEL: None}, "annotations": {OWNER_ANNOTATION: None}}
    return Write(Verb.MERGE, {"metadata": metadata})

"""The two ways that new config reaches pods: a hash in its name, or in their template."""

import base64
import hashlib
import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import with_field
from reconciler.model.objects import FieldPath, Key, Manifest, Obj
from reconciler.model.options import Options, State
from reconciler.render.problems import Problems
from reconciler.render.references import pod_references, pod_specs, references
from reconciler.render.secret_data import binary_entry, is_core, text_entries

CHECKSUM_ANNOTATION = "checksum.reconciler.dev/config"

_GO_ESCAPES = {ord(char): f"\\u{ord(char):04x}" for char in "<>&\u2028\u2029"}
# kubectl's alphabet, which spells no words.
_SUFFIX_LETTERS = str.maketrans("013ae", "ghkmt")
_HASHED = re.compile("(.*)-[2456789bcdfghkmt]{10}")


class Entry(NamedTuple):
    key: Key  # With the app's namespace where the object names none.
    manifest: Manifest
    options: Options


def append_hashes(entries: list[Entry]) -> list[Entry]:
    names: dict[Key, str] = {}
    problems = Problems()
    for key, manifest, options in entries:
        if options.append_hash and _is_written_config(manifest.body, options):
            with problems:
                names[key] = f"{key.name}-{_digest(manifest)[:10].translate(_SUFFIX_LETTERS)}"
    problems.check()
    return [_renamed(entry, names) for entry in entries] if names else entries


def without_hash(name: str) -> str | None:
    """None for a name that does not end in one."""
    match = _HASHED.fullmatch(name)
    return match[1] if match else None


def stamp_checksums(entries: list[Entry]) -> list[Entry]:
    if not any(entry.options.state is State.RELOADED for entry in entries):
        return entries
    configs = {
        key: manifest
        for key, manifest, options in entries
        # The others are not rewritten when their file changes.
        if is_core(manifest.body, "ConfigMap", "Secret")
        and options.state not in (State.ABSENT, State.EXISTS, State.ONCE)
    }
    stamper = _Stamper(configs)
    return [stamper.stamped(entry) if _reloads(entry) else entry for entry in entries]


def _is_written_config(body: Obj, options: Options) -> bool:
    """One that only stands for a live object has no content to make a name from."""
    by_name_alone = options.state in (State.ABSENT, State.EXISTS)
    has_content = "data" in body or "binaryData" in body
    return is_core(body, "ConfigMap", "Secret") and (has_content or not by_name_alone)


def _digest(manifest: Manifest) -> str:
    """Of the JSON that kubectl hashes, less the entries that differ on every render."""
    body = manifest.body
    content = {"kind": body["kind"], "name": body["metadata"]["name"]}
    if body["kind"] == "Secret":
        content |= {"type": body.get("type") or "", "data": _entries(manifest, "data", True)}
    else:
        content["data"] = _entries(manifest, "data", False)
        if binary := _entries(manifest, "binaryData", True):
            content["binaryData"] = binary
    if body.get("immutable") is not None:
        content["immutable"] = body["immutable"]
    text = json.dumps(content, sort_keys=True, ensure_ascii=False, separators=(",", ":"))
    return hashlib.sha256(text.translate(_GO_ESCAPES).encode()).hexdigest()


def _entries(manifest: Manifest, field: str, binary: bool) -> dict[str, str]:
    return {
        name: base64.b64encode(binary_entry(manifest, field, name)).decode()
        if binary
        else text or ""
        for name, text in text_entries(manifest, field).items()
        if {(field,), (field, name)}.isdisjoint(manifest.volatile_paths)
    }


def _renamed(entry: Entry, names: dict[Key, str]) -> Entry:
    key, manifest, options = entry
    body = manifest.body
    if key in names:
        body = with_field(body, ("metadata", "name"), names[key])
        key = key._replace(name=names[key])
    for kind, name, path in references(manifest.body):
        if new := names.get(Key("", kind, key.namespace, name)):
            body = with_field(body, path, new)
    return entry if body is manifest.body else Entry(key, replace(manifest, body=body), options)


def _reloads(entry: Entry) -> bool:
    """A Job's template cannot change, so only one that may be recreated can follow its config."""
    is_job = entry.key.group_kind == ("batch", "Job")
    return entry.options.state is State.RELOADED and (entry.options.recreate or not is_job)


class _Stamper:
    def __init__(self, configs: dict[Key, Manifest]) -> None:
        self._configs = configs
        self._digests: dict[Key, str] = {}

    def stamped(self, entry: Entry) -> Entry:
        manifest = entry.manifest
        for path, spec in pod_specs(manifest.body):
            used = {
                key
                for kind, name, place in pod_references(spec, ())
                if (key := Key("", kind, entry.key.namespace, name)) in self._configs
                and place[0] != "imagePullSecrets"  # Running pods do not read those.
            }
            if used and path[-2:] == ("template", "spec"):
                manifest = self._with_checksum(manifest, path[:-1], sorted(used))
        return entry._replace(manifest=manifest)

    def _with_checksum(
        self, manifest: Manifest, template: FieldPath, used: Sequence[Key]
    ) -> Manifest:
        for key in used:
            if key not in self._digests:
                self._digests[key] = _digest(self._configs[key])
        checksum = hashlib.sha256("".join(self._digests[key] for key in used).encode()).hexdigest()
        path = (*template, "metadata", "annotations", CHECKSUM_ANNOTATION)
        try:
            body = with_field(manifest.body, path, checksum)
        except ValueError:
            message = "the pod template's metadata and annotations must be mappings"
            raise ReconcilerError(message, manifest.origin, Key.of(manifest.body)) from None
        # A weak password can be guessed from its checksum.
        hidden = any(key.kind == "Secret" or self._configs[key].secret_paths for key in used)
        return replace(manifest, body=body, secret_paths=manifest.secret_paths + (path,) * hidden)

"""Encrypted resources and patches, opened first because an overlay would break their MAC."""

from dataclasses import dataclass, field, replace

from reconciler.formats.text import decode
from reconciler.formats.yaml_writer import dump
from reconciler.model.fields import dig, leaves
from reconciler.model.objects import FieldPath, Manifest
from reconciler.render.encrypted.ciphertext import may_be_encrypted
from reconciler.render.interface import Rendered
from reconciler.render.secret_fields import IDENTITY, with_secret_paths
from reconciler.settings.schema import App


@dataclass(repr=False)
class Decryption:
    files: list[str] = field(default_factory=list)
    _secrets: set[str] = field(default_factory=set)
    # Kustomize moves fields about, so one is known by its own name and its value.
    _fields: set[tuple[str, object]] = field(default_factory=set)

    def opened(self, data: bytes, name: str, app: App) -> bytes:
        if not may_be_encrypted(data):
            return data
        from reconciler.render.encrypted.documents import render_encrypted

        rendered = render_encrypted(decode(data, name), name, app)
        if not any(manifest.secret_paths for manifest in rendered.manifests):
            return data
        self.files.append(name)
        self._secrets |= rendered.secrets
        self._fields.update(
            _field(path, value)
            for manifest in rendered.manifests
            for secret in manifest.secret_paths
            for path, value in leaves(dig(manifest.body, *secret), secret)
        )
        return "---\n".join(dump(manifest.body) for manifest in rendered.manifests).encode()

    def marked(self, rendered: Rendered) -> Rendered:
        if not self.files:
            return rendered
        manifests = tuple(map(self._marked, rendered.manifests))
        return replace(rendered, manifests=manifests, secrets=frozenset(self._secrets))

    def _marked(self, manifest: Manifest) -> Manifest:
        found = (
            path for path, value in leaves(manifest.body) if _field(path, value) in self._fields
        )
        return with_secret_paths(manifest, (path for path in found if path not in IDENTITY))


def _field(path: FieldPath, value: object) -> tuple[str, object]:
    return next(step for step in reversed(path) if isinstance(step, str)), value

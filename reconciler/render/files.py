"""Renders one YAML or JSON text, encrypted or not."""

from reconciler.formats.text import decode
from reconciler.formats.yaml_reader import Memo, read_documents
from reconciler.render.interface import Rendered
from reconciler.render.plain import manifests_of
from reconciler.settings.schema import App


def render_text(data: bytes | str, file: str, app: App, memo: Memo | None = None) -> Rendered:
    text = decode(data, file)
    if "$ANSIBLE_VAULT;" in text or "ENC[AES256_GCM," in text or "!vault" in text:
        from reconciler.render.encrypted.documents import render_encrypted

        return render_encrypted(text, file, app)
    manifests = manifests_of(read_documents(text, file, memo=memo), file)
    return Rendered(tuple(manifests), skipped=() if manifests else (file,))

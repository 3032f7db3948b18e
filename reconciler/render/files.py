"""Renders one YAML, JSON or Jinja file, encrypted or not."""

from pathlib import Path

from reconciler.formats.text import decode
from reconciler.formats.yaml_reader import Memo, read_documents
from reconciler.render import checkout
from reconciler.render.interface import Rendered, Request
from reconciler.render.plain import manifests_of
from reconciler.settings.schema import App


def render_file(path: Path, request: Request, memo: Memo | None = None) -> Rendered:
    name = checkout.name_of(request.root, path)
    if name.lower().endswith(".j2"):
        from reconciler.render.jinja.templates import render_templates

        return render_templates([path], request)
    return render_text(checkout.read(request.root, path), name, request.app, memo)


def render_text(data: bytes | str, file: str, app: App, memo: Memo | None = None) -> Rendered:
    text = decode(data, file)
    if "$ANSIBLE_VAULT;" in text or "ENC[AES256_GCM," in text or "!vault" in text:
        from reconciler.render.encrypted.documents import render_encrypted

        return render_encrypted(text, file, app)
    manifests = manifests_of(read_documents(text, file, memo=memo), file)
    return Rendered(tuple(manifests), skipped=() if manifests else (file,))

"""The renderer of plain YAML and JSON files."""

from pathlib import Path

from reconciler.render import checkout
from reconciler.render.interface import Rendered, Request
from reconciler.render.plain import manifests_in


def render_file(path: Path, request: Request) -> Rendered:
    name = checkout.name_of(request.root, path)
    manifests = manifests_in(checkout.read(request.root, path), name)
    return Rendered(tuple(manifests), skipped=() if manifests else (name,))

"""Both tools edit a folder's kustomization before they build it. We edit a copy."""

from pathlib import Path

from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Obj, Origin
from reconciler.render import checkout


def folder_in(root: Path, path: str, origin: Origin) -> Path:
    folder = checkout.resolve(root, root, path)
    if not folder.is_dir():
        raise ReconcilerError(f"the path {path} is no folder of the source", origin)
    return folder


def edited(body: Obj, edits: Obj) -> Obj:
    """Texts are replaced and lists extended. An image or a count replaces that of its name."""
    body = dict(body)
    for name, value in edits.items():
        before = body.get(name)
        if isinstance(value, list) and isinstance(before, list):
            replaced = [item.get("name") for item in value] if name in _NAMED else []
            kept = [
                old
                for old in before
                if not (isinstance(old, dict) and "name" in old and old["name"] in replaced)
            ]
            body[name] = kept + value
        elif isinstance(value, dict) and isinstance(before, dict):
            body[name] = before | value
        elif value:
            body[name] = value
    return body


def existing(components: list[str], root: Path, folder: Path) -> list[str]:
    return [name for name in components if checkout.resolve(root, folder, name).is_dir()]


_NAMED = ("images", "replicas")

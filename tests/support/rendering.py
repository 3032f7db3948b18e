"""Small repos on disk, rendered as an app."""

import pytest

from reconciler.formats.yaml_writer import dump
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import format_path
from reconciler.render.interface import Request
from reconciler.render.pipeline import render
from reconciler.settings.schema import App


def write(root, files):
    """A file is bytes, text, one object, or a list of documents."""
    root.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if isinstance(content, dict | list):
            content = "---\n".join(map(dump, content if isinstance(content, list) else [content]))
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return root


def rendered(root, files=None, **settings):
    return render(Request(write(root, files or {}), App(repo=str(root), **settings)))


def refusal(root, files=None, **settings):
    with pytest.raises(ReconcilerError) as caught:
        rendered(root, files, **settings)
    return str(caught.value)


def obj(kind, name, options=None, api="v1", **fields):
    notes = {f"reconciler.dev/{key}": value for key, value in (options or {}).items()}
    metadata = {"name": name} | ({"annotations": notes} if notes else {})
    return {"apiVersion": api, "kind": kind, "metadata": metadata | fields.pop("meta", {})} | fields


def config_map(name, **data):
    return obj("ConfigMap", name, data=data)


def names(result):
    return [manifest.body["metadata"]["name"] for manifest in result.manifests]


def hidden(manifest):
    return sorted(map(format_path, manifest.secret_paths))

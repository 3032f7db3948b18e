"""Plain objects from a file or from stdin, as kubectl prints them. Nothing is rendered."""

import click

from reconciler.formats.limits import MAX_FILE_BYTES
from reconciler.formats.yaml_reader import read_documents
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.model.objects import Manifest, Origin
from reconciler.render.plain import manifests_of


def read_objects(file: str) -> list[Manifest]:
    name = "<stdin>" if file == "-" else file
    with click.open_file(file, "rb") as stream:
        # One byte more, so that the reader sees that a file is too large.
        documents = read_documents(stream.read(MAX_FILE_BYTES + 1), name)
    # An empty List is an answer; nothing at all is usually a kubectl that failed.
    manifests = manifests_of(documents, name)
    if not manifests and not any(dig(document.value, "kind") for document in documents):
        remedy = "Give it objects as `kubectl get -o yaml` or `-o json` prints them."
        raise ReconcilerError("holds no Kubernetes object", Origin(name), remedy=remedy)
    return manifests

"""Ciphertext is never applied: a workload would take it for its password."""

import re
from collections.abc import Iterator
from contextlib import suppress

import orjson

from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import format_path, leaves
from reconciler.model.objects import FieldPath, Key, Manifest, Obj
from reconciler.render.secret_data import decode_base64

_FORMS = {
    "Ansible Vault": re.compile(r"\$ANSIBLE_VAULT;\d\.\d;AES\S{0,200}\s+[0-9a-fA-F]{32}"),
    "SOPS": re.compile(r"ENC\[AES256_GCM,data:[\w+/=]*,iv:"),
}
_BASE64_FIELDS = {"Secret": "data", "ConfigMap": "binaryData"}
_REMEDY = (
    "Tag the value !vault, keep the file's `sops` section, or encrypt a whole manifest, "
    "vars file or values file."
)


def may_be_encrypted(data: bytes) -> bool:
    return b"$ANSIBLE_VAULT;" in data or b"ENC[AES256_GCM," in data


def refuse_ciphertext(manifest: Manifest) -> None:
    body = manifest.body
    suspects = [
        (path, data.decode("latin-1")) for path, data in _decoded(body) if may_be_encrypted(data)
    ]
    if may_be_encrypted(orjson.dumps(body)):
        suspects += [(path, leaf) for path, leaf in leaves(body) if isinstance(leaf, str)]
    for path, text in suspects:
        for tool, form in _FORMS.items():
            if form.search(text):
                message = f"{format_path(path)} is still encrypted with {tool}"
                raise ReconcilerError(message, manifest.origin, Key.of(body), _REMEDY)


def _decoded(body: Obj) -> Iterator[tuple[FieldPath, bytes]]:
    field = _BASE64_FIELDS.get(body["kind"])
    if field and isinstance(entries := body.get(field), dict):
        for name, text in entries.items():
            with suppress(ValueError):
                yield (field, name), decode_base64(str(text))

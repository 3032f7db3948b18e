"""Reads YAML that may be encrypted in any of the three ways, noting which values were."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from reconciler.formats.text import decode
from reconciler.formats.yaml_builder import Tags
from reconciler.formats.yaml_reader import Document, read_documents
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig, leaves
from reconciler.model.objects import FieldPath, Manifest, Origin
from reconciler.render.encrypted import sops
from reconciler.render.encrypted.ciphertext import may_be_encrypted
from reconciler.render.encrypted.vault import Vault, is_vault
from reconciler.render.interface import Rendered
from reconciler.render.plain import manifests_of, objects_in
from reconciler.render.secret_fields import IDENTITY, telling, with_secret_paths
from reconciler.settings.schema import App


class Decrypted:
    """Wraps each scalar that was encrypted, until its reader has noted where it is."""

    def __init__(self, value: Any, whole_file: bool = False) -> None:
        self.value = value
        self.whole_file = whole_file


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: map_leaves(child, change) for key, child in value.items()}
    if isinstance(value, list):
        return [map_leaves(child, change) for child in value]
    return change(value)


def revealed(leaf: Any) -> Any:
    return leaf.value if isinstance(leaf, Decrypted) else leaf


def read_encrypted(text: str, file: str, app: App, tags: Tags | None = None) -> list[Document]:
    """The documents, with every scalar that was encrypted as a Decrypted."""
    vault = Vault(app.vault_password_file)
    tags = {"!vault": lambda value: Decrypted(_text(vault.decrypt(value))), **(tags or {})}
    if is_vault(text):
        return [
            replace(document, value=map_leaves(document.value, _from_whole_file))
            for document in read_documents(_vault_file(text, file, app), file, tags)
        ]
    documents = read_documents(text, file, tags)
    if not any(sops.is_sops(document.value) for document in documents):
        return documents
    opened = read_documents(sops.decrypt(text, file, app), file, tags)
    if len(opened) != len(documents):
        raise ReconcilerError("sops gave another number of documents than it has", Origin(file))
    return [
        replace(before, value=_wrapped(after.value, before.value))
        for before, after in zip(documents, opened, strict=True)
    ]


def decrypt_whole(text: str, file: str, app: App) -> str:
    """The text of an encrypted file that is not YAML, such as parameters or a key."""
    plain = None
    if is_vault(text):
        plain = _vault_file(text, file, app).encode()
    elif sops.is_dotenv(text):
        plain = sops.decrypt_dotenv(text, file, app)
    elif text.lstrip().startswith("{"):
        # sops wraps a file of no format that it knows in JSON.
        wrapped = revealed(dig(read_encrypted(text, file, app)[0].value, "data"))
        plain = wrapped.encode() if isinstance(wrapped, str) else None
    if plain is None or may_be_encrypted(plain):
        remedy = "Encrypt it whole, with `ansible-vault encrypt` or `sops encrypt`."
        raise ReconcilerError("only parts of it are encrypted", Origin(file), remedy=remedy)
    return decode(plain, file)


def _vault_file(text: str, file: str, app: App) -> str:
    try:
        return _text(Vault(app.vault_password_file).decrypt(text))
    except ValueError as error:
        raise ReconcilerError(str(error), Origin(file)) from None


def render_encrypted(text: str, file: str, app: App) -> Rendered:
    documents = read_encrypted(text, file, app)
    plain = [
        replace(document, value=map_leaves(document.value, revealed)) for document in documents
    ]
    manifests = manifests_of(plain, file)
    if not manifests:
        return Rendered(skipped=(file,))
    marked: list[Manifest] = []
    secrets: set[str] = set()
    wrapped = (body for document in documents for body, _ in objects_in(_typed(document), file))
    for manifest, body in zip(manifests, wrapped, strict=True):
        found = {path: leaf for path, leaf in leaves(body) if isinstance(leaf, Decrypted)}
        paths = [path for path, leaf in found.items() if not (leaf.whole_file and path in IDENTITY)]
        marked.append(with_secret_paths(manifest, paths))
        secrets |= telling(
            found[path].value
            for path in paths
            if not found[path].whole_file or is_content(manifest, path)
        )
    return Rendered(tuple(marked), secrets=frozenset(secrets))


def _typed(document: Document) -> Document:
    """With its kinds readable, so that it splits into the same objects as its plain twin."""
    return replace(document, value=_with_kinds(document.value))


def _with_kinds(value: Any) -> Any:
    if not isinstance(value, dict):
        return revealed(value)
    known = {key: revealed(value[key]) for key in ("kind", "items") if key in value}
    if str(known.get("kind")).endswith("List") and isinstance(known.get("items"), list):
        known["items"] = list(map(_with_kinds, known["items"]))
    return value | known


def is_content(manifest: Manifest, path: FieldPath) -> bool:
    """To hide a file's names and labels all over the app would hide most of the app."""
    names = [dig(manifest.body, *field) for field in IDENTITY]
    return (
        path[:2] != ("metadata", "labels")
        and path != ("type",)
        and dig(manifest.body, *path) not in names
    )


def _from_whole_file(leaf: Any) -> Decrypted:
    return leaf if isinstance(leaf, Decrypted) else Decrypted(leaf, whole_file=True)


def _wrapped(plain: Any, encrypted: Any) -> Any:
    """Only what was readable before, and the same, counts as not secret."""
    if isinstance(plain, dict):
        known = encrypted if isinstance(encrypted, dict) else {}
        return {key: _wrapped(child, known.get(key)) for key, child in plain.items()}
    if isinstance(plain, list):
        return [_wrapped(child, dig(encrypted, index)) for index, child in enumerate(plain)]
    return plain if plain == encrypted else _from_whole_file(plain)


def _text(plain: str) -> str:
    try:
        plain.encode()
    except UnicodeEncodeError:
        raise ValueError("the decrypted value is not UTF-8 text") from None
    return plain

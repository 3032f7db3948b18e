"""Remembers parsed documents by their content, so that a commit costs what it changed.

An app keeps exactly the documents of its last render: in memory, and for the next process on
disk. Decrypted text never comes here, and nothing that may hold a Secret reaches the disk.
"""

import hashlib
from functools import cache
from pathlib import Path
from typing import Any

from reconciler.formats import yaml_reader
from reconciler.formats.yaml_reader import Document
from reconciler.render.cache import Memory, digest_of, load, may_hold_secret, store
from reconciler.render.interface import Request

# With less to parse than this, parsing is as quick as the disk.
_MIN_BYTES_FOR_DISK = 32 * 1024

_Entries = dict[str, list[Document]]
# Counts bytes of source text; the parsed objects are shared with the app's render.
_APPS: Memory[_Entries] = Memory(64 * 2**20)


class ParseCache:
    """The memo of one render."""

    def __init__(self, request: Request) -> None:
        app = request.app
        self._name = digest_of("parsed", _reader_version(), app.name, app.repo, *app.path)
        self._folder = request.cache_dir
        self._known = _APPS.get(self._name) or _unpack(load(self._folder, self._name))
        self._used: _Entries = {}
        self._bytes = self._new_bytes = 0

    def get(self, text: str, /) -> list[Document] | None:
        digest = _digest(text)
        documents = self._known.get(digest)
        if documents is not None:
            self._used[digest] = documents
            self._bytes += len(text)
        return documents

    def put(self, text: str, documents: list[Document], /) -> None:
        self._used[_digest(text)] = documents
        self._bytes += len(text)
        if self._folder and self._new_bytes < _MIN_BYTES_FOR_DISK and _is_public(documents):
            self._new_bytes += len(text)

    def save(self) -> None:
        _APPS.put(self._name, self._used, self._bytes)
        if self._new_bytes >= _MIN_BYTES_FOR_DISK:
            packed = {
                digest: [(each.value, each.line, each.item_offsets) for each in documents]
                for digest, documents in self._used.items()
                if _is_public(documents)
            }
            store(self._folder, self._name, packed)


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=16).hexdigest()


def _unpack(packed: Any) -> _Entries:
    return {
        digest: [Document(value, line, tuple(offsets)) for value, line, offsets in documents]
        for digest, documents in (packed or {}).items()
    }


def _is_public(documents: list[Document]) -> bool:
    """Plain objects only: values files, Templates and instructions can hold passwords."""
    for document in documents:
        if (
            not isinstance(document.value, dict)
            or not {"apiVersion", "kind"} <= document.value.keys()
        ):
            return False
        if may_hold_secret(document.value):
            return False
    return True


@cache
def _reader_version() -> str:
    """Another release may read the same text differently."""
    sources = sorted(Path(yaml_reader.__file__).parent.glob("*.py"))
    return digest_of(*(source.read_bytes() for source in sources))

"""Keeps the results of slow work, by a digest of its inputs.

A cache may lose anything: damage, a full disk or a read-only folder only cost the work again.
Callers put nothing secret on disk.
"""

import contextlib
import hashlib
import os
import tempfile
import threading
from collections import OrderedDict
from dataclasses import asdict
from pathlib import Path
from typing import Any, Generic, TypeVar

import orjson

from reconciler.model.objects import Hook, HookEvent, Manifest, Obj, Origin
from reconciler.model.options import INSTRUCTION_API
from reconciler.render.interface import Rendered

MAX_DISK_BYTES = 256 * 2**20
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_SIGNS_OF_SECRETS = (b'"kind":"secret', b'"kind":"template', f'"{INSTRUCTION_API}"'.encode())

T = TypeVar("T")


def digest_of(*parts: bytes | str) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogatepass") if isinstance(part, str) else part
        digest.update(b"%d:" % len(data))
        digest.update(data)
    return digest.hexdigest()


def load(cache_dir: Path | None, digest: str) -> Any:
    """The stored JSON value, or None."""
    if cache_dir is None:
        return None
    path = _entry(cache_dir, digest)
    try:
        data = path.read_bytes()
    except OSError:
        return None
    checksum, body = data[:_CHECKSUM_BYTES], data[_CHECKSUM_BYTES:]
    if hashlib.sha256(body).digest() != checksum:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # The least recently used go first.
    return orjson.loads(body)


def store(cache_dir: Path | None, digest: str, value: Any) -> None:
    if cache_dir is None:
        return
    path = _entry(cache_dir, digest)
    with contextlib.suppress(OSError, orjson.JSONEncodeError):
        body = orjson.dumps(value)
        cache_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(mode=0o700, exist_ok=True)
        # A file left by a crash is evicted like any other.
        with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
            file.write(hashlib.sha256(body).digest() + body)
        Path(file.name).replace(path)
        _evict(path.parent)


def _entry(cache_dir: Path, digest: str) -> Path:
    return cache_dir / "renders" / digest_of(digest)


def _evict(folder: Path) -> None:
    entries = [(path.stat(), path) for path in folder.iterdir()]
    total = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime_ns):
        total += status.st_size
        if total > MAX_DISK_BYTES:
            path.unlink(missing_ok=True)


class Memory(Generic[T]):
    """The most recently used values, up to a total size in bytes. Safe across threads."""

    def __init__(self, max_bytes: int = 32 * 2**20) -> None:
        self._room = max_bytes
        self._entries: OrderedDict[str, tuple[T, int]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, digest: str) -> T | None:
        with self._lock:
            if digest not in self._entries:
                return None
            self._entries.move_to_end(digest)
            return self._entries[digest][0]

    def put(self, digest: str, value: T, size: int) -> None:
        with self._lock:
            if digest in self._entries:
                self._room += self._entries.pop(digest)[1]
            self._entries[digest] = (value, size)
            self._room -= size
            while self._room < 0 and len(self._entries) > 1:
                self._room += self._entries.popitem(last=False)[1][1]


_RENDERS: Memory[Rendered] = Memory()


def recall(cache_dir: Path | None, digest: str) -> Rendered | None:
    if (rendered := _RENDERS.get(digest)) is None and (stored := load(cache_dir, digest)):
        rendered = Rendered(tuple(map(_manifest, stored["manifests"])))
        _RENDERS.put(digest, rendered, len(orjson.dumps(stored)))
    return rendered


def remember(cache_dir: Path | None, digest: str, rendered: Rendered) -> None:
    """Always in memory. On disk only when it is nothing but objects, with no secret among them."""
    manifests = rendered.manifests
    rows = [(m.body, m.origin, m.release, m.hook and _hook_row(m.hook)) for m in manifests]
    _RENDERS.put(digest, rendered, len(orjson.dumps(rows)))
    if rendered == Rendered(manifests) and not any(map(_is_private, manifests)):
        store(cache_dir, digest, {"manifests": rows})


def _is_private(manifest: Manifest) -> bool:
    return bool(manifest.secret_paths or manifest.volatile_paths) or may_hold_secret(manifest.body)


def may_hold_secret(body: Obj) -> bool:
    """Templates and instructions hold passwords too, and any of them may sit inside an object."""
    text = orjson.dumps(body).lower()
    return any(sign in text for sign in _SIGNS_OF_SECRETS)


def _hook_row(hook: Hook) -> Obj:
    return {**asdict(hook), "events": sorted(hook.events)}


def _manifest(row: list[Any]) -> Manifest:
    body, origin, release, hook = row
    if hook:
        hook = Hook(**{**hook, "events": frozenset(map(HookEvent, hook["events"]))})
    return Manifest(body, Origin(**origin), release=release, hook=hook)

"""The stored form of a Record and of Orders. docs/record.md describes it; it must stay readable."""

import zlib
from dataclasses import asdict, replace
from typing import Any

import orjson

from reconciler.model.objects import Key
from reconciler.record.state import Entry, Hold, Member, Orders, Pause, Record, Release, Source

FORMAT = 1
# Far above the largest real record, and keeps a damaged one from filling memory.
_LARGEST = 256 << 20
DAMAGE = (zlib.error, ValueError, TypeError, KeyError, AttributeError)


def encode_record(record: Record) -> bytes:
    stored = asdict(replace(record, members={}))
    stored["members"] = [_row(key, member) for key, member in record.members.items()]
    return zlib.compress(orjson.dumps(stored, default=list), 1)


def _row(key: Key, member: Member) -> list[Any]:
    seen = (member.uid, member.digest, member.version, member.marks, member.content)
    traits = (member.pending, member.borrowed, member.wave, member.secret_paths)
    return [*key, member.api_version, *seen, *traits]


def _member(row: list[Any]) -> Member:
    *plain, secret_paths = row[4:]
    return Member(*plain, tuple(map(tuple, secret_paths)))  # type: ignore[call-arg]


def _with_tuples(stored: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(v) if isinstance(v, list) else v for name, v in stored.items()}


def decode_record(data: bytes) -> Record:
    """Raises one of DAMAGE for anything but a whole record."""
    reader = zlib.decompressobj()
    text = reader.decompress(data, _LARGEST)
    if not reader.eof:
        raise ValueError("the record is cut short")
    stored = _with_tuples(orjson.loads(text))
    stored["source"] = Source(**_with_tuples(stored["source"]))
    stored["members"] = {Key(*row[:4]): _member(row) for row in stored["members"]}
    stored["held"] = tuple(Hold(**{**hold, "key": Key(*hold["key"])}) for hold in stored["held"])
    stored["releases"] = {
        name: Release(**_with_tuples(release)) for name, release in stored["releases"].items()
    }
    stored["history"] = tuple(Entry(**_with_tuples(entry)) for entry in stored["history"])
    return Record(**stored)


def encode_orders(orders: Orders) -> bytes:
    return orjson.dumps(asdict(orders))


def decode_orders(data: bytes) -> Orders:
    stored = _with_tuples(orjson.loads(data))
    return Orders(**{**stored, "pause": stored["pause"] and Pause(**stored["pause"])})

"""The stored form of a Record and of Orders. docs/record.md describes it; it must stay readable."""

import zlib
from dataclasses import asdict, replace
from operator import attrgetter
from typing import Any

import orjson

from reconciler.model.objects import Key
from reconciler.record.state import Entry, Hold, Member, Orders, Pause, Record, Release, Source

FORMAT = 1
# Far above the largest real record, and keeps a damaged one from filling memory.
_LARGEST = 256 << 20
DAMAGE = (zlib.error, ValueError, TypeError, KeyError, AttributeError)
# A member is stored as a row: the four parts of its key, then these.
_COLUMNS = (
    *("api_version", "uid", "digest", "version", "marks", "content"),
    *("pending", "borrowed", "wave", "secret_paths"),
)
_columns_of = attrgetter(*_COLUMNS)


def encode_record(record: Record) -> bytes:
    stored = asdict(replace(record, members={}))
    stored["members"] = [_row(key, member) for key, member in record.members.items()]
    return zlib.compress(orjson.dumps(stored, default=list), 1)


def _row(key: Key, member: Member) -> list[Any]:
    return [*key, *_columns_of(member)]


def _member(row: list[Any]) -> Member:
    stored = dict(zip(_COLUMNS, row[4:], strict=True))
    stored["secret_paths"] = tuple(map(tuple, stored["secret_paths"]))
    return Member(**stored)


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


def decode_generated(data: bytes) -> dict[str, str]:
    values: dict[str, str] = orjson.loads(data)
    if not all(isinstance(value, str) for value in values.values()):
        raise ValueError("a generated value is not text")
    return values


def encode_orders(orders: Orders) -> bytes:
    return orjson.dumps(asdict(orders))


def decode_orders(data: bytes) -> Orders:
    stored = _with_tuples(orjson.loads(data))
    return Orders(**{**stored, "pause": stored["pause"] and Pause(**stored["pause"])})

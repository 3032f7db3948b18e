"""Format 1 is in users' clusters. These samples must stay readable, and are never to be edited."""

import json
import zlib

import pytest

from reconciler.model.objects import Key
from reconciler.record import codec
from reconciler.record.state import Entry, Hold, Member, Orders, Pause, Record, Release, Source

STORED = b"""{
"app": "shop", "source": {"repo": "git.example.test/shop", "paths": ["deploy"], "namespace": "n"},
"ref": "main", "revision": "abc", "health": "healthy",
"members": [["apps", "Deployment", "n", "web", "apps/v1", "uid", "digest", "g2", "marks",
             "content", true, false, -1, [["spec", "args", "*"], []]]],
"files": ["deploy/web.yaml"],
"held": [{"key": ["apps", "Deployment", "n", "web"], "subject": "uid", "action": "delete",
          "reason": "why", "lasting": true}],
"children": {"child": "shop"},
"releases": {"chart": {"digest": "d", "due": ["post-install 0"]}},
"history": [{"time": 1.5, "revision": "abc", "outcome": "held", "author": "A", "subject": "S",
             "counts": {"held": 1}, "changes": ["c"], "errors": ["e"], "seconds": {"total": 0.5}}]
}"""
WEB = Key("apps", "Deployment", "n", "web")
PATHS = (("spec", "args", "*"), ())
RECORD = Record(
    app="shop",
    source=Source("git.example.test/shop", ("deploy",), "n"),
    ref="main",
    revision="abc",
    health="healthy",
    members={
        WEB: Member("apps/v1", "uid", "digest", "g2", "marks", "content", True, False, -1, PATHS)
    },
    files=("deploy/web.yaml",),
    held=(Hold(WEB, "uid", "delete", "why"),),
    releases={"chart": Release("d", ("post-install 0",))},
    children={"child": "shop"},
    history=(Entry(1.5, "abc", "held", "A", "S", {"held": 1}, ("c",), ("e",), {"total": 0.5}),),
)
WHOLE = zlib.compress(STORED)


def test_a_record_of_format_1():
    assert codec.decode_record(WHOLE) == RECORD
    assert json.loads(zlib.decompress(codec.encode_record(RECORD))) == json.loads(STORED)


def test_orders_of_format_1():
    stored = b'{"approved":["t"],"pause":{"reason":"why","until":1.5},"pin":"abc"}'
    orders = Orders(("t",), Pause("why", 1.5), "abc")

    assert codec.decode_orders(stored) == orders
    assert codec.encode_orders(orders) == stored


def test_no_cut_or_flipped_bit_gives_another_record():
    cuts = [WHOLE[:at] for at in range(len(WHOLE))]
    flips = [cut + bytes([WHOLE[len(cut)] ^ 4]) + WHOLE[len(cut) + 1 :] for cut in cuts]
    for data in (*cuts, *flips):
        try:
            assert codec.decode_record(data) == RECORD
        except codec.DAMAGE:
            continue


@pytest.mark.parametrize("text", [b"[]", b"{}", b"null", STORED.replace(b'"digest", "g2", ', b"")])
def test_other_json_is_damage(text):
    with pytest.raises(codec.DAMAGE):
        codec.decode_record(zlib.compress(text))

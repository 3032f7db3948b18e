"""Short digests of plain data, for telling whether it changed."""

from hashlib import blake2b
from typing import Any

import orjson


def digest(value: Any, size: int = 10) -> str:
    data = orjson.dumps(value, option=orjson.OPT_SORT_KEYS, default=list)
    return blake2b(data, digest_size=size).hexdigest()

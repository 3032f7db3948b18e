"""The address that the daemon serves HTTP on."""

import re

_ADDRESS = re.compile(r"(?:\[([0-9A-Fa-f:.]+)\]|([A-Za-z0-9.-]+)):([0-9]{1,5})")


def parse_listen(text: str) -> tuple[str, int]:
    """Host and port. Raises ValueError, also for no host: all interfaces must be asked for."""
    match = _ADDRESS.fullmatch(text.strip())
    if not match or int(match[3]) > 65535:
        raise ValueError("must be host:port, such as 127.0.0.1:8080, 0.0.0.0:8080 or [::1]:8080")
    return match[1] or match[2], int(match[3])

"""Tells systemd how the daemon is doing, by the protocol of sd_notify(3). Silent elsewhere."""

import asyncio
import contextlib
import os
import socket
import time
from collections.abc import Callable

_STATUS_EVERY = 2


class Systemd:
    def __init__(self) -> None:
        # Taken out of the environment, so that no child process speaks for us.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = f"\0{address[1:]}" if address.startswith("@") else address
        ours = os.environ.pop("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        microseconds = os.environ.pop("WATCHDOG_USEC", "")
        self._watchdog = int(microseconds) / 1e6 if ours and microseconds.isdecimal() else 0

    def ready(self) -> None:
        self._send("READY=1")

    def reloading(self) -> None:
        self._send(f"RELOADING=1\nMONOTONIC_USEC={time.monotonic_ns() // 1000}")

    def stopping(self) -> None:
        self._send("STOPPING=1")

    async def keep_informed(self, status: Callable[[], str], alive: Callable[[], bool]) -> None:
        """Runs until it is cancelled."""
        while self._address:
            fed = "\nWATCHDOG=1" if self._watchdog and alive() else ""
            self._send(f"STATUS={status()}{fed}")
            await asyncio.sleep(min(self._watchdog / 3 or _STATUS_EVERY, _STATUS_EVERY))

    def _send(self, message: str) -> None:
        if self._address:
            with (
                contextlib.suppress(OSError),
                socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender,
            ):
                sender.setblocking(False)
                sender.sendto(message.encode(), self._address)

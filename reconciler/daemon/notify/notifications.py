"""Sends changes of state through Apprise. Its URLs hold credentials, so none is ever shown."""

import asyncio
import contextlib
import logging
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import TYPE_CHECKING

from reconciler.daemon.logs import log
from reconciler.daemon.notify.announcements import Announcement
from reconciler.daemon.notify.outbox import Outbox
from reconciler.daemon.worker import Worker
from reconciler.model.errors import ReconcilerError
from reconciler.settings.schema import Notification
from reconciler.settings.secret_values import read_secret

if TYPE_CHECKING:
    from apprise import Apprise

_SEND_WITHIN = 20
_PAUSES = (0, 2, 15)  # Before each attempt.
_LINES_SHOWN = 20
_LONGEST_LINE = 500
_WORST_FIRST = {"failure": "failure", "hold": "warning", "drift": "warning", "recovery": "success"}


class Notifications:
    def __init__(self) -> None:
        self.outboxes: dict[Notification, Outbox[Announcement]] = {}

    def take(self, targets: tuple[Notification, ...]) -> None:
        self.outboxes = {
            target: self.outboxes.get(target) or Outbox(_Sender(target).send) for target in targets
        }

    def hear(self, _: Worker, announcement: Announcement) -> None:
        for target, outbox in self.outboxes.items():
            if announcement.topic in target.events:
                outbox.put(announcement)


def service_for(target: Notification) -> "Apprise":
    """Raises ReconcilerError for a URL that is missing, or that Apprise does not understand."""
    from apprise import Apprise

    for library in ("apprise", "urllib3"):  # Their warnings quote URLs.
        logging.getLogger(library).setLevel(logging.CRITICAL + 1)
    service = Apprise()
    if not service.add(read_secret("notifications.url", target.url_file, target.url_env)):
        raise ReconcilerError(
            f"notifications: {target.url_file or target.url_env} holds no Apprise URL",
            remedy="Write one such as slack://TOKEN/channel, or jsons://host/path for a webhook.",
        )
    return service


class _Sender:
    def __init__(self, target: Notification) -> None:
        self._target = target
        # A thread cannot be stopped, so a receiver that hangs must not get a second one.
        self._thread = ThreadPoolExecutor(1, "notify")

    async def send(self, announcements: list[Announcement]) -> None:
        cause = "the service refused it, or gave no answer"
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            sending = asyncio.wrap_future(
                self._thread.submit(partial(self._deliver, announcements))
            )
            try:
                with contextlib.suppress(TimeoutError):
                    if await asyncio.wait_for(sending, _SEND_WITHIN):
                        return
            except ReconcilerError as error:
                cause = str(error)
            source = str(self._target.url_file or self._target.url_env)
            log.warning("a notification was not sent", url_from=source, error=cause)

    def _deliver(self, announcements: list[Announcement]) -> bool:
        from apprise import NotifyFormat, NotifyType

        topics = {announcement.topic for announcement in announcements}
        kind = next(kind for topic, kind in _WORST_FIRST.items() if topic in topics)
        title, body = _message(announcements)
        # As text, Apprise escapes it for the services that take HTML.
        sent = service_for(self._target).notify(
            body, title, NotifyType(kind), body_format=NotifyFormat.TEXT
        )
        return bool(sent)


def _message(announcements: list[Announcement]) -> tuple[str, str]:
    """What gathers during a delivery goes as one message, as when a whole cluster fails."""
    lines = [
        line
        for announcement in announcements
        for line in (
            _title(announcement),
            *(text[:_LONGEST_LINE] for _, text in announcement.lines),
        )
    ]
    if len(lines) > _LINES_SHOWN:
        lines[_LINES_SHOWN:] = [f"and {len(lines) - _LINES_SHOWN} more lines"]
    if len(announcements) > 1:
        return f"{len(announcements)} changes of state", "\n".join(lines)
    return lines[0], "\n".join(lines[1:])


def _title(announcement: Announcement) -> str:
    result = announcement.result
    where = f" on {result.cluster}" if result.cluster else ""
    when = f" at {result.revision[:8]}" if result.revision else ""
    return (
        f"{result.app}{where} {announcement.headline}{when}{' (dry run)' if result.dry_run else ''}"
    )

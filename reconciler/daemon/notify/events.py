"""Kubernetes Events, for `kubectl describe` and `kubectl events`. One that is refused is lost."""

import asyncio
import contextlib
import time
from collections import defaultdict

from reconciler.daemon.notify.announcements import Announcement
from reconciler.daemon.notify.outbox import Outbox
from reconciler.daemon.worker import Worker
from reconciler.engine.instance import Instance
from reconciler.kube.client import Client
from reconciler.kube.discovery import EVENTS
from reconciler.kube.writes import MANAGER, Verb, Write, send
from reconciler.model.errors import ReconcilerError
from reconciler.model.objects import Key, Obj
from reconciler.report.standing import timestamp

_REASONS = {"failure": "SyncFailed", "recovery": "Recovered", "drift": "Drifted", "hold": "Held"}
_PER_ANNOUNCEMENT = 10
_PER_SECOND = 20
_LONGEST_MESSAGE = 1000
_SEND_WITHIN = 5

_Posting = tuple[Client, Obj]


class Events:
    def __init__(self) -> None:
        self.outboxes: dict[str, Outbox[_Posting]] = defaultdict(lambda: Outbox(_post))

    def hear(self, worker: Worker, announcement: Announcement) -> None:
        instance, session = worker.instance, worker.session
        if instance and session and not session.dry_run:
            for key, line in announcement.lines[:_PER_ANNOUNCEMENT]:
                event = _event(instance, announcement, key, line)
                self.outboxes[worker.slot.cluster].put((instance.store.client, event))


def _event(instance: Instance, announcement: Announcement, key: Key | None, line: str) -> Obj:
    """What concerns none of the app's objects is told of its record."""
    app, now = instance.app.name, timestamp(time.time())
    if key and (member := instance.members.get(key)):
        about = {"apiVersion": member.api_version, "uid": member.uid}
    else:
        key = instance.store.key
        about = {"apiVersion": "v1"}
    return {
        # The server wants those of cluster-scoped objects in `default`.
        "metadata": {"generateName": f"{app}-", "namespace": key.namespace or "default"},
        "involvedObject": {**about, "kind": key.kind, "namespace": key.namespace, "name": key.name},
        "type": "Normal" if announcement.topic == "recovery" else "Warning",
        "reason": _REASONS[announcement.topic],
        "message": f"{app} {announcement.headline}: {line}"[:_LONGEST_MESSAGE],
        "source": {"component": MANAGER},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }


async def _post(postings: list[_Posting]) -> None:
    """A cluster that does not answer in time loses the rest of the batch too."""
    with contextlib.suppress(TimeoutError):
        for client, event in postings:
            key = Key("", "Event", event["metadata"]["namespace"], "")
            with contextlib.suppress(ReconcilerError):
                async with asyncio.timeout(_SEND_WITHIN):
                    await send(client, EVENTS, key, Write(Verb.CREATE, event))
            await asyncio.sleep(1 / _PER_SECOND)

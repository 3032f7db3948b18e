"""An app's record and orders as JSON, for `status`, `history` and the daemon's API."""

from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from reconciler.record.state import Entry, Orders, Record, approval_id
from reconciler.report.as_json import key_json


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def record_json(record: Record, orders: Orders) -> dict[str, Any]:
    last = record.history[-1] if record.history else None
    pause = orders.pause if orders.pause and orders.pause.active else None
    return {
        "revision": record.revision,
        "source": {**asdict(record.source), "ref": record.ref},
        "changed": timestamp(last.time) if last else None,
        "errors": last.errors if last else (),
        "held": [
            {
                "action": hold.action,
                **key_json(hold.key),
                "reason": hold.reason,
                "approved": hold.token in orders.approved,
            }
            for hold in record.held
        ],
        "approval_id": approval_id(record.held),
        "pause": pause
        and {"reason": pause.reason, "until": pause.until and timestamp(pause.until)},
        "pin": orders.pin,
    }


def entry_json(entry: Entry) -> dict[str, Any]:
    shown = asdict(entry)
    shown["time"], shown["durations"] = timestamp(entry.time), shown.pop("seconds")
    return shown

"""One app in one cluster as the API shows it, from what its worker has in memory."""

import shlex
from collections import Counter
from functools import cached_property
from typing import Any

from reconciler.daemon.page.changes import Differ
from reconciler.daemon.page.objects import objects_json, verdicts
from reconciler.daemon.supervisor import Supervisor
from reconciler.daemon.worker import Worker
from reconciler.engine.standing import overall, state_of
from reconciler.model.health import Verdict
from reconciler.model.objects import Key
from reconciler.model.results import Action, Change, Result
from reconciler.record.state import Orders, Record, approval_id
from reconciler.report.standing import entry_json, record_json, timestamp
from reconciler.report.text import approve_command
from reconciler.settings.placement import Slot

Json = dict[str, Any]


def app_views(supervisor: Supervisor) -> list["AppView"]:
    connected = {
        cluster_loop.cluster for cluster_loop in supervisor.cluster_loops if cluster_loop.connected
    }
    return [
        AppView(supervisor, w, connected=s.cluster in connected)
        for s, w in supervisor.workers.items()
    ]


def app_id(supervisor: Supervisor, slot: Slot) -> str:
    """The app's name, with `@cluster` when it goes to several."""
    if not slot.app:  # One from the command line has a name only once its cluster is reached.
        instance = supervisor.fleet.instances.get(slot)
        return instance.app.name if instance else "source"
    app = supervisor.fleet.config.apps.get(slot.app)
    return f"{slot.app}@{slot.cluster}" if app and len(app.cluster) > 1 else slot.app


class AppView:
    def __init__(self, supervisor: Supervisor, worker: Worker, *, connected: bool) -> None:
        self.id = app_id(supervisor, worker.slot)
        self._crew, self._worker, self._instance = supervisor, worker, worker.instance
        self._name = self.id.partition("@")[0]
        session = worker.session
        self._elsewhere = bool(connected and session and not session.owns(worker.slot))
        # What we saw before another replica took the app over is out of date.
        self._result = None if self._elsewhere else worker.result
        store = self._instance.memory if self._instance else None
        self._record = (store.record if store else None) or Record(self._name)
        self._orders = store.orders if store else Orders()

    def summary(self) -> Json:
        worker, supervisor, last = self._worker, self._crew, self._record.history[-1:]
        known = [verdict for verdict in self._verdicts.values() if verdict]
        revision = self._record.revision
        if supervisor.dry_run and self._result:
            revision = self._result.revision
        return {
            "id": self.id,
            "name": self._name,
            "cluster": self._instance.connection.name if self._instance else worker.slot.cluster,
            "state": self._state(),
            "busy": worker.busy,
            "health": overall(known) if known else None,
            "objects_by_health": Counter(
                verdict.health.value if verdict else "unknown"
                for verdict in self._verdicts.values()
            ),
            "revision": revision,
            "subject": self._subject(revision),
            "changed": timestamp(last[0].time) if last else None,
            "error": next(iter(self._errors()), None),
            "pending": len(self._pending),
            "depends_on": [
                app_id(supervisor, slot) for slot in supervisor.fleet.dependencies(worker.slot)
            ],
            "blocked_by": worker.blocked_by and app_id(supervisor, worker.blocked_by),
        }

    def detail(self) -> Json:
        instance, result = self._instance, self._result or Result("")
        recorded = record_json(self._record, self._orders)
        return {
            **self.summary(),
            **{name: recorded[name] for name in ("source", "pause", "pin")},
            **self.pending(Differ()),
            "other_replica": self._elsewhere,
            "checked": timestamp(self._worker.finished_at) if self._result else None,
            "errors": self._errors(),
            "warnings": [str(problem) for problem in result.warnings],
            "notes": [str(problem) for problem in result.notes],
            "objects": objects_json(instance, self._verdicts) if instance else [],
            "history": [entry_json(entry) for entry in reversed(self._record.history)],
        }

    def pending(self, differ: Differ) -> Json:
        changes = [differ.json(change) for change in self._pending]
        return {"id": self.id, "changes": changes, "approve": self._approve_command()}

    @cached_property
    def _verdicts(self) -> dict[Key, Verdict | None]:
        session = self._worker.session
        return verdicts(self._instance, session.watches) if self._instance and session else {}

    @cached_property
    def _pending(self) -> list[Change]:
        """What differs from Git and has not been carried out, the holds first."""
        if (result := self._result) is None:
            return [
                Change(Action.HELD, h.key, "", reason=h.reason, held_action=Action(h.action))
                for h in self._record.held
            ]
        open_changes = (c for c in result.changes if result.dry_run or c.action is Action.HELD)
        held_first = sorted(open_changes, key=lambda change: change.action is not Action.HELD)
        return [*held_first, *result.unrepaired]

    def _subject(self, revision: str) -> str:
        wish = self._instance.last_good if self._instance else None
        if wish and wish.revision.id == revision:
            return wish.revision.subject
        return next((e.subject for e in self._record.history if e.revision == revision), "")

    def _errors(self) -> list[str]:
        if self._result:
            return [str(problem) for problem in self._result.errors]
        return [error for entry in self._record.history[-1:] for error in entry.errors]

    def _state(self) -> str:
        """As `status` has it, brought up to date by what only a daemon knows."""
        recorded = state_of(self._instance.memory) if self._instance else "new"
        result = self._result
        if result and result.errors:
            return "failed"
        if recorded in ("damaged", "paused"):
            return recorded
        if self._worker.blocked_by:
            return "waiting"
        members = self._instance.members.values() if self._instance else ()
        if self._worker.busy and any(member.pending for member in members):
            return "syncing"
        if result is None:
            return recorded
        if self._pending:
            held = self._pending[0].action is Action.HELD
            return "held" if held else "pending" if result.dry_run else "drifted"
        return "pinned" if self._orders.pin else "synced"

    def _approve_command(self) -> str | None:
        """From the same pass as the changes beside it, and only for holds that are on record."""
        holds = self._record.held
        waiting = any(hold.token not in self._orders.approved for hold in holds)
        recorded = approval_id(holds) if waiting else ""
        if not recorded or (self._result and self._result.approval_id != recorded):
            return None
        command = approve_command(Result(self._name, approval_id=recorded))
        cluster = shlex.quote(self._worker.slot.cluster)
        return f"{command} --cluster {cluster}" if "@" in self.id else command

"""The work behind `status` and `history`: each gathers JSON, and prints that or its tables."""

from reconciler.cli.apps.lookup import Found
from reconciler.cli.output import say, say_json
from reconciler.engine.standing import Standing, health_of_members, overall
from reconciler.health.judge import Judge
from reconciler.model.objects import Obj
from reconciler.model.tasks import each
from reconciler.record.state import Record
from reconciler.report.as_json import key_json
from reconciler.report.standing import entry_json, record_json
from reconciler.report.status_text import history_text, status_text


async def show_status(found: Found, output: str, *, detailed: bool) -> None:
    apps = await each(found.apps, lambda standing: _status(standing, found.fleet.judge))
    if output == "json":
        say_json({"apps": apps})
    else:
        say(status_text(apps, detailed=detailed))


async def show_history(found: Found, output: str, *, verbose: bool) -> None:
    apps = [_history(standing) for standing in found.apps]
    if output == "json":
        say_json({"apps": apps})
    elif apps:
        say(history_text(apps, verbose=verbose))


async def _status(standing: Standing, judge: Judge) -> Obj:
    store = standing.store
    verdicts = await health_of_members(standing, judge)
    return {
        "name": store.app,
        "cluster": standing.connection.name,
        "state": standing.state,
        "health": overall(verdicts.values()) if store.record else None,
        **record_json(store.record or Record(store.app), store.orders),
        **({"errors": [str(store.fault)]} if store.fault else {}),
        "objects": [
            {**key_json(key), "health": verdict.health, "message": verdict.message}
            for key, verdict in verdicts.items()
        ],
    }


def _history(standing: Standing) -> Obj:
    entries = standing.store.record.history if standing.store.record else ()
    return {
        "name": standing.store.app,
        "cluster": standing.connection.name,
        "history": [entry_json(entry) for entry in reversed(entries)],
    }

"""The work behind `status` and `history`."""

from collections.abc import Iterator
from typing import Any

from reconciler.cli.operating import Found, title
from reconciler.cli.output import say, say_json, say_table
from reconciler.engine.standing import Standing, health_of_members, overall
from reconciler.health.judge import Judge
from reconciler.model.tasks import each
from reconciler.record.state import Entry, Record
from reconciler.report.as_json import key_json
from reconciler.report.standing import entry_json, record_json, timestamp
from reconciler.report.wording import printable

_Status = dict[str, Any]


async def show_status(found: Found, output: str, *, detailed: bool) -> None:
    apps = await each(found.apps, lambda standing: _status(standing, found.fleet.judge))
    if output == "json":
        say_json({"apps": apps})
        return
    say_table(
        ("APP", "CLUSTER", "STATE", "HEALTH", "REVISION", "OBJECTS", "CHANGED"),
        (
            [
                *(app[column] or "-" for column in ("name", "cluster", "state", "health")),
                *(app["revision"][:8] or "-", str(len(app["objects"])), app["changed"] or "-"),
            ]
            for app in apps
        ),
    )
    for app in apps:
        if (remarks := list(_remarks(app))) or (detailed and len(apps) > 1):
            say(printable("\n  ".join([f"\n{app['name']} on {app['cluster']}:", *remarks])))
        if detailed and app["objects"]:
            say("")
            columns = ("kind", "namespace", "name", "health", "message")
            say_table(
                [c.upper() for c in columns], ([o[c] for c in columns] for o in app["objects"])
            )


async def _status(standing: Standing, judge: Judge) -> _Status:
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


def _remarks(app: _Status) -> Iterator[str]:
    name = app["name"]
    if app["state"] == "orphaned":
        yield f"not in the config. `remove {name}` deletes its objects; `forget {name}` keeps them."
    if app["state"] == "damaged" and not app["errors"]:
        yield "its record cannot be read. The next pass rebuilds it, and deletes nothing."
    if pause := app["pause"]:
        until = f" until {pause['until']}" if pause["until"] else ""
        yield f"paused{until}: {pause['reason']}".removesuffix(": ")
    if app["pin"]:
        yield f"rolled back to {app['pin'][:8]}, until resume"
    yield from (f"error: {error}" for error in app["errors"])
    for hold in app["held"]:
        about = f"{hold['kind']} {hold['namespace']}/{hold['name']}".replace(" /", " ")
        state = "approved" if hold["approved"] else "held"
        yield f"{state} {hold['action']} {about}: {hold['reason']}"
    if not all(hold["approved"] for hold in app["held"]):
        yield f"approve with: reconciler approve {name} --id {app['approval_id']}"


async def show_history(found: Found, output: str, *, verbose: bool) -> None:
    histories = [(s, s.store.record.history[::-1] if s.store.record else ()) for s in found.apps]
    if output == "json":
        apps = [
            {
                "name": s.store.app,
                "cluster": s.connection.name,
                "history": [*map(entry_json, entries)],
            }
            for s, entries in histories
        ]
        say_json({"apps": apps})
        return
    for position, (standing, entries) in enumerate(histories):
        say(("\n" if position else "") + title(standing))
        heading = ("TIME", "REVISION", "OUTCOME", "SECONDS", "CHANGES", "AUTHOR", "SUBJECT")
        say_table(heading, (row for entry in entries for row in _rows(entry, verbose)))


def _rows(entry: Entry, verbose: bool) -> Iterator[list[str]]:
    changes = ", ".join(f"{count} {action}" for action, count in entry.counts.items())
    when = [timestamp(entry.time), entry.revision[:8] or "-"]
    seconds = f"{entry.seconds.get('total', 0):.1f}"
    yield [*when, entry.outcome, seconds, changes or "-", entry.author or "-", entry.subject]
    for line in (*entry.changes, *entry.errors) if verbose else entry.errors[:1]:
        yield [*[""] * 6, f"  {line}"]

"""`status` and `history` for a terminal, made from their JSON so that the two always agree."""

from collections.abc import Iterator

from reconciler.model.objects import Key, Obj
from reconciler.model.results import Result
from reconciler.report.text import approve_command, table
from reconciler.report.wording import PAST, printable

_APP_HEADING = ("APP", "CLUSTER", "STATE", "HEALTH", "REVISION", "OBJECTS", "CHANGED")
_OBJECT_FIELDS = ("kind", "namespace", "name", "health", "message")
_HISTORY_HEADING = ("TIME", "REVISION", "OUTCOME", "SECONDS", "CHANGES", "AUTHOR", "SUBJECT")
_DONE = {"repair": "repaired", **{action.value: word for action, word in PAST.items()}}


def status_text(apps: list[Obj], *, detailed: bool) -> str:
    parts = [table(_APP_HEADING, map(_app_row, apps))]
    for app in apps:
        if (remarks := list(_remarks(app))) or (detailed and len(apps) > 1):
            parts.append(printable("\n  ".join([f"{_title(app)}:", *remarks])))
        if detailed and app["objects"]:
            rows = ([obj[field] for field in _OBJECT_FIELDS] for obj in app["objects"])
            parts.append(table([field.upper() for field in _OBJECT_FIELDS], rows))
    return "\n\n".join(parts)


def history_text(apps: list[Obj], *, verbose: bool) -> str:
    return "\n\n".join("\n".join(_history_lines(app, verbose)) for app in apps)


def _title(app: Obj) -> str:
    return f"{app['name']} on {app['cluster']}"


def _app_row(app: Obj) -> list[str]:
    words = (app[field] for field in ("name", "cluster", "state", "health"))
    cells = (*words, app["revision"][:8], str(len(app["objects"])), app["changed"])
    return [cell or "-" for cell in cells]


def _remarks(app: Obj) -> Iterator[str]:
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
        about = Key("", hold["kind"], hold["namespace"], hold["name"])
        state = "approved" if hold["approved"] else "held"
        yield f"{state} {hold['action']} {about}: {hold['reason']}"
    if not all(hold["approved"] for hold in app["held"]):
        yield f"approve with: {approve_command(Result(name, approval_id=app['approval_id']))}"


def _history_lines(app: Obj, verbose: bool) -> Iterator[str]:
    heading, *rows = table(_HISTORY_HEADING, map(_history_row, app["history"])).split("\n")
    yield printable(_title(app))
    yield heading
    for row, entry in zip(rows, app["history"], strict=True):
        yield row
        for line in (*entry["changes"], *entry["errors"]) if verbose else entry["errors"][:1]:
            yield "  " + printable(line).replace("\n", " ")


def _history_row(entry: Obj) -> list[str]:
    counts = entry["counts"].items()
    changes = ", ".join(f"{count} {_DONE.get(action, action)}" for action, count in counts)
    seconds = f"{entry['durations'].get('total', 0):.1f}"
    cells = (entry["time"], entry["revision"][:8], entry["outcome"], seconds, changes)
    return [*(cell or "-" for cell in (*cells, entry["author"])), entry["subject"]]

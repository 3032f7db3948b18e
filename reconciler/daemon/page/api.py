"""The JSON API's answers. They read the daemon's memory, and never wait for a cluster."""

import asyncio
import contextlib
from typing import TYPE_CHECKING, Any

import orjson
from aiohttp import web

from reconciler.daemon.page.access import check_access
from reconciler.daemon.page.apps import app_id, app_views
from reconciler.daemon.page.changes import Differ
from reconciler.daemon.page.hosts import HostIndex
from reconciler.daemon.page.news import News
from reconciler.model.tasks import wait_for

if TYPE_CHECKING:
    from reconciler.daemon.main import Daemon

_MOST_HOSTS = 5000
# However busy the daemon, a listener hears from it at most this often, and at least that often.
_EVENT_PAUSE = 0.5
_HEARTBEAT = 5


class Api:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._news = News()
        self._hosts = HostIndex()
        self._closing = asyncio.Event()
        daemon.observers.append(self._news)

    async def close(self, _: web.Application) -> None:
        self._closing.set()

    async def apps(self, request: web.Request) -> web.Response:
        daemon = self._daemon
        return _json(
            {
                "dry_run": daemon.supervisor.dry_run,
                "config_errors": [str(problem) for problem in daemon.config_problems],
                "apps": [view.summary() for view in app_views(daemon.supervisor)],
            }
        )

    async def app(self, request: web.Request) -> web.Response:
        wanted = request.match_info["id"]
        for view in app_views(self._daemon.supervisor):
            if view.id == wanted:
                return _json({**view.detail(), "drift": self._drift(wanted)})
        raise web.HTTPNotFound(text="There is no such app.\n")

    async def changes(self, request: web.Request) -> web.Response:
        differ = Differ()
        apps = (view.pending(differ) for view in app_views(self._daemon.supervisor))
        return _json({"apps": [app for app in apps if app["changes"]]})

    async def drift(self, request: web.Request) -> web.Response:
        return _json({"drift": self._drift()})

    def _drift(self, only: str | None = None) -> list[dict[str, Any]]:
        supervisor = self._daemon.supervisor
        entries = ({"app": app_id(supervisor, slot), **json} for slot, json in self._news.drift)
        return [entry for entry in entries if only in (None, entry["app"])]

    async def inventory(self, request: web.Request) -> web.Response:
        offset, limit = _number(request, "offset", 0), _number(request, "limit", 100)
        if (inventory := self._daemon.supervisor.inventory) is None:
            raise web.HTTPNotFound(text="The config has no inventory.path.\n")
        document, query = inventory.keeper.document(), request.query.get("q", "")
        limit = min(limit, _MOST_HOSTS)
        return _json(await asyncio.to_thread(self._hosts.search, document, query, offset, limit))

    async def events(self, request: web.Request) -> web.StreamResponse:
        """Says only that there is something new, so a slow listener never has a backlog."""
        headers = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        stream = web.StreamResponse(headers=headers)
        await stream.prepare(request)
        daemon, clock = self._daemon, asyncio.get_running_loop().time
        told, told_at = None, clock()
        with contextlib.suppress(ConnectionError, web.HTTPException):
            while not self._closing.is_set():
                now = self._news.version, daemon.config, daemon.config_problems
                if now != told or clock() - told_at >= _HEARTBEAT:
                    check_access(request, daemon.config.page)  # The token may have changed.
                    event = "change" if now != told else "tick"
                    await stream.write(f"retry: 2000\nevent: {event}\ndata: {{}}\n\n".encode())
                    told, told_at = now, clock()
                await wait_for(self._closing, _EVENT_PAUSE)
        return stream


def _number(request: web.Request, name: str, default: int) -> int:
    text = request.query.get(name, str(default))
    if not text.isdecimal() or len(text) > 9:
        raise web.HTTPBadRequest(text=f"{name} must be a whole number.\n")
    return int(text)


def _json(document: dict[str, Any]) -> web.Response:
    return web.Response(body=orjson.dumps(document), content_type="application/json")

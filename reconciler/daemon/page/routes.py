"""The page's and the API's routes. Each is a GET, and is behind the access check."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp import web
from aiohttp.typedefs import Handler

from reconciler.daemon.page.access import check_access, read_token
from reconciler.daemon.page.api import Api

if TYPE_CHECKING:
    from reconciler.daemon.main import Daemon

_STATIC = Path(__file__).with_name("static")
_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    *(f"{kind}-src 'self'" for kind in ("script", "style", "img", "connect")),
    *(f"{name} 'none'" for name in ("base-uri", "form-action", "frame-ancestors", "trusted-types")),
    # With no policy allowed, the browser itself refuses to parse any text as HTML.
    "require-trusted-types-for 'script'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def add_routes(app: web.Application, daemon: "Daemon") -> None:
    """Raises ReconcilerError for a token that cannot be used."""
    read_token(daemon.config.page)
    api = Api(daemon)

    def guarded(handler: Handler) -> Handler:
        async def answer(request: web.Request) -> web.StreamResponse:
            check_access(request, daemon.config.page)
            return await handler(request)

        return answer

    routes: dict[str, Handler] = {
        "/api/apps": api.apps,
        "/api/apps/{id:.+}": api.app,
        "/api/changes": api.changes,
        "/api/drift": api.drift,
        "/api/inventory": api.inventory,
        "/api/events": api.events,
        **dict(_files()),
    }
    for path, handler in routes.items():
        app.router.add_get(path, guarded(handler), allow_head=handler != api.events)
    app.on_response_prepare.append(_add_headers)
    app.on_shutdown.append(api.close)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _files() -> Iterator[tuple[str, Handler]]:
    """A route for each file, so that no request ever names a path on disk."""
    for file in _STATIC.rglob("*"):
        if file.suffix in _TYPES:
            name = file.relative_to(_STATIC).as_posix()
            yield "/" if name == "index.html" else f"/static/{name}", _serving(file)


def _serving(file: Path) -> Handler:
    async def answer(request: web.Request) -> web.Response:
        kind = _TYPES[file.suffix]
        return web.Response(body=file.read_bytes(), content_type=kind, charset="utf-8")

    return answer

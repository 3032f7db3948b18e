"""The daemon's HTTP server: probes, metrics and webhooks. Imported only when `listen` is set."""

import os
from typing import TYPE_CHECKING

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from reconciler.daemon.logs import log
from reconciler.daemon.metrics import Metrics
from reconciler.daemon.page.routes import add_routes
from reconciler.daemon.probes import why_not_alive, why_not_ready
from reconciler.daemon.webhooks import Webhooks
from reconciler.model.errors import ReconcilerError
from reconciler.settings.listen import parse_listen

if TYPE_CHECKING:
    from reconciler.daemon.main import Daemon


class Server:
    """One application for the daemon's life. A reload only moves its socket."""

    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self._metrics = Metrics(daemon)
        daemon.observers.append(self._metrics)
        app = web.Application()
        app.router.add_get("/healthz", self._healthz)
        app.router.add_get("/readyz", self._readyz)
        app.router.add_get("/metrics", self._scrape)
        app.router.add_post("/webhook", Webhooks(daemon, self._metrics.delivered).handle)
        add_routes(app, daemon)
        # A signature is over the bytes as sent, and so is the limit on their number.
        self._runner = web.AppRunner(
            app, access_log=None, auto_decompress=False, keepalive_timeout=75, shutdown_timeout=0.5
        )
        self._address: str | None = None

    async def listen(self, address: str | None) -> None:
        """If the new address cannot be had, raises and goes on at the old one."""
        if address == (before := self._address):
            return
        if self._runner.server is None:
            await self._runner.setup()
        # The old socket goes first only where it may be in the way, as that can drop a request.
        if address and before and parse_listen(address)[1] == parse_listen(before)[1]:
            await self._stop(self._runner.sites)
        old = self._runner.sites
        try:
            if address:
                await self._bind(address)
        except ReconcilerError:
            if before and not old:
                await self._bind(before)
            raise
        await self._stop(old)
        self._address = address

    async def close(self) -> None:
        await self._runner.cleanup()

    async def _stop(self, sites: set[web.BaseSite]) -> None:
        for site in sites:
            await site.stop()

    async def _bind(self, address: str) -> None:
        site = web.TCPSite(self._runner, *parse_listen(address))
        known = self._runner.addresses
        try:
            await site.start()
        except OSError as error:
            await site.stop()
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            remedy = "Stop what uses that address, or choose another with listen (--listen)."
            raise ReconcilerError(f"cannot listen on {address}: {cause}", remedy=remedy) from None
        host, port = next(bound for bound in self._runner.addresses if bound not in known)[:2]
        log.info("listening", host=host, port=port)

    async def _healthz(self, _: web.Request) -> web.Response:
        return _verdict(why_not_alive(self._daemon.supervisor))

    async def _readyz(self, _: web.Request) -> web.Response:
        return _verdict(
            ["stopping"] if self._daemon.stopping else why_not_ready(self._daemon.supervisor)
        )

    async def _scrape(self, _: web.Request) -> web.Response:
        return web.Response(
            body=self._metrics.text(), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )


def _verdict(reasons: list[str]) -> web.Response:
    return web.Response(status=503 if reasons else 200, text="\n".join(reasons or ["ok"]) + "\n")

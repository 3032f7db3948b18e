"""`POST /webhook`. A signed delivery only makes the daemon ask Git now: Git says what is new."""

import asyncio
import contextlib
import hmac
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING
from urllib.parse import parse_qs

import orjson
from aiohttp import web

from reconciler.daemon.logs import log
from reconciler.model.errors import ReconcilerError
from reconciler.model.fields import dig
from reconciler.settings.repo_url import is_url
from reconciler.settings.secret_values import read_secret
from reconciler.source.identity import locate

if TYPE_CHECKING:
    from reconciler.daemon.main import Daemon

MAX_BYTES = 25 * 2**20  # The most that GitHub sends.
MAX_PER_SECOND = 50
_MAX_AT_ONCE = 64
_READ_WITHIN = 10
# A longer body is verified as it arrives and not kept, so it names no repo.
_KEPT_BYTES = 2**19
# Each holds the body's HMAC-SHA256 in hex: GitHub, Gitea and Forgejo, Bitbucket, anything else.
_SIGNATURES = ("X-Hub-Signature-256", "X-Gitea-Signature", "X-Hub-Signature", "X-Signature")
_TOKEN = "X-Gitlab-Token"
_URL_FIELDS = ("clone_url", "ssh_url", "html_url", "git_http_url", "git_ssh_url", "url")


class Webhooks:
    def __init__(self, daemon: "Daemon", counted: Callable[[int], None]) -> None:
        """`counted` hears the status of each answer."""
        self._daemon = daemon
        self._counted = counted
        self._reading = 0
        self._accepted: deque[float] = deque(maxlen=MAX_PER_SECOND)

    async def handle(self, request: web.Request) -> web.Response:
        try:
            body = await self._verified(request)
            self._count_towards_limit()
        except web.HTTPException as refusal:
            self._counted(refusal.status)
            raise
        self._counted(202)
        self._poll(_repos_in(body))
        return web.Response(status=202, text="accepted\n")

    def _secret(self) -> bytes:
        if (webhook := self._daemon.config.webhook) is None:
            raise web.HTTPNotFound(text="webhooks are off: the config has no webhook secret\n")
        try:
            return read_secret("webhook.secret", webhook.secret_file, webhook.secret_env).encode()
        except ReconcilerError as error:
            log.error(str(error))
            raise web.HTTPServiceUnavailable(text="the webhook secret cannot be read\n") from None

    async def _verified(self, request: web.Request) -> bytes:
        secret, headers = self._secret(), request.headers
        if any(name in headers for name in (_TOKEN, *_SIGNATURES)):
            mac = hmac.new(secret, digestmod="sha256")
            body = await self._read(request, mac)
            if _is_signed(headers, secret, mac.hexdigest().encode()):
                return body
        raise web.HTTPUnauthorized(text="the signature is missing or wrong\n")

    async def _read(self, request: web.Request, mac: hmac.HMAC) -> bytes:
        if self._reading >= _MAX_AT_ONCE:
            raise _too_many()
        self._reading += 1
        size, kept = 0, bytearray()
        try:
            async with asyncio.timeout(_READ_WITHIN):
                while max(size, request.content_length or 0) <= MAX_BYTES:
                    if not (chunk := await request.content.readany()):
                        return bytes(kept) if size <= _KEPT_BYTES else b""
                    mac.update(chunk)
                    size += len(chunk)
                    kept += chunk if size <= _KEPT_BYTES else b""
        except TimeoutError:
            raise web.HTTPRequestTimeout from None
        finally:
            self._reading -= 1
        raise web.HTTPRequestEntityTooLarge(MAX_BYTES, request.content_length or size)

    def _count_towards_limit(self) -> None:
        """Only signed deliveries count, so that strangers cannot use up the forge's share."""
        now = time.monotonic()
        if len(self._accepted) == MAX_PER_SECOND and now - self._accepted[0] < 1:
            raise _too_many()
        self._accepted.append(now)

    def _poll(self, named: set[str]) -> None:
        supervisor = self._daemon.supervisor
        known = {app.repo for app in supervisor.fleet.config.apps.values()}
        matching = {repo for repo in known if is_url(repo) and locate(repo).repo.lower() in named}
        log.info("webhook", repos=len(matching or known))
        supervisor.poll(lambda app: app.repo in (matching or known))
        for cluster_loop in supervisor.cluster_loops:
            if cluster_loop.replicas:
                cluster_loop.replicas.pass_on_poke()


def _too_many() -> web.HTTPException:
    return web.HTTPTooManyRequests(headers={"Retry-After": "1"})


def _is_signed(headers: Mapping[str, str], secret: bytes, mac: bytes) -> bool:
    def sent(name: str) -> bytes:
        return headers.get(name, "").encode(errors="replace")

    return hmac.compare_digest(sent(_TOKEN), secret) or any(
        hmac.compare_digest(sent(name).lower().removeprefix(b"sha256="), mac)
        for name in _SIGNATURES
    )


def _repos_in(body: bytes) -> set[str]:
    """Forges ignore letter case in a repo's name."""
    with contextlib.suppress(ValueError):
        as_form = body.startswith(b"payload=")  # GitHub's default.
        payload = orjson.loads(parse_qs(body.decode()).get("payload", [""])[0] if as_form else body)
        urls = (dig(payload, "repository", field) for field in _URL_FIELDS)
        return {locate(url).repo.lower() for url in urls if isinstance(url, str) and is_url(url)}
    return set()

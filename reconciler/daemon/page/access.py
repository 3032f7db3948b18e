"""Who may see the page: this machine's own users, or with a token configured, whoever has it.

A browser gives the token as the password of HTTP Basic authentication. That keeps it out of URLs
and scripts, and unlike a cookie it is not sent to the host's other ports.
"""

import base64
import hmac
import ipaddress
import os
import re

from aiohttp import HttpVersion11, hdrs, web

from reconciler.model.errors import ReconcilerError
from reconciler.settings.schema import Page

_SHORTEST_TOKEN = 16
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9.]+))(?::[0-9]+)?")
_FROM_PROXIES = ("forwarded", "x-forwarded-", "x-real-ip", "via")
_CHALLENGE = 'Basic realm="reconciler: any user name, the token as password", charset="UTF-8"'


def check_access(request: web.Request, settings: Page | None) -> None:
    """Raises the refusal. A token that is configured and cannot be read lets nobody in."""
    try:
        token = read_token(settings)
    except ReconcilerError as error:
        raise web.HTTPServiceUnavailable(text="The page's token cannot be used.\n") from error
    if token is None:
        if not _is_local(request):
            text = "Without page.token_file or page.token_env, this answers only on loopback.\n"
            raise web.HTTPForbidden(text=text)
    elif not hmac.compare_digest(_offered(request).encode(errors="replace"), token.encode()):
        text = "Give the page's token as a Bearer token, or as the password.\n"
        raise web.HTTPUnauthorized(text=text, headers={hdrs.WWW_AUTHENTICATE: _CHALLENGE})


def read_token(settings: Page | None) -> str | None:
    """Read at each use, so that a rotated token needs no restart."""
    if settings is None:
        return None
    if settings.token_file:
        where = f"page.token_file: {settings.token_file}"
        try:
            token = settings.token_file.read_text("utf-8-sig", errors="replace").strip()
        except OSError as error:
            raise ReconcilerError(f"{where}: {error.strerror}") from None
    else:
        where = "page.token_env: the environment variable it names"
        token = os.environ.get(settings.token_env or "", "").strip()
    if len(token) < _SHORTEST_TOKEN or not (token.isascii() and token.isprintable()):
        raise ReconcilerError(
            f"{where} must hold one line of at least {_SHORTEST_TOKEN} ASCII characters",
            remedy="Make one with: openssl rand -hex 24",
        )
    return token


def _offered(request: web.Request) -> str:
    scheme, _, rest = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
    if scheme.lower() == "bearer":
        return rest.strip()
    try:
        pair = base64.b64decode(rest) if scheme.lower() == "basic" else b""
        return pair.decode().partition(":")[2]
    except ValueError:
        return ""


def _is_local(request: web.Request) -> bool:
    """The Host stops DNS rebinding. A proxy on loopback would lend its address to anyone."""
    host = _HOST.fullmatch(request.headers.get(hdrs.HOST, "").lower())
    name = (host[1] or host[2]) if host else ""
    # nginx, left to its defaults, adds no header and rewrites Host, but long spoke HTTP/1.0.
    proxied = request.version < HttpVersion11 or any(
        header.lower().startswith(_FROM_PROXIES) for header in request.headers
    )
    named = name == "localhost" or _is_loopback(name)
    return named and _is_loopback(request.remote or "") and not proxied


def _is_loopback(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback

"""The API server's URL, and the proxy that leads to it. No error here quotes a URL's password."""

import os
from ipaddress import ip_address, ip_network

from yarl import URL

from reconciler.model.errors import ReconcilerError


def server_url(text: str) -> URL:
    url = _parse(text, "https", "the cluster's address")
    if url.user or url.password or url.query_string or url.fragment:
        raise ReconcilerError(
            "the cluster's address holds a user, a password or a query",
            remedy="Give credentials as username and password, or as api_key.",
        )
    return url


def is_loopback(url: URL) -> bool:
    return url.host == "localhost" or _within(url, "127.0.0.0/8") or _within(url, "::1")


def proxy_for(server: URL, configured: str | None, no_proxy: str | None) -> str | None:
    """A configured proxy heeds only `no_proxy`; the environment's is never used for loopback."""
    if _excluded(server, no_proxy or ""):
        return None
    if not configured and not is_loopback(server) and not _excluded(server, _variable("NO_PROXY")):
        configured = _variable(f"{server.scheme.upper()}_PROXY")
    return str(_parse(configured, "http", "the proxy's address")) if configured else None


def _parse(text: str, scheme: str, what: str) -> URL:
    text = text.strip()
    try:
        url = URL(text if "://" in text else f"{scheme}://{text}")
        if url.scheme in ("http", "https") and url.host and url.port and " " not in text:
            return url
    except ValueError:
        pass
    remedy = f"Write it as {scheme}://HOST:PORT."
    raise ReconcilerError(f"{what} is not an http or https URL", remedy=remedy)


def _variable(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _excluded(server: URL, patterns: str) -> bool:
    """As Go reads NO_PROXY. urllib's reader lacks the address ranges that clusters rely on."""
    for pattern in patterns.lower().replace(",", " ").split():
        name = pattern.removesuffix(f":{server.port}").strip("[]").removeprefix("*")
        suffix = name if name.startswith(".") else f".{name}"
        host = server.host or ""
        if pattern == "*" or host == name or host.endswith(suffix) or _within(server, name):
            return True
    return False


def _within(url: URL, network: str) -> bool:
    try:
        return ip_address(url.host or "") in ip_network(network, strict=False)
    except ValueError:
        return False

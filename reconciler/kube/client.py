"""HTTP to one API server. Every request has a deadline and a bounded number of retries.

Retrying is safe because each write that we send is idempotent or carries a precondition.
"""

import asyncio
import contextlib
import copy
import random
import re
import time
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

import orjson
from yarl import URL

from reconciler.kube.credentials import Credentials, load_credentials
from reconciler.kube.errors import ApiError, UnreachableError
from reconciler.kube.tls import without_system_bundle
from reconciler.kube.wire import Lines, encode
from reconciler.model.errors import ReconcilerError
from reconciler.model.tasks import WIDTH
from reconciler.settings.schema import Cluster

# Its import would parse the system's CAs for 60 ms, and each of our requests brings its own.
with without_system_bundle():
    import aiohttp

USER_AGENT = "reconciler/0.1"
JSON = "application/json"
Query = Mapping[str, str]

# More than one pass can use, so that a large one leaves room for the others.
_IN_FLIGHT = WIDTH + 16
_ATTEMPTS = 5
_THROTTLED_ATTEMPTS = 12
_LONGEST_PAUSE = 10
_WARNING = re.compile(r'299 \S+ "(.*)"')
_BROKEN = (aiohttp.ClientError, OSError, orjson.JSONDecodeError)


@dataclass(frozen=True, slots=True)
class Reply:
    body: Any  # None for "not modified".
    warnings: tuple[str, ...] = ()
    etag: str = ""


class Login:
    """The current credentials, loaded again when they are old or were refused."""

    def __init__(self, cluster: Cluster, first: Credentials) -> None:
        self.cluster = cluster
        self.credentials = first
        self._loaded = time.monotonic()
        self._lock = asyncio.Lock()

    async def current(self) -> Credentials:
        lifetime = self.credentials.lifetime
        if lifetime is not None and time.monotonic() - self._loaded > lifetime:
            await self.renew(self.credentials)
        return self.credentials

    async def renew(self, stale: Credentials) -> None:
        async with self._lock:
            if self.credentials is stale:
                self.credentials = await asyncio.to_thread(load_credentials, self.cluster, stale)
                self._loaded = time.monotonic()


class Client:
    def __init__(self, cluster: Cluster, credentials: Credentials) -> None:
        self.login = Login(cluster, credentials)
        self._timeout = cluster.request_timeout
        self._headers = {"User-Agent": USER_AGENT}
        self._slots = asyncio.Semaphore(_IN_FLIGHT)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )

    @classmethod
    async def connect(cls, cluster: Cluster) -> "Client":
        return cls(cluster, await asyncio.to_thread(load_credentials, cluster))

    async def close(self) -> None:
        await self._session.close()

    @property
    def is_saturated(self) -> bool:
        """Whether a further request would have to queue."""
        return self._slots.locked()

    def impersonating(self, user: str) -> "Client":
        """The same connections, acting as another user."""
        other = copy.copy(self)
        other._headers = {**self._headers, "Impersonate-User": user}
        return other

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        urgent: bool = False,
    ) -> Reply:
        """Raises ApiError or UnreachableError. An urgent request does not queue behind others."""
        data = None if body is None else encode(body)
        sent = {"Accept": JSON, "Content-Type": JSON, **(headers or {})}
        failures: list[ReconcilerError] = []
        while True:
            credentials = await self.login.current()
            asked_pause = ""
            try:
                async with (
                    contextlib.nullcontext() if urgent else self._slots,
                    asyncio.timeout(self._timeout),
                    self._send(credentials, method, path, query, sent, data) as response,
                ):
                    content = await response.read()
                if response.status < 300 or response.status == 304:
                    return _reply(response, content)
                failures.append(ApiError(response.status, content))
                asked_pause = response.headers.get("Retry-After", "")
            except _BROKEN as error:
                failures.append(self._unreachable(credentials, error))
            if not _worth_retrying(failures):
                raise failures[-1]
            if _code(failures[-1]) == 401:
                await self.login.renew(credentials)
            else:
                await asyncio.sleep(_pause(len(failures), asked_pause))

    async def stream(
        self, path: str, query: Query, accept: str, seconds: int
    ) -> AsyncGenerator[Any, None]:
        """The JSON lines of one long response. Not retried: the caller knows where to resume."""
        credentials = await self.login.current()
        try:
            async with asyncio.timeout(self._timeout):
                response = await self._send(credentials, "GET", path, query, {"Accept": accept})
            async with response:
                deadline = asyncio.get_running_loop().time() + seconds + self._timeout
                lines = Lines()
                while chunk := await _next_chunk(response, deadline):
                    if response.status == 401:
                        await self.login.renew(credentials)
                    if response.status != 200:
                        raise ApiError(response.status, chunk)
                    for line in lines.feed(chunk):
                        yield orjson.loads(line)
                if response.status != 200:
                    raise ApiError(response.status, b"")
        except _BROKEN as error:
            raise self._unreachable(credentials, error) from None

    def _send(
        self,
        credentials: Credentials,
        method: str,
        path: str,
        query: Query | None,
        headers: Mapping[str, str],
        data: bytes | None = None,
    ) -> "aiohttp.client._RequestContextManager":
        proof = {"Authorization": credentials.authorization} if credentials.authorization else {}
        acting = () if "Impersonate-User" in self._headers else credentials.impersonation
        return self._session.request(
            method,
            URL(credentials.host + path + (f"?{urlencode(query)}" if query else ""), encoded=True),
            data=data,
            headers=[*{**self._headers, **proof, **headers}.items(), *acting],
            ssl=credentials.tls,
            server_hostname=credentials.server_name,
            proxy=credentials.proxy,
            allow_redirects=False,
            timeout=_NO_TIMEOUT,
        )

    def _unreachable(self, credentials: Credentials, error: Exception) -> UnreachableError:
        remedy = "Check that the cluster is up and that its address is right."
        if isinstance(error, TimeoutError):
            return _TimedOutError(f"{credentials.host} gave no answer in {self._timeout:g} s")
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            cause = str(error.certificate_error)
            remedy = "Give the cluster's CA certificate, in the kubeconfig or as ssl_ca_cert."
        elif isinstance(error, aiohttp.ClientResponseError):
            cause = f"HTTP {error.status}"  # Its own text holds the proxy's URL and password.
        elif isinstance(error, orjson.JSONDecodeError):
            cause = "the answer is not whole JSON"
        else:
            cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        return UnreachableError(f"cannot reach {credentials.host}: {cause}", remedy=remedy)


class _TimedOutError(UnreachableError):
    pass


# Deadlines are set around each use, where it is known whether the answer is a stream.
_NO_TIMEOUT = aiohttp.ClientTimeout(total=None)


async def _next_chunk(response: aiohttp.ClientResponse, deadline: float) -> bytes:
    async with asyncio.timeout_at(deadline):
        return await response.content.readany()


def _reply(response: aiohttp.ClientResponse, content: bytes) -> Reply:
    found = map(_WARNING.match, response.headers.getall("Warning", ()))
    return Reply(
        None if response.status == 304 else orjson.loads(content),
        tuple(re.sub(r"\\(.)", r"\1", match[1]) for match in found if match),
        response.headers.get("ETag", ""),
    )


def _code(error: ReconcilerError) -> int:
    return error.code if isinstance(error, ApiError) else 0


def _worth_retrying(failures: list[ReconcilerError]) -> bool:
    last = failures[-1]
    if _code(last) == 401:
        return sum(_code(failure) == 401 for failure in failures) < 2
    if isinstance(last, _TimedOutError):
        return sum(isinstance(failure, _TimedOutError) for failure in failures) < 2
    if isinstance(last, ApiError) and not last.transient:
        return False
    return len(failures) < (_THROTTLED_ATTEMPTS if _code(last) == 429 else _ATTEMPTS)


def _pause(attempt: int, asked: str) -> float:
    seconds = int(asked) if asked.isdecimal() else 0.05 * 2**attempt
    return float(min(seconds, _LONGEST_PAUSE) * random.uniform(1, 1.25))

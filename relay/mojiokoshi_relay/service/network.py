"""All that reaches the service: one HTTP request, or one socket."""

import logging
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http.cookiejar import CookieJar, DefaultCookiePolicy
from typing import NamedTuple, Protocol

import httpx
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidURI, SecurityError, WebSocketException
from websockets.http11 import Response
from yarl import URL

from mojiokoshi_relay.service.wire import MOST_FRAME_BYTES, MOST_REPLY_BYTES
from mojiokoshi_relay.util.network_errors import ProxyRefused, diagnose
from mojiokoshi_relay.util.proxies import Proxies

CONNECT_SECONDS = 10
_CLOSE_SECONDS = 1
# Many servers close a connection after 5 idle seconds. A request that crosses the close is lost,
# and none is repeated, so we close first.
IDLE_SECONDS = 4
_MOST_SPARE_CLIENTS = 8
# At debug level websockets logs frames, which hold the token and speech. This logger is outside
# the hierarchy, so that no logging setup can turn it on.
_SILENT = logging.Logger("silent", logging.CRITICAL + 1)


class ServiceReply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes
    """The reply's body. Reading stops once it is longer than `MOST_REPLY_BYTES`."""


class Socket(Protocol):
    """A WebSocket, whose calls fail with `OSError` or one of websockets' exceptions."""

    response: Response | None

    async def send(self, message: str, /) -> None: ...

    async def recv(self, decode: bool) -> bytes | str: ...

    async def close(self) -> None:
        """Closes the socket, which also makes a waiting `recv` fail."""


class Network:
    def __init__(self, proxies: Proxies, tls: ssl.SSLContext) -> None:
        self._proxies, self._tls = proxies, tls
        self._spare: dict[URL | None, list[httpx.AsyncClient]] = defaultdict(list)
        """The idle clients by proxy."""

    async def aclose(self) -> None:
        for spare in self._spare.values():
            while spare:
                await spare.pop().aclose()

    async def request(
        self, method: str, url: str, headers: Mapping[str, str], json: object = None
    ) -> ServiceReply:
        """Makes one request to `url`, which is escaped already. It fails with `OSError`."""
        proxy = self._proxies.choose(URL(url, encoded=True))
        try:
            async with (
                self._borrowed(proxy) as client,
                client.stream(method, url, headers=headers, json=json) as reply,
            ):
                # Without a tunnel, the proxy's refusal comes as if it were the server's reply.
                if reply.status_code == 407 and proxy:
                    raise httpx.ProxyError("407")
                body = bytearray()
                async for chunk in reply.aiter_bytes():
                    body += chunk
                    if len(body) > MOST_REPLY_BYTES:
                        break
                return ServiceReply(reply.status_code, reply.headers, bytes(body))
        except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
            diagnose(cause := _as_os_error(error), proxied=proxy is not None)
            raise cause from None

    @asynccontextmanager
    async def _borrowed(self, proxy: URL | None) -> AsyncIterator[httpx.AsyncClient]:
        """Lends a client for one request, since httpx looks through its whole pool at each.

        The last client used goes first: its connection may still be open, which saves a handshake.
        With 40 sources, that was measured to halve the CPU of a poll.
        """
        spare = self._spare[proxy]
        client = spare.pop() if spare else self._client(proxy)
        try:
            yield client
        finally:
            spare.append(client)
            if len(spare) > _MOST_SPARE_CLIENTS:
                await spare.pop(0).aclose()

    def _client(self, proxy: URL | None) -> httpx.AsyncClient:
        tls = self._tls if proxy and proxy.scheme == "https" else None
        return httpx.AsyncClient(
            verify=self._tls,
            proxy=httpx.Proxy(str(proxy), ssl_context=tls) if proxy else None,
            trust_env=False,
            timeout=httpx.Timeout(30, connect=CONNECT_SECONDS),
            limits=httpx.Limits(keepalive_expiry=IDLE_SECONDS),
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=())),
        )

    async def connect(self, url: str, direct: bool = False) -> Socket:
        address = URL(url, encoded=True)
        proxy = None if direct else self._proxies.choose(address)
        opening = _Connect(
            url,
            ssl=self._tls if address.scheme == "wss" else None,
            proxy=str(proxy) if proxy else None,
            # Compression's state would take more memory than all the rest of a socket.
            compression=None,
            # The service asks for pings of its own kind.
            ping_interval=None,
            open_timeout=CONNECT_SECONDS,
            close_timeout=_CLOSE_SECONDS,
            max_size=MOST_FRAME_BYTES,
            logger=_SILENT,
        )
        try:
            return await opening
        except (OSError, EOFError, WebSocketException) as error:
            diagnose(error, proxied=proxy is not None)
            raise


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        """Makes a redirect that cannot be followed fail with the reply's own status."""
        try:
            outcome = super().process_redirect(exc)
        except (InvalidURI, ValueError):
            return exc
        return exc if isinstance(outcome, SecurityError) else outcome


def _as_os_error(error: BaseException) -> OSError:
    """Gives the system's error, which httpx wraps in several layers, or one that stands for it."""
    if isinstance(error, httpx.TimeoutException):
        return TimeoutError()
    if isinstance(error, httpx.ProxyError) and str(error)[:3].isdigit():
        return ProxyRefused(int(str(error)[:3]))
    cause: BaseException | None = error
    while cause is not None:
        if isinstance(cause, OSError) and cause.errno:
            return cause
        group = isinstance(cause, BaseExceptionGroup) and cause.exceptions
        cause = group[0] if group else cause.__cause__ or cause.__context__
    return ConnectionResetError()

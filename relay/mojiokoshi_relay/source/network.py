"""All that reaches the service: one HTTP request, or one socket."""

import logging
import ssl
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import aiohttp
from websockets.asyncio.client import connect
from websockets.http11 import Response
from yarl import URL

from mojiokoshi_relay.proxies import Proxies
from mojiokoshi_relay.source.wire import MOST_FRAME_BYTES, MOST_REPLY_BYTES

CONNECT_SECONDS = 10
_CLOSE_SECONDS = 1
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=30)
# At debug level websockets logs frames, which hold the token and speech. This logger is outside
# the hierarchy, so that no logging setup can turn it on.
_SILENT = logging.Logger("silent", logging.CRITICAL + 1)


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes
    """Reading stops once it is longer than `MOST_REPLY_BYTES`."""


class Socket(Protocol):
    """Fails with `OSError` or one of websockets' exceptions."""

    response: Response | None

    async def send(self, message: str, /) -> None: ...

    async def recv(self, decode: bool) -> bytes | str: ...

    async def close(self) -> None:
        """Also makes a waiting `recv` fail."""


class Network:
    def __init__(self, http: aiohttp.ClientSession, proxies: Proxies, tls: ssl.SSLContext) -> None:
        self._http, self._proxies, self._tls = http, proxies, tls

    async def request(
        self, method: str, url: str, headers: Mapping[str, str], json: object = None
    ) -> Reply:
        """`url` is escaped already. Fails with `OSError` or `aiohttp.ClientError`."""
        async with self._http.request(
            method,
            URL(url, encoded=True),
            headers=headers,
            json=json,
            allow_redirects=False,
            timeout=_TIMEOUT,
        ) as response:
            body = bytearray()
            while len(body) <= MOST_REPLY_BYTES and (chunk := await response.content.readany()):
                body += chunk
            return Reply(response.status, response.headers, bytes(body))

    async def connect(self, url: str) -> Socket:
        address = URL(url, encoded=True)
        proxy = self._proxies.choose(address)
        return await connect(
            url,
            ssl=self._tls if address.scheme == "wss" else None,
            proxy=str(proxy) if proxy else None,
            # Its state would take more memory than all the rest of a socket.
            compression=None,
            # The service asks for pings of its own kind.
            ping_interval=None,
            open_timeout=CONNECT_SECONDS,
            close_timeout=_CLOSE_SECONDS,
            max_size=MOST_FRAME_BYTES,
            logger=_SILENT,
        )

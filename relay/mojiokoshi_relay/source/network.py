"""Connections to the service, with the same certificates and proxies for HTTP and sockets."""

import functools
import logging
import ssl
import urllib.request
from typing import Protocol
from urllib.parse import urlsplit

import httpx
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidProxy

from mojiokoshi_relay.problems import NeedsOperator
from mojiokoshi_relay.source.wire import MOST_FRAME_BYTES

_CONNECT_SECONDS = 10
_READ_SECONDS = 30
_CLOSE_SECONDS = 1
# At debug level websockets logs frames, which hold the token and speech. This logger is outside
# the hierarchy, so that no logging setup can turn it on.
_SILENT = logging.Logger("silent", logging.CRITICAL + 1)


class Socket(Protocol):
    """Fails with `OSError` or one of websockets' exceptions."""

    async def send(self, message: str, /) -> None: ...

    async def recv(self, decode: bool) -> bytes | str: ...

    async def close(self) -> None:
        """Also makes a waiting `recv` fail."""


def http_client() -> httpx.AsyncClient:
    """One client can serve every source."""
    try:
        return httpx.AsyncClient(
            verify=_tls(),
            timeout=httpx.Timeout(_READ_SECONDS, connect=_CONNECT_SECONDS),
            # No cap on connections, or a source that hangs would hold up the others.
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        )
    except (ImportError, ValueError, httpx.InvalidURL):
        raise _unusable_proxy() from None


async def open_socket(url: str) -> Socket:
    try:
        return await connect(
            url,
            ssl=_tls() if urlsplit(url).scheme == "wss" else None,
            proxy=_proxy_for(url),
            # Its state would take more memory than all the rest of a socket.
            compression=None,
            # The service asks for pings of its own kind.
            ping_interval=None,
            open_timeout=_CONNECT_SECONDS,
            close_timeout=_CLOSE_SECONDS,
            max_size=MOST_FRAME_BYTES,
            logger=_SILENT,
        )
    except (ImportError, InvalidProxy):
        raise _unusable_proxy() from None


@functools.cache
def _tls() -> ssl.SSLContext:
    # httpx brings roots for a Python that has none; the system's hold a company's own.
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context


def _proxy_for(url: str) -> str | None:
    """As httpx chooses: websockets ignores ALL_PROXY and refuses a bare `host:port`."""
    parts = urlsplit(url)
    proxies = urllib.request.getproxies()
    proxy = proxies.get("https" if parts.scheme == "wss" else "http") or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(parts.netloc):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _unusable_proxy() -> NeedsOperator:
    # The libraries' own errors quote the proxy's URL, with its password.
    return NeedsOperator(
        "the proxy settings cannot be used",
        "write HTTPS_PROXY, HTTP_PROXY and ALL_PROXY as http://host:port, and NO_PROXY as host "
        "names with commas between them, then start the relay again",
    )

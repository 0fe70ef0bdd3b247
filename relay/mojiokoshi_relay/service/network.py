"""All that reaches the service: one HTTP request, or one socket. And why a connection failed."""

import errno
import logging
import os
import socket
import ssl
from collections.abc import Mapping
from typing import NamedTuple, Protocol

import aiohttp
from websockets.asyncio.client import connect
from websockets.exceptions import (
    InvalidProxyStatus,
    InvalidURI,
    ProxyError,
    SecurityError,
    WebSocketException,
)
from websockets.http11 import Response
from yarl import URL

from mojiokoshi_relay.service.wire import MOST_FRAME_BYTES, MOST_REPLY_BYTES
from mojiokoshi_relay.util.proxies import Proxies

CONNECT_SECONDS = 10
_CLOSE_SECONDS = 1
_TIMEOUT = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=30)
# At debug level websockets logs frames, which hold the token and speech. This logger is outside
# the hierarchy, so that no logging setup can turn it on.
_SILENT = logging.Logger("silent", logging.CRITICAL + 1)
# OpenSSL's verification codes.
_NOT_YET_VALID, _EXPIRED, _OTHER_HOST, _OTHER_ADDRESS = 9, 10, 62, 64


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
        opening = _Connect(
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
        try:
            return await opening
        except (OSError, EOFError, WebSocketException) as error:
            diagnose(error, proxied=proxy is not None)
            raise


class _Connect(connect):
    def process_redirect(self, exc: Exception) -> Exception | str:
        """A redirect that cannot be followed fails as the reply that it was."""
        try:
            outcome = super().process_redirect(exc)
        except (InvalidURI, ValueError):
            return exc
        return exc if isinstance(outcome, SecurityError) else outcome


def diagnose(error: Exception, proxied: bool) -> None:
    """Puts the cause and its fix on the error, where adapters, which cannot import this, look."""
    vars(error)["diagnosis"] = _diagnosis(error, proxied)


def diagnosis(error: Exception) -> str:
    """Safe to keep, unlike the error's own text, which can quote a header or a proxy's URL."""
    return vars(error).get("diagnosis") or _diagnosis(error, proxied=False)


def _diagnosis(error: BaseException, proxied: bool) -> str:
    connecting = isinstance(error, aiohttp.ClientConnectorError)
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        error = error.certificate_error
    elif isinstance(error, aiohttp.ClientConnectorError):
        error = error.os_error
    # For a host with several addresses, the event loop keeps their errors only as text.
    if type(error) is OSError and str(error).startswith("Multiple exceptions"):
        connecting = True
        if f"[Errno {errno.ECONNREFUSED}]" in str(error):
            error = ConnectionRefusedError()
    match error:
        case ssl.SSLCertVerificationError():
            return _bad_certificate(error)
        case ssl.SSLError():
            return "TLS failed; check that the address and its port are meant for https"
        case aiohttp.ClientHttpProxyError():
            return _proxy_refusal(error.status)
        case InvalidProxyStatus():
            return _proxy_refusal(error.response.status_code)
        case ProxyError():
            return "the proxy's reply cannot be read; check HTTPS_PROXY and HTTP_PROXY"
        case TimeoutError() if proxied:
            return "it timed out; check the proxy in HTTPS_PROXY or HTTP_PROXY, and the network"
        case TimeoutError():
            return "it timed out; check the network, and whether it needs HTTPS_PROXY"
        case aiohttp.ServerDisconnectedError() | ConnectionResetError() | BrokenPipeError():
            return "the connection was closed; if it lasts, check the network"
        case socket.gaierror():
            cause, fix = "the host name does not resolve", "check its spelling, and DNS"
        case OSError(errno=errno.ECONNREFUSED) | ConnectionRefusedError():
            cause, fix = "the connection was refused", "check the address, and that the server runs"
        case OSError(errno=number) if connecting or number in (
            errno.ENETUNREACH,
            errno.EHOSTUNREACH,
        ):
            cause, fix = "the host cannot be reached", "check the address and the network"
        case _:
            return f"the connection failed ({type(error).__name__}); if it lasts, check the network"
    # The proxy is the only host that we look up or connect to.
    if proxied:
        return f"the proxy cannot be reached ({cause}); check HTTPS_PROXY and HTTP_PROXY"
    return f"{cause}; {fix}"


def _bad_certificate(error: ssl.SSLCertVerificationError) -> str:
    code = getattr(error, "verify_code", None)
    if code in (_EXPIRED, _NOT_YET_VALID):
        state = "has expired" if code == _EXPIRED else "is not valid yet"
        return f"the certificate {state}; check this machine's clock, or have the server's renewed"
    if code in (_OTHER_HOST, _OTHER_ADDRESS):
        return "the certificate is for another host; use the name that it was issued for"
    # OpenSSL's own fixed words.
    cause = f"the certificate is not trusted ({getattr(error, 'verify_message', 'no reason')})"
    if (file := os.environ.get("SSL_CERT_FILE")) and not os.access(file, os.R_OK):
        return f"{cause}; SSL_CERT_FILE names no readable file: correct it and start again"
    return f"{cause}; to trust a private CA, set SSL_CERT_FILE to its PEM file and start again"


def _proxy_refusal(status: int) -> str:
    if status == 407:
        return "the proxy answered 407; check the user and password in HTTPS_PROXY and HTTP_PROXY"
    if status >= 500:
        return f"the proxy answered {status}; check the address, or add its host to NO_PROXY"
    return f"the proxy answered {status}; have its admin allow the host, or add it to NO_PROXY"

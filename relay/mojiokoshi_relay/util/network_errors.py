"""Why a connection failed, and what to do about it, whichever library made it."""

import errno
import os
import socket
import ssl

import aiohttp
from websockets.exceptions import InvalidProxyStatus, ProxyError

from mojiokoshi_relay.util.translation import Text, clauses

# OpenSSL's verification codes.
_NOT_YET_VALID, _EXPIRED, _OTHER_HOST, _OTHER_ADDRESS = 9, 10, 62, 64


class ProxyRefused(OSError):
    def __init__(self, status: int) -> None:
        self.status = status


def diagnose(error: Exception, proxied: bool) -> None:
    """Sets `error.diagnosis` to the cause and its fix, for adapters, which cannot import this."""
    vars(error)["diagnosis"] = _diagnosis(error, proxied)


def diagnosis(error: Exception) -> str:
    """Gives the cause and its fix. The error's own text could quote a header or a proxy's URL."""
    return vars(error).get("diagnosis") or _diagnosis(error, proxied=False)


def _diagnosis(error: BaseException, proxied: bool) -> str:
    connecting = isinstance(error, aiohttp.ClientConnectorError)
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        error = error.certificate_error
    elif isinstance(error, aiohttp.ClientConnectorError):
        error = error.os_error
    # For a host with several addresses, the event loop keeps their errors only as text. Its
    # `all_errors` would give them whole, but needs Python 3.12.
    if type(error) is OSError and str(error).startswith("Multiple exceptions"):
        connecting = True
        if f"[Errno {errno.ECONNREFUSED}]" in str(error):
            error = ConnectionRefusedError()
    match error:
        case ssl.SSLCertVerificationError():
            return _bad_certificate(error)
        case ssl.SSLError():
            return Text("TLS failed; check that the address and its port are meant for https")
        case aiohttp.ClientHttpProxyError() | ProxyRefused():
            return _proxy_refusal(error.status)
        case InvalidProxyStatus():
            return _proxy_refusal(error.response.status_code)
        case ProxyError():
            return Text("the proxy's reply cannot be read; check HTTPS_PROXY and HTTP_PROXY")
        case TimeoutError() if proxied:
            return Text(
                "it timed out; check the proxy in HTTPS_PROXY or HTTP_PROXY, and the network"
            )
        case TimeoutError():
            return Text("it timed out; check the network, and whether it needs HTTPS_PROXY")
        case aiohttp.ServerDisconnectedError() | ConnectionResetError() | BrokenPipeError():
            return Text("the connection was closed; if it lasts, check the network")
        case socket.gaierror():
            cause, fix = Text("the host name does not resolve"), Text("check its spelling, and DNS")
        case OSError(errno=errno.ECONNREFUSED) | ConnectionRefusedError():
            cause, fix = (
                Text("the connection was refused"),
                Text("check the address, and that the server runs"),
            )
        case OSError(errno=number) if connecting or number in (
            errno.ENETUNREACH,
            errno.EHOSTUNREACH,
        ):
            cause, fix = (
                Text("the host cannot be reached"),
                Text("check the address and the network"),
            )
        case _:
            return Text(
                "the connection failed ({error}); if it lasts, check the network",
                error=type(error).__name__,
            )
    # The proxy is the only host that we look up or connect to.
    if proxied:
        return Text(
            "the proxy cannot be reached ({cause}); check HTTPS_PROXY and HTTP_PROXY", cause=cause
        )
    return clauses([cause, fix])


def _bad_certificate(error: ssl.SSLCertVerificationError) -> str:
    code = getattr(error, "verify_code", None)
    if code in (_EXPIRED, _NOT_YET_VALID):
        expired = Text("the certificate has expired")
        cause = expired if code == _EXPIRED else Text("the certificate is not valid yet")
        return Text(
            "{cause}; check this machine's clock, or have the server's renewed", cause=cause
        )
    if code in (_OTHER_HOST, _OTHER_ADDRESS):
        return Text("the certificate is for another host; use the name that it was issued for")
    # The message is one of OpenSSL's fixed texts, so it is safe to show.
    why = getattr(error, "verify_message", "no reason")
    cause = Text("the certificate is not trusted ({why})", why=why)
    if (file := os.environ.get("SSL_CERT_FILE")) and not os.access(file, os.R_OK):
        return Text(
            "{cause}; SSL_CERT_FILE names no readable file: correct it and start again", cause=cause
        )
    return Text(
        "{cause}; to trust a private CA, set SSL_CERT_FILE to its PEM file and start again",
        cause=cause,
    )


def _proxy_refusal(status: int) -> str:
    if status == 407:
        return Text(
            "the proxy answered 407; check the user and password in HTTPS_PROXY and HTTP_PROXY"
        )
    if status >= 500:
        return Text(
            "the proxy answered {status}; check the address, or add its host to NO_PROXY",
            status=status,
        )
    return Text(
        "the proxy answered {status}; have its admin allow the host, or add it to NO_PROXY",
        status=status,
    )

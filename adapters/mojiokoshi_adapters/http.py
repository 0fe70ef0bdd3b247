"""One HTTP attempt, with network failures sorted into "not sent" and "may have happened"."""

import ipaddress
import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import aiohttp

from mojiokoshi_relay.adapter import NotSent, OutcomeUnknown

NETWORK_ERRORS = (aiohttp.ClientError, OSError)
_BEFORE_SENDING = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
)


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: dict[str, Any]
    """Empty unless the reply was a JSON object: proxies answer in HTML."""


def network_error(platform: str, error: Exception) -> NotSent | OutcomeUnknown:
    """Raise it `from None`: aiohttp's errors quote the URL, which can be a secret."""
    if isinstance(error, _BEFORE_SENDING):
        return NotSent(f"cannot connect to {platform} ({type(error).__name__})")
    return OutcomeUnknown(f"no reply from {platform} ({type(error).__name__})")


async def attempt(
    http: aiohttp.ClientSession, platform: str, method: str, url: Any, **options: Any
) -> Reply:
    options.setdefault("allow_redirects", False)
    try:
        async with http.request(method, url, **options) as response:
            raw = await response.read()
    except NETWORK_ERRORS as error:
        raise network_error(platform, error) from None
    try:
        body = json.loads(raw)
    except ValueError:
        body = None
    return Reply(response.status, response.headers, body if isinstance(body, dict) else {})


def seconds(value: Any) -> float | None:
    """A wait given in a header or a body, or None if it is absent or no number."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) and number >= 0 else None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

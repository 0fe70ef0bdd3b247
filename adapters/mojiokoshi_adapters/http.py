"""One HTTP attempt, with network failures sorted into "not sent" and "may have happened"."""

import ipaddress
import json
import math
import time
from collections.abc import Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NamedTuple

import aiohttp

from mojiokoshi_relay.adapter import NotSent, OutcomeUnknown, Text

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


async def attempt(
    http: aiohttp.ClientSession, platform: str, method: str, url: Any, **options: Any
) -> Reply:
    options.setdefault("allow_redirects", False)
    try:
        async with http.request(method, url, **options) as response:
            raw = await response.read()
    # No cause is kept: aiohttp's errors quote the URL, which can be a secret.
    except _BEFORE_SENDING as error:
        raise NotSent(
            Text("cannot connect to {platform}: {why}", platform=platform, why=_diagnosis(error))
        ) from None
    except (aiohttp.ClientError, OSError) as error:
        raise OutcomeUnknown(
            Text("no reply from {platform}: {why}", platform=platform, why=_diagnosis(error))
        ) from None
    try:
        body = json.loads(raw)
    except ValueError:
        body = None
    return Reply(response.status, response.headers, body if isinstance(body, dict) else {})


def _diagnosis(error: Exception) -> str:
    """The relay's session words the failures that it sees, up to the reply's headers."""
    unseen = Text("it timed out") if isinstance(error, TimeoutError) else type(error).__name__
    usual = Text("{cause}; if it lasts, check the network and any proxy", cause=unseen)
    return getattr(error, "diagnosis", usual)


def seconds(value: Any) -> float | None:
    """A wait given in a header or a body, or None if it is absent or no number."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if math.isfinite(number) and number >= 0 else None


def by_their_clock(moment: float, fresh: Reply) -> float:
    """A moment of this machine's clock, as the server that has just replied would have dated it."""
    date = parsedate_tz(fresh.headers.get("Date", ""))
    return moment + mktime_tz(date) - time.time() if date else moment


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"

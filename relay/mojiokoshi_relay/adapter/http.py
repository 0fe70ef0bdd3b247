"""One HTTP attempt, with network failures sorted into "not sent" and "may have happened"."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from mojiokoshi_relay.adapter.errors import NotSent, OutcomeUnknown
from mojiokoshi_relay.util.translation import Text

if TYPE_CHECKING:
    import aiohttp


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: dict[str, Any]
    """The reply's JSON object. It is empty for any other reply, such as a proxy's HTML."""


async def attempt(
    http: aiohttp.ClientSession, platform: str, method: str, url: Any, **options: Any
) -> Reply:
    """Makes one request, and gives the reply whatever its status. It follows no redirect.

    Raises `NotSent` or `OutcomeUnknown`, which name `platform`. `options` are aiohttp's.
    """
    # Commands that open no adapter import the contract too, and aiohttp is slow to import.
    import aiohttp

    options.setdefault("allow_redirects", False)
    try:
        async with http.request(method, url, **options) as response:
            raw = await response.read()
    # No cause is kept: aiohttp's errors quote the URL, which can be a secret.
    except (
        aiohttp.ClientConnectorError,
        aiohttp.ConnectionTimeoutError,
        aiohttp.ClientHttpProxyError,
        aiohttp.InvalidURL,
    ) as error:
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
    """Gives the cause of a failure. The relay's session words those up to the reply's headers."""
    unseen = Text("it timed out") if isinstance(error, TimeoutError) else type(error).__name__
    usual = Text("{cause}; if it lasts, check the network and any proxy", cause=unseen)
    return getattr(error, "diagnosis", usual)

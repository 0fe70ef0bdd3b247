"""Slack's Web API: one attempt per call, and only the relay's errors."""

import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import aiohttp
from pydantic_core import to_json
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from yarl import URL

from mojiokoshi_adapters.http import NETWORK_ERRORS, Reply, attempt, network_error
from mojiokoshi_adapters.slack.errors import refusal
from mojiokoshi_relay.adapter import ContentRefused, NotSent, OutcomeUnknown

_PAGE_SIZE = 500
_MAX_PAGES = 100

# The SDK and Bolt log request bodies, commands and the socket's secret URL.
SILENT = logging.Logger("slack", logging.CRITICAL + 1)


class Api:
    def __init__(
        self, token: str, url: str, http: aiohttp.ClientSession, *, app_level: bool = False
    ) -> None:
        # By default the SDK resends after a dropped connection, which can post twice.
        self.client = AsyncWebClient(
            token, base_url=url, session=http, retry_handlers=[], logger=SILENT
        )
        # The SDK takes HTTPS_PROXY and ignores NO_PROXY. Left to choose, the session obeys both.
        self.client.proxy = None
        self.bot = "the-bot"
        """The name to invite, once it is known."""
        self._http, self._url, self._app_level = http, url, app_level
        self._headers = {
            "Authorization": f"Bearer {token}",
            "Content-Type": "application/json; charset=utf-8",
        }

    async def write(self, method: str, body: dict[str, Any], limit: str) -> dict[str, Any]:
        """Past the SDK, which would add a third to the cost of what is sent for every line."""
        data = to_json(body)
        reply = await attempt(
            self._http, "Slack", "POST", _url(self._url, method), data=data, headers=self._headers
        )
        if reply.status == 200 and reply.body.get("ok"):
            return reply.body
        raise refusal(reply, app_level=self._app_level, bot=self.bot, limit=limit)

    async def form(self, method: str, **fields: str) -> Reply:
        """For the methods that take no JSON."""
        # The SDK trips over a 200 whose body is not a JSON object.
        with expected_shape(OutcomeUnknown):
            try:
                return _reply(await self.client.api_call(method, data=fields))
            except NETWORK_ERRORS as error:
                raise network_error("Slack", error) from None
            except SlackApiError as error:
                reply = _reply(error.response)
        # Raised out here, so that it keeps no link to the SDK's error, which holds the request.
        raise refusal(reply, app_level=self._app_level, bot=self.bot, limit=None)

    async def read(self, method: str, **fields: str) -> Reply:
        try:
            return await self.form(method, **fields)
        except (OutcomeUnknown, ContentRefused) as error:
            raise NotSent(str(error)) from None

    async def pages(self, method: str, key: str, **fields: str) -> AsyncIterator[dict[str, Any]]:
        """The items under `key`, of every page."""
        for _ in range(_MAX_PAGES):
            page = (await self.read(method, limit=str(_PAGE_SIZE), **fields)).body
            with expected_shape(NotSent):
                items = [dict(item) for item in page[key]]
                cursor = (page.get("response_metadata") or {}).get("next_cursor")
            for item in items:
                yield item
            if not cursor:
                return
            fields["cursor"] = cursor
        raise NotSent(f"Slack's answer to {method} has too many pages")


@contextmanager
def expected_shape(kind: type[NotSent | OutcomeUnknown]) -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError):
        raise kind("Slack's reply could not be read") from None


@cache
def _url(base: str, method: str) -> URL:
    return URL(base) / method


def _reply(response: Any) -> Reply:
    # For broken JSON the SDK hands over aiohttp's response in place of its own.
    if isinstance(response, aiohttp.ClientResponse):
        return Reply(response.status, response.headers, {})
    body = response.data if isinstance(response.data, dict) else {}
    return Reply(response.status_code, response.headers, body)

"""Slack's Web API: one attempt per call, and only the relay's errors."""

from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import aiohttp
from pydantic_core import to_json
from yarl import URL

from mojiokoshi_adapters.http import Reply, attempt
from mojiokoshi_adapters.slack.errors import refusal
from mojiokoshi_relay.adapter import ContentRefused, NotSent, OutcomeUnknown

_PAGE_SIZE = 500
_MAX_PAGES = 100


class Api:
    """Not the SDK's client, which would add a third to the cost of each request."""

    def __init__(
        self, token: str, url: str, http: aiohttp.ClientSession, *, app_level: bool = False
    ) -> None:
        self.token, self.url, self.http = token, url, http
        self.bot = "the-bot"
        """The name to invite, once it is known."""
        self._app_level = app_level
        self._headers = {"Authorization": f"Bearer {token}"}
        self._json_headers = {**self._headers, "Content-Type": "application/json; charset=utf-8"}

    async def write(self, method: str, body: dict[str, Any], limit: str) -> dict[str, Any]:
        url, data = _url(self.url, method), to_json(body)
        reply = await attempt(
            self.http, "Slack", "POST", url, data=data, headers=self._json_headers
        )
        return self._accepted(reply, limit).body

    async def form(self, method: str, **fields: str) -> Reply:
        """For the methods that take no JSON."""
        url = _url(self.url, method)
        return self._accepted(
            await attempt(self.http, "Slack", "POST", url, data=fields, headers=self._headers)
        )

    async def read(self, method: str, **fields: str) -> Reply:
        try:
            return await self.form(method, **fields)
        except (OutcomeUnknown, ContentRefused) as error:
            raise NotSent(str(error)) from None

    async def pages(self, method: str, key: str, **fields: str) -> AsyncIterator[dict[str, Any]]:
        """The items under `key`, of every page."""
        for _ in range(_MAX_PAGES):
            page = (await self.read(method, limit=str(_PAGE_SIZE), **fields)).body
            with expected_shape():
                items = [dict(item) for item in page[key]]
                cursor = (page.get("response_metadata") or {}).get("next_cursor")
            for item in items:
                yield item
            if not cursor:
                return
            fields["cursor"] = cursor
        raise NotSent(f"Slack's answer to {method} has too many pages")

    def _accepted(self, reply: Reply, limit: str | None = None) -> Reply:
        if reply.status == 200 and reply.body.get("ok"):
            return reply
        raise refusal(reply, app_level=self._app_level, bot=self.bot, limit=limit)


@contextmanager
def expected_shape() -> Iterator[None]:
    try:
        yield
    except (AttributeError, LookupError, TypeError, ValueError):
        raise NotSent("Slack's reply could not be read") from None


@cache
def _url(base: str, method: str) -> URL:
    return URL(base) / method

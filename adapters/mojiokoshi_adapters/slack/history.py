"""Reading a channel back: which of our messages are there."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from mojiokoshi_adapters.slack.api import Api
from mojiokoshi_relay.adapter import AdapterError, MessageGone, NotSent, RateLimited, Text

_TS = re.compile(r"[0-9]+\.[0-9]+")
_CHANNEL, _THREAD = "conversations.history", "conversations.replies"


class History:
    """Reads a thread and then its channel, where Slack puts a post whose header was deleted."""

    def __init__(self, api: Api, channel: str) -> None:
        self._api, self._channel = api, channel

    async def since(self, oldest: float, thread: str | None) -> AsyncIterator[dict[str, Any]]:
        fields = {
            "channel": self._channel,
            "oldest": f"{oldest:.6f}",
            "include_all_metadata": "true",
        }
        if thread:
            with suppress(MessageGone):
                async for message in self._api.pages(_THREAD, "messages", ts=thread, **fields):
                    yield message
        async for message in self._api.pages(_CHANNEL, "messages", **fields):
            yield message

    async def is_deleted(self, header: str) -> bool:
        """Tells whether a thread's header was deleted. Gives False on doubt."""
        try:
            first, _ = await self._api.page(
                _THREAD, "messages", channel=self._channel, ts=header, limit="1"
            )
        except AdapterError as error:
            return isinstance(error, MessageGone)
        return any(each.get("ts") == header and _is_tombstone(each) for each in first)

    async def standing(self, refs: Sequence[str], thread: str | None) -> dict[str, bool]:
        """Tells for at least one of `refs` whether its message exists, in the fewest requests."""
        stands = {ref: True for ref in refs if not _TS.fullmatch(ref)}
        if stands or not refs:
            return stands
        if thread is None:
            return await self._listed(refs, None)
        try:
            in_thread = await self._listed(refs, thread)
        except MessageGone:
            in_thread = dict.fromkeys(refs, False)
        stands = {ref: True for ref, there in in_thread.items() if there}
        if absent := [ref for ref in in_thread if ref not in stands]:
            try:
                stands |= await self._listed(absent, None)
            except (RateLimited, NotSent):
                if not stands:
                    raise
        return stands

    async def _listed(self, refs: Sequence[str], thread: str | None) -> dict[str, bool]:
        """Reads up to the first page that covers any of `refs`, and tells which ones it shows."""
        fields = {
            "channel": self._channel,
            "oldest": min(refs, key=Decimal),
            "latest": max(refs, key=Decimal),
            "inclusive": "true",
            **({"ts": thread} if thread else {}),
        }
        while True:
            page, cursor = await self._api.page(
                _THREAD if thread else _CHANNEL, "messages", **fields
            )
            shown = {str(message.get("ts")): not _is_tombstone(message) for message in page}
            if not all(map(_TS.fullmatch, shown)):
                raise NotSent(Text("Slack's reply could not be read"))
            if reached := _reached(refs, list(shown), bool(thread)) if cursor else refs:
                return {ref: shown.get(ref, False) for ref in reached}
            fields["cursor"] = cursor


def _reached(refs: Sequence[str], page: Sequence[str], oldest_first: bool) -> list[str]:
    """Gives the refs that cannot be on a later page."""
    if not page:
        return []
    if oldest_first:
        end = max(map(Decimal, page))
        return [ref for ref in refs if Decimal(ref) <= end]
    end = min(map(Decimal, page))
    return [ref for ref in refs if Decimal(ref) >= end]


def _is_tombstone(message: dict[str, Any]) -> bool:
    """Tells whether this is what Slack leaves of a deleted message that has replies."""
    return message.get("subtype") == "tombstone"

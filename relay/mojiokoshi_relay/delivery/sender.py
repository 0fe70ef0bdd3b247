"""Carries one request to its outcome, and finds out what became of one whose reply was lost."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from mojiokoshi_relay.adapter import (
    Adapter,
    AdapterError,
    Channel,
    ContentRefused,
    Finder,
    MessageGone,
    MessageLocked,
    NeedsOperator,
    NotSent,
    OutcomeUnknown,
    RateLimited,
    Receipt,
    Uploader,
)
from mojiokoshi_relay.delivery.feed import Feed
from mojiokoshi_relay.delivery.pacing import Pacer, sensible_wait
from mojiokoshi_relay.health import Health
from mojiokoshi_relay.messages import HEADER, Action, Request
from mojiokoshi_relay.problems import unexpected

T = TypeVar("T")
ObserveLag = Callable[[bool, float], None]
"""Takes whether it was a correction, and the seconds from its arrival until it was shown."""

_CALL_SECONDS = 60
# A platform's history can trail its posts.
FIND_DELAY_SECONDS = 3
# After this many searches that hang or make no sense, a possible duplicate is better than silence.
_MOST_SEARCHES = 100
_OUTCOMES = {
    RateLimited: "rate_limited",
    NotSent: "not_sent",
    ContentRefused: "refused",
    MessageGone: "gone",
    MessageLocked: "locked",
    NeedsOperator: "needs_operator",
}


async def guarded(call: Awaitable[T]) -> T:
    """An adapter's bug, or its hang, costs only its own destination."""
    try:
        async with asyncio.timeout(_CALL_SECONDS):
            return await call
    except AdapterError:
        raise
    except TimeoutError:
        raise OutcomeUnknown("the platform did not answer in time") from None
    except Exception as error:
        raise OutcomeUnknown(unexpected(error)) from None


class Sender:
    """Its calls raise an `AdapterError` when the whole destination has to wait."""

    def __init__(
        self,
        adapter: Adapter,
        channel: Channel,
        pacer: Pacer,
        health: Health,
        in_flight: asyncio.Lock,
        observe_lag: ObserveLag,
    ) -> None:
        self._adapter, self._channel, self._pacer = adapter, channel, pacer
        self._health, self._in_flight, self._observe_lag = health, in_flight, observe_lag
        self._own_key = ""
        self._searches = 0

    async def send(self, feed: Feed, request: Request) -> None:
        self._own_key, self._searches = request.key, 0
        await self._attempt(feed, request, first=True)

    async def resolve(self, feed: Feed) -> None:
        """Takes one step towards settling the feed's pending request."""
        request = feed.ledger.pending
        age = feed.meeting.clock() - request.sent_at
        replays = request.action is Action.DELETE or age < self._channel.replay_seconds
        searches = (
            request.action.creates
            and isinstance(self._adapter, Finder)
            and self._searches < _MOST_SEARCHES
            # A key from before a restart or a new token may mean nothing to the platform now.
            and not (replays and request.key == self._own_key)
        )
        if searches and (receipt := await self._search(request)):
            self._succeeded(feed, request, receipt)
        elif replays:
            loop = asyncio.get_running_loop()
            await asyncio.sleep(self._pacer.claim(request.action.creates, loop.time(), 0))
            self._pacer.withdraw()
            await self._attempt(feed, request, first=False)
        elif not request.action.creates:
            feed.ledger.doubted()
        else:
            if not searches:
                self._health.possible_duplicate()
            feed.ledger.abandoned()
        feed.refresh()

    async def _search(self, request: Request) -> Receipt | None:
        assert isinstance(self._adapter, Finder)
        await asyncio.sleep(FIND_DELAY_SECONDS)
        while True:
            try:
                return await guarded(self._adapter.find(request.as_post(), request.sent_at))
            except RateLimited as refusal:
                await asyncio.sleep(sensible_wait(refusal.seconds, 4))
            except MessageGone:
                return None
            except (OutcomeUnknown, ContentRefused, MessageLocked):
                self._searches += 1
                raise

    async def _attempt(self, feed: Feed, request: Request, first: bool) -> None:
        loop, posting = asyncio.get_running_loop(), request.action.creates
        self._pacer.take(posting, loop.time())
        data = await feed.board.attachment() if request.action is Action.UPLOAD else b""
        async with self._in_flight:
            if first:
                feed.ledger.begin(request)
            await feed.meeting.store.flush()
            try:
                receipt = await guarded(self._call(request, data))
            except AdapterError as error:
                self._health.counts[_OUTCOMES.get(type(error), "unknown")] += 1
                feed.refresh()
                self._failed(feed, request, error, first)
            else:
                self._health.counts["ok"] += 1
                self._pacer.succeeded(posting, loop.time(), receipt.wait)
                self._succeeded(feed, request, receipt)

    async def _call(self, request: Request, data: bytes) -> Receipt:
        adapter, ref = self._adapter, request.message.ref or ""
        match request.action:
            case Action.POST:
                return await adapter.post(request.as_post())
            case Action.EDIT:
                return await adapter.edit(request.key, ref, request.body.content())
            case Action.DELETE:
                return await adapter.delete(request.key, ref)
            case Action.UPLOAD:
                assert isinstance(adapter, Uploader)
                return await adapter.upload(request.as_post(), data)

    def _succeeded(self, feed: Feed, request: Request, receipt: Receipt) -> None:
        now = feed.meeting.clock()
        for owed in feed.ledger.succeeded(receipt):
            self._observe_lag(owed.difference.message is not None, now - owed.since)
        if request.action.creates and request.thread is None:
            feed.outlet.place.last_poster = feed.record.key
        if request.message.subject:
            feed.refresh()
        feed.save_cursor()
        self._health.ok()

    def _failed(self, feed: Feed, request: Request, error: AdapterError, first: bool) -> None:
        ledger, deleting = feed.ledger, request.action is Action.DELETE
        # A refused replay says nothing of the first attempt, and a delete may be half done.
        had_no_effect = first and not deleting
        match error:
            case RateLimited():
                now = asyncio.get_running_loop().time()
                self._pacer.refused(request.action.creates, now, error)
                if had_no_effect:
                    ledger.abandoned()
            case MessageGone() if deleting and not first:
                ledger.succeeded(Receipt())
            case MessageGone() if not request.action.creates:
                ledger.gone()
            case MessageGone() if request.thread:
                ledger.thread_gone()
            case MessageLocked() if not request.action.creates:
                ledger.locked()
            case ContentRefused():
                self._health.problem("the platform refused a message", str(error))
                if deleting:
                    ledger.locked()
                elif request.message.subject == HEADER and feed.board.drop_title():
                    ledger.abandoned()
                else:
                    ledger.refused()
            case _:
                if had_no_effect and type(error) in _OUTCOMES:
                    ledger.abandoned()
                raise error

"""The platforms' default rate limits, as adapters that need no socket and keep what they show.

A request takes 30-70 ms each way.

- Slack allows 1 post a second in a channel, and in a workspace 300 posts a minute (burst 20) and
  50 edits a minute (burst 3). Slack publishes no burst sizes, so those are assumptions. A 429
  states whole seconds.
- Discord allows 5 requests in 2 s a webhook, announced in headers; 30 in 60 s a channel,
  unannounced; and 50 a second an address. Edits are assumed to count. A 429 states milliseconds.
- Matrix allows Synapse's 12 requests a minute a user (burst 10), edits included. A 429 states
  milliseconds, and comes 0.5 s late.
"""

import asyncio
import math
import random
from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from bench.openings import Opening, openings
from mojiokoshi_relay.adapter import AdapterError, Channel, Content, Post, RateLimited, Receipt

# Each way, so a request takes 0.1 s on average.
_TRAVEL_SECONDS = 0.03, 0.07


class TokenBucket:
    def __init__(self, per_second: float, burst: int) -> None:
        self._interval, self._burst, self._full_at = 1 / per_second, burst, 0.0

    def wait(self, now: float) -> float:
        return max(0, self._full_at - (self._burst - 1) * self._interval - now)

    def take(self, now: float) -> None:
        self._full_at = max(self._full_at, now) + self._interval


class SlidingWindow:
    def __init__(self, requests: int, seconds: float) -> None:
        self._seconds, self._ends = seconds, deque([0.0] * requests, requests)

    def wait(self, now: float) -> float:
        return max(0, self._ends[0] - now)

    def take(self, now: float) -> None:
        self._ends.append(now + self._seconds)


class Platform(ABC):
    name: ClassVar[str]
    refusal_seconds: ClassVar[float] = 0
    """How long it holds back a 429."""

    def __init__(self) -> None:
        self._unused = iter(openings(self.name))

    def room(self) -> "Room":
        return Room(self, next(self._unused))

    @abstractmethod
    def admit(self, channel: Channel, posting: bool, now: float) -> float:
        """Gives `Receipt.wait`, or raises what the adapter makes of the 429."""


class Slack(Platform):
    """One workspace. Slack guarantees no bursts, so these are small."""

    name = "slack"

    def __init__(self) -> None:
        super().__init__()
        self._posts, self._edits = TokenBucket(300 / 60, 20), TokenBucket(50 / 60, 3)
        self._channels: dict[str, TokenBucket] = defaultdict(lambda: TokenBucket(1, 1))

    def admit(self, channel: Channel, posting: bool, now: float) -> float:
        limits = [self._channels[channel.address], self._posts] if posting else [self._edits]
        if wait := max(limit.wait(now) for limit in limits):
            raise RateLimited(math.ceil(wait), blamed(channel, posting))
        for limit in limits:
            limit.take(now)
        return 0


class Discord(Platform):
    """Edits are taken to count. Only the webhook's own limit is announced in headers."""

    name = "discord"

    def __init__(self, per_minute: int = 30) -> None:
        super().__init__()
        self._address = SlidingWindow(50, 1)
        self._channels: dict[str, tuple[SlidingWindow, SlidingWindow]] = defaultdict(
            lambda: (SlidingWindow(5, 2), SlidingWindow(per_minute, 60))
        )

    def admit(self, channel: Channel, posting: bool, now: float) -> float:
        webhook, unannounced = self._channels[channel.address]
        if wait := self._address.wait(now):
            raise RateLimited(math.ceil(wait * 1000) / 1000, channel.post_limits[-1].name)
        if wait := max(webhook.wait(now), unannounced.wait(now)):
            raise RateLimited(math.ceil(wait * 1000) / 1000, blamed(channel, posting))
        for limit in self._address, webhook, unannounced:
            limit.take(now)
        return webhook.wait(now)


class Matrix(Platform):
    """One user of Synapse, under its `rc_message`."""

    name = "matrix"
    refusal_seconds = 0.5

    def __init__(self, per_second: float = 0.2, burst: int = 10) -> None:
        super().__init__()
        self.limit = TokenBucket(per_second, burst)

    def admit(self, channel: Channel, posting: bool, now: float) -> float:
        if wait := self.limit.wait(now):
            raise RateLimited(int(wait * 1000) / 1000, blamed(channel, posting))
        self.limit.take(now)
        return 0


def blamed(channel: Channel, posting: bool) -> str:
    """The limit that each adapter names when a 429 does not say which it was."""
    return (channel.post_limits if posting else channel.edit_limits)[0].name


class Call(NamedTuple):
    at: float
    posting: bool
    content: Content
    error: AdapterError | None


class Room:
    """One channel. To the relay it is an adapter, with the real one's limits and measure."""

    def __init__(self, platform: Platform, opening: Opening) -> None:
        self.destination, self.channel = opening.destination, opening.channel
        self.fullness = opening.adapter.fullness
        self.fault: Callable[[float, bool], AdapterError | None] = lambda now, posting: None
        """An error to answer with, before the platform's limits are asked."""
        self.calls: list[Call] = []
        self.messages: dict[str, Content] = {}
        self.first_shown: dict[str, float] = {}
        """When a reader could first see each text."""
        self._platform, self._random = platform, random.Random(self.destination.name)

    async def open(self) -> Channel:
        return self.channel

    async def post(self, post: Post) -> Receipt:
        wait = await self._request(True, post.key, post.content)
        threads = post.opens_thread and not isinstance(self._platform, Discord)
        return Receipt(post.key, post.key if threads else None, wait)

    async def upload(self, post: Post, data: bytes) -> Receipt:
        return await self.post(post)

    async def edit(self, key: str, ref: str, content: Content) -> Receipt:
        assert ref in self.messages
        return Receipt(ref, wait=await self._request(False, ref, content))

    async def delete(self, key: str, ref: str) -> Receipt:
        return await self.edit(key, ref, Content())

    async def _request(self, posting: bool, ref: str, content: Content) -> float:
        assert self.fullness(content) <= 1
        there, back = (self._random.uniform(*_TRAVEL_SECONDS) for _ in range(2))
        await asyncio.sleep(there)
        now = asyncio.get_running_loop().time()
        try:
            if fault := self.fault(now, posting):
                raise fault
            wait = self._platform.admit(self.channel, posting, now)
        except AdapterError as error:
            self.calls.append(Call(now, posting, content, error))
            await asyncio.sleep(back + self._platform.refusal_seconds)
            raise
        self.calls.append(Call(now, posting, content, None))
        self.messages[ref] = content
        for line in content.lines:
            self.first_shown.setdefault(line.text, now)
        await asyncio.sleep(back)
        return wait

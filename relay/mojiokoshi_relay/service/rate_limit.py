"""Keeps one key's requests inside the service's limit, on the event loop's clock."""

import asyncio
import math
from collections import deque

REQUESTS_PER_MINUTE = 120
# The service counts arrivals, which can be closer together than our departures were.
_MINUTE_SECONDS = 62


class Burst:
    """Lets `size` requests go at once, and then one in every `seconds`."""

    def __init__(self, size: int, seconds: float) -> None:
        self._size, self._seconds, self._due = size, seconds, -math.inf

    async def take(self) -> None:
        now = asyncio.get_running_loop().time()
        self._due = max(self._due, now) + self._seconds
        if (wait := self._due - now - self._size * self._seconds) > 0:
            await asyncio.sleep(wait)


class RateLimit:
    def __init__(self) -> None:
        self.listing = Burst(20, 1)
        """The limit on listing sessions, which leaves a third of the key's limit for tokens."""
        self._sent: deque[float] = deque(maxlen=REQUESTS_PER_MINUTE)
        self._held_until = -math.inf
        self._turn = asyncio.Lock()

    async def take(self) -> None:
        """Waits, first come first served, until a request may go."""
        now = asyncio.get_running_loop().time
        async with self._turn:
            # A `hold` can come while we sleep. Timers may fire a clock tick early.
            while (wait := self._free_at() - now()) > 0:
                await asyncio.sleep(max(wait, 0.001))
            self._sent.append(now())

    def hold(self, seconds: float) -> None:
        self._held_until = max(self._held_until, asyncio.get_running_loop().time() + seconds)

    def _free_at(self) -> float:
        if len(self._sent) < REQUESTS_PER_MINUTE:
            return self._held_until
        return max(self._held_until, self._sent[0] + _MINUTE_SECONDS)

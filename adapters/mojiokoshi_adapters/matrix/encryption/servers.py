"""Asks about each server's users apart, so that a server that is slow or down holds up no other."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable

from mojiokoshi_adapters.matrix.client import server_of
from mojiokoshi_relay.adapter import AdapterError

RETRY_SECONDS = 60
_PATIENCE_SECONDS = 2
# Synapse runs ten key queries of a device at a time, and our own server's must not have to queue.
_MOST_AT_ONCE = 8


class ByServer:
    """Calls `request` with each server's users, and takes an `AdapterError` to mean no answer."""

    def __init__(self, own_server: str, request: Callable[[list[str]], Awaitable[None]]) -> None:
        self._own_server, self._request = own_server, request
        self._running: dict[str, asyncio.Task[None]] = {}
        self._failed_at: dict[str, float] = {}
        self._turns = asyncio.Semaphore(_MOST_AT_ONCE)

    async def ask(self, users: Iterable[str]) -> None:
        """Asks about `users`. Only our own server's failure raises; other requests may run on."""
        by_server = defaultdict(list)
        for user in users:
            by_server[server_of(user)].append(user)
        if local := by_server.pop(self._own_server, None):
            await self._request(local)
        awaited = []
        for server, remote in by_server.items():
            failed_at = self._failed_at.get(server)
            rests = failed_at is not None and time.monotonic() < failed_at + RETRY_SECONDS
            if not (rests or server in self._running):
                self._running[server] = asyncio.create_task(self._try(server, remote))
                if failed_at is None:
                    awaited.append(self._running[server])
        if awaited:
            await asyncio.wait(awaited, timeout=_PATIENCE_SECONDS)

    async def _try(self, server: str, users: list[str]) -> None:
        try:
            async with self._turns:
                await self._request(users)
            self._failed_at.pop(server, None)
        except AdapterError:
            self._failed_at[server] = time.monotonic()
        finally:
            del self._running[server]

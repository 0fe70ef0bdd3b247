"""The app-level token, which opens the socket that commands come over."""

import asyncio
import hashlib
import math
import time
from contextlib import suppress
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import aiohttp

from mojiokoshi_adapters.slack.api import Api, expected_shape
from mojiokoshi_relay.adapter import NotSent, RateLimited

# Slack promises only one apps.connections.open a minute.
OPEN_EVERY_SECONDS = 60


@dataclass
class _Check:
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    passed_at: float = -math.inf


# Destinations that share a token share its check, or they would spend what the listener needs.
_checks: WeakKeyDictionary[aiohttp.ClientSession, dict[str, _Check]] = WeakKeyDictionary()


class AppToken:
    def __init__(self, token: str, api_url: str, http: aiohttp.ClientSession) -> None:
        self.api = Api(token, api_url, http, app_level=True)
        self.digest = hashlib.sha256(token.encode()).hexdigest()[:32]
        self._check = _checks.setdefault(http, {}).setdefault(self.digest, _Check())

    async def socket_url(self) -> str:
        reply = await self.api.read("apps.connections.open")
        with expected_shape():
            return str(reply.body["url"])

    async def check(self) -> None:
        """Raises only if Slack refuses the token: a passing fault must not hold up the minutes."""
        async with self._check.lock:
            if time.monotonic() - self._check.passed_at >= OPEN_EVERY_SECONDS:
                with suppress(NotSent, RateLimited):
                    await self.socket_url()
                self._check.passed_at = time.monotonic()

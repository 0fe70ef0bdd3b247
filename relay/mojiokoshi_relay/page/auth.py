"""The one secret that opens the web page, and all that is derived from it."""

import asyncio
import contextlib
import hmac
import secrets
import time

from mojiokoshi_relay.store import page
from mojiokoshi_relay.store.side_connection import SideConnection
from mojiokoshi_relay.util.errors import FixNeeded

TICKET_SECONDS = 120

_LOOK_SECONDS = 1


def sign_in_url(secret: str, address: str, web_url: str | None) -> str:
    # A proxy would log a query, but is never sent what follows a #.
    return f"{web_url}/sign-in#token={secret}" if web_url else f"{address}/sign-in?token={secret}"


def one_time_url(url: str, now: float) -> str:
    """A sign-in URL with a ticket in place of its secret. A ticket works once, and soon expires."""
    place, _, secret = url.rpartition("token=")
    claim = f"{secrets.token_hex(16)}.{int(now) + TICKET_SECONDS}"
    return f"{place}token={claim}.{derived(secret, f'ticket {claim}')}"


def derived(secret: str, purpose: str) -> str:
    """It tells nothing of the secret, and changes with it."""
    return hmac.new(secret.encode(), purpose.encode(), "sha256").hexdigest()


def is_same(given: str, expected: str) -> bool:
    return bool(expected) and given.isascii() and hmac.compare_digest(given, expected)


class SignIn:
    def __init__(self, store: SideConnection, address: str, web_url: str | None) -> None:
        self.address, self.web_url, self._store = address, web_url, store
        self.secret = ""
        """Empty until the store has answered. Nobody can sign in before that."""

    @property
    def url(self) -> str:
        return sign_in_url(self.secret, self.address, self.web_url)

    def token(self, purpose: str) -> str:
        return self.secret and derived(self.secret, purpose)

    def is_ticket(self, given: str) -> bool:
        """Whether it was made from the secret. It may be used or expired."""
        claim, _, proof = given.rpartition(".")
        return given.isascii() and is_same(proof, self.token(f"ticket {claim}"))

    async def redeem(self, ticket: str) -> bool:
        """For what `is_ticket`. True once at most."""
        nonce, until, _ = ticket.split(".")
        in_time = time.time() < int(until)
        return in_time and await self._store.run(page.use_ticket, nonce, int(until))

    async def start(self) -> None:
        self.secret = await self._store.run(page.note_served, self.address)

    async def renew(self) -> None:
        """Every browser is signed out, and the old URL is void."""
        self.secret = await self._store.run(page.renew)

    async def refresh(self) -> None:
        """Another process may have renewed it. While the store fails, the last one holds."""
        with contextlib.suppress(FixNeeded):
            if not (before := self.secret):
                return await self.start()
            stored = await self._store.run(page.secret)
            # A renewal in this process may have overtaken the reading.
            if self.secret == before:
                self.secret = stored or ""

    async def keep_fresh(self) -> None:
        while True:
            await self.refresh()
            await asyncio.sleep(_LOOK_SECONDS)

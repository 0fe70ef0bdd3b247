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
    """Replaces a sign-in URL's secret with a ticket, which works once and soon expires."""
    place, _, secret = url.rpartition("token=")
    claim = f"{secrets.token_hex(16)}.{int(now) + TICKET_SECONDS}"
    return f"{place}token={claim}.{derived(secret, f'ticket {claim}')}"


def derived(secret: str, purpose: str) -> str:
    """Gives a token for one purpose. The token hides the secret, and changes with it."""
    return hmac.new(secret.encode(), purpose.encode(), "sha256").hexdigest()


def is_same(given: str, expected: str) -> bool:
    return bool(expected) and given.isascii() and hmac.compare_digest(given, expected)


class SignIn:
    def __init__(self, store: SideConnection, address: str, web_url: str | None) -> None:
        self.address, self.web_url, self._store = address, web_url, store
        self.secret = ""
        """The sign-in secret. It is empty, and nobody can sign in, until the store answers."""

    @property
    def url(self) -> str:
        return sign_in_url(self.secret, self.address, self.web_url)

    def token(self, purpose: str) -> str:
        return self.secret and derived(self.secret, purpose)

    def is_ticket(self, given: str) -> bool:
        """Tells whether `given` is a ticket made from the secret, even a used or expired one."""
        claim, _, proof = given.rpartition(".")
        return given.isascii() and is_same(proof, self.token(f"ticket {claim}"))

    async def redeem(self, ticket: str) -> bool:
        """Uses up a ticket that passed `is_ticket`. Gives False if it is used or expired."""
        nonce, until, _ = ticket.split(".")
        in_time = time.time() < int(until)
        return in_time and await self._store.run(page.use_ticket, nonce, int(until))

    async def start(self) -> None:
        self.secret = await self._store.run(page.note_served, self.address)

    async def renew(self) -> None:
        """Makes a new secret, which signs every browser out and voids the old URL."""
        self.secret = await self._store.run(page.renew)

    async def refresh(self) -> None:
        """Rereads the secret, which another process may renew. A failing store changes nothing."""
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

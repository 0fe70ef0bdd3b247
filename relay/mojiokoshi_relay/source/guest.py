"""A subscription made from a link, before it is known which session the link is for."""

import asyncio
import time
from collections.abc import Sequence
from typing import NamedTuple

from mojiokoshi_relay.source.link import Link
from mojiokoshi_relay.source.reconnect import Stop
from mojiokoshi_relay.source.shapes import Report
from mojiokoshi_relay.source.speech import Speech
from mojiokoshi_relay.source.subscriber import Connect, Listener, subscribe
from mojiokoshi_relay.transcript import key_of


class Greeting(NamedTuple):
    session_id: str
    named: bool
    """False if the service gave no id, so that this one is made from the token."""
    first_spoken_at: float


class Guest:
    """A `Listener` that holds the first welcome until it is told whom to pass everything to."""

    def __init__(self, link: Link, connect: Connect, report: Report) -> None:
        loop = asyncio.get_running_loop()
        self.link, self.rejected = link, report
        self._greeting: asyncio.Future[Greeting] = loop.create_future()
        self._listener: asyncio.Future[Listener] = loop.create_future()
        self.subscription = loop.create_task(subscribe(link.subscribe_url, link, self, connect))

    async def greeting(self) -> Greeting | Stop:
        either: list[asyncio.Future[Greeting] | asyncio.Future[Stop]]
        either = [self._greeting, self.subscription]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return self._greeting.result() if self._greeting.done() else self.subscription.result()

    async def hand_over(self, listener: Listener) -> Stop:
        self._listener.set_result(listener)
        return await self.subscription

    async def welcomed(self, session_id: str | None, recent: Sequence[Speech]) -> None:
        if not self._greeting.done():
            starts = (speech.started_at for speech in recent if not speech.relative)
            name = session_id or f"link-{key_of(self.link.token):x}"
            self._greeting.set_result(Greeting(name, bool(session_id), min([time.time(), *starts])))
        await (await self._listener).welcomed(session_id, recent)

    async def heard(self, speech: Speech) -> None:
        await self._listener.result().heard(speech)

    def dropped(self, last_heard_at: float) -> None:
        self._listener.result().dropped(last_heard_at)

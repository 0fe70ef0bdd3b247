"""A subscription made from a link, before it is known which session the link is for."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from mojiokoshi_relay.model.transcript import UNNAMED_PREFIX, Clock, key_of
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.service.parsing import Report
from mojiokoshi_relay.service.reconnect import Stop
from mojiokoshi_relay.service.subscriber import Connect, Listener, subscribe
from mojiokoshi_relay.source.speech import Speech


class Greeting(NamedTuple):
    session_id: str
    named: bool
    """False if the service gave no id, so that this one is made from the token."""
    first_spoken_at: float


class Guest:
    """A `Listener` that holds the first welcome until it is told whom to pass everything to."""

    def __init__(self, link: Link, connect: Connect, report: Report, clock: Clock) -> None:
        loop = asyncio.get_running_loop()
        self.link, self.rejected, self._clock = link, report, clock
        self._names: list[tuple[str, str]] = []
        self._greeting: asyncio.Future[Greeting] = loop.create_future()
        self._listener: asyncio.Future[Listener] = loop.create_future()
        listening = subscribe(link.subscribe_url, link, self, connect, clock)
        self.subscription = loop.create_task(listening)

    async def greeting(self) -> Greeting | Stop:
        either: list[asyncio.Future[Greeting] | asyncio.Future[Stop]]
        either = [self._greeting, self.subscription]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        return self._greeting.result() if self._greeting.done() else self.subscription.result()

    async def hand_over(self, listener: Listener) -> Stop:
        for name in self._names:
            listener.named(*name)
        self._listener.set_result(listener)
        return await self.subscription

    async def welcomed(self, session_id: str | None, recent: Sequence[Speech]) -> None:
        if not self._greeting.done():
            starts = (speech.started_at for speech in recent if not speech.relative)
            name = session_id or f"{UNNAMED_PREFIX}{key_of(self.link.token):x}"
            first = min([self._clock(), *starts])
            self._greeting.set_result(Greeting(name, bool(session_id), first))
        await (await self._listener).welcomed(session_id, recent)

    async def heard(self, speech: Speech) -> None:
        await self._listener.result().heard(speech)

    def named(self, speaker_id: str, display_name: str) -> None:
        if self._listener.done():
            self._listener.result().named(speaker_id, display_name)
        else:
            self._names.append((speaker_id, display_name))

    def dropped(self, last_heard_at: float) -> None:
        self._listener.result().dropped(last_heard_at)

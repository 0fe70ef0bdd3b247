"""Plays the sample meeting: to a relay whose store is then thrown away, or to the running one."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from mojiokoshi_relay.actions import links
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.config.selection import Selection
from mojiokoshi_relay.daemon.one_off import delivered
from mojiokoshi_relay.daemon.process import run_until_signal
from mojiokoshi_relay.daemon.relay import Relay
from mojiokoshi_relay.demo import sample
from mojiokoshi_relay.demo.service import StandIn
from mojiokoshi_relay.demo.session import StandInSession
from mojiokoshi_relay.model.links import StoredLink
from mojiokoshi_relay.model.transcript import SAMPLE_PREFIX, Session
from mojiokoshi_relay.store import adapter_state
from mojiokoshi_relay.store.side_connection import SideConnection
from mojiokoshi_relay.util import problems, proxies
from mojiokoshi_relay.util.secret import Secret
from mojiokoshi_relay.util.translation import Text
from mojiokoshi_relay.util.waiting import Tasks

_SOURCE = "demo"
_PATIENCE_SECONDS = 20
_MOST_SAMPLES = 3


class Samples:
    """Plays the sample to the running relay, as a meeting that came by link."""

    def __init__(self, speed: float = 1) -> None:
        self._speed, self._tasks, self._playing = speed, Tasks(), 0

    async def relay(
        self, store: SideConnection, config: Config, source: str | None, to: Sequence[str]
    ) -> Session:
        """Starts the sample meeting. Returns once the meeting is stored, while it plays on."""
        if self._playing >= _MOST_SAMPLES:
            raise problems.TOO_MANY_SAMPLES.error(most=_MOST_SAMPLES)
        self._playing += 1
        async with AsyncExitStack() as stack:
            stack.callback(self._played)
            service = await stack.enter_async_context(StandIn())
            session = StandInSession(SAMPLE_PREFIX + secrets.token_hex(6), time.time(), {})
            service.sessions[session.id] = session
            link = StoredLink(service.base_url, session.id, is_sample=True)
            title = Text("Sample meeting: {title}", title=sample.TITLE)
            asked = links.planned(config, link, title.translated(config.top.language), source, to)
            stored = await links.until_taken(store, asked)
            self._tasks.spawn(self._play(session, stack.pop_all()))
        # This lets the task start, so that it owns the stand-in before anything can cancel it.
        await asyncio.sleep(0)
        return stored

    async def aclose(self) -> None:
        """Cuts short the samples that are playing. Their meetings end."""
        await self._tasks.cancel()

    async def _play(self, session: StandInSession, stand_in: AsyncExitStack) -> None:
        async with stand_in:
            await sample.play(session, sample.SAMPLE, self._speed)
            session.end()
            # The end has yet to be written to the socket.
            await asyncio.sleep(1 / self._speed)

    def _played(self) -> None:
        self._playing -= 1


async def show(config: Config, speed: float) -> None:
    """Plays the sample to all of `config`'s destinations, whatever their source or filter."""
    # No proxy can reach the stand-in, and the console needs none at all.
    local = all(each.adapter_name == "console" for each in config.destinations.values())
    proxies.exempt("*" if local else "127.0.0.1")
    async with StandIn() as service:

        async def play(relay: Relay) -> None:
            relay.keep_secret = partial(_keep_in_real_store, config)
            session = StandInSession(_SOURCE, time.time(), {"title": sample.TITLE})
            service.sessions[session.id] = session
            # A running daemon may be listening for /minutes, and must not lose commands to us.
            await relay.start(takes_commands=False)
            await relay.discover()
            await session.subscribed()
            played = relay.sources[_SOURCE].meetings.get(session.id)
            await _while_anyone_listens(relay, sample.play(session, sample.SAMPLE, speed))
            session.end()
            await delivered(relay, played, _PATIENCE_SECONDS)

        with TemporaryDirectory(prefix="moji-relay-") as folder:
            await run_until_signal(_staged(config, service, Path(folder)), play)


async def _keep_in_real_store(config: Config, adapter: str, name: str, value: str) -> str | None:
    """Keeps an adapter's secret in the real store, since what it publishes outlasts the demo."""
    # No store is created, since the relay's may be elsewhere.
    with SideConnection(config.store_location(), create=False) as store:
        if store.is_missing:
            return None
        return await store.run(adapter_state.keep, adapter, name, value)


async def _while_anyone_listens(relay: Relay, speaking: Awaitable[None]) -> None:
    """Awaits `speaking`, but stops it once every destination is parked and nothing is shown."""
    task, workers = asyncio.ensure_future(speaking), relay.workers.values()
    try:
        while not all(worker.health.record.state == "parked" for worker in workers):
            await asyncio.wait([task], timeout=0.2)
            if task.done():
                return task.result()
    finally:
        task.cancel()


def _staged(config: Config, service: StandIn, folder: Path) -> Config:
    everything = Selection({}, [], config.zone)
    return replace(
        config,
        top=config.top.model_copy(update={"store": str(folder / "demo.db")}),
        sources={_SOURCE: SourceKeys(api_key=Secret("any"), base_url=service.base_url)},
        destinations={
            name: replace(destination, source=_SOURCE, selection=everything)
            for name, destination in config.destinations.items()
        },
    )

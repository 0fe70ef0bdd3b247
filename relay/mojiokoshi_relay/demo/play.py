"""Plays the sample meeting through the real pipeline, with a store that is then thrown away."""

import asyncio
import time
from collections.abc import Awaitable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from mojiokoshi_relay.app.daemon import run_until_signal
from mojiokoshi_relay.app.join import delivered
from mojiokoshi_relay.app.relay import Relay
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.config.selection import Selection
from mojiokoshi_relay.demo import sample
from mojiokoshi_relay.demo.service import StandIn
from mojiokoshi_relay.demo.session import StandInSession
from mojiokoshi_relay.store import adapter_state
from mojiokoshi_relay.util import proxies
from mojiokoshi_relay.util.secret import Secret

_SOURCE = "demo"
_PATIENCE_SECONDS = 20


async def show(config: Config, speed: float) -> None:
    """To all of `config`'s destinations, whatever their source, `match` and `hours`."""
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
    """What an adapter publishes with a secret outlasts the demo's own store."""
    return await adapter_state.keep_beside(config.store_location(), adapter, name, value)


async def _while_anyone_listens(relay: Relay, speaking: Awaitable[None]) -> None:
    """With every destination parked there is nothing to watch, only an error to wait for."""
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

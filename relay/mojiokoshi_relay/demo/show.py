"""Plays the sample meeting through the real pipeline, with a store that is then thrown away."""

import os
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.daemon import run_until_signal
from mojiokoshi_relay.demo import meeting
from mojiokoshi_relay.demo.service import StandIn
from mojiokoshi_relay.relay import Relay
from mojiokoshi_relay.secret import Secret
from mojiokoshi_relay.selection import Selection
from mojiokoshi_relay.transcript import key_of
from mojiokoshi_relay.visits import delivered

_SOURCE = "demo"
_PATIENCE_SECONDS = 20


async def show(config: Config, speed: float) -> None:
    """To all of `config`'s destinations, whatever their source, `match` and `hours`."""
    # A proxy cannot reach the stand-in.
    if any(name.lower().endswith("_proxy") for name in os.environ):
        spared = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
        os.environ["no_proxy"] = ",".join(filter(None, [spared, "127.0.0.1"]))

    async with StandIn() as service:

        async def play(relay: Relay) -> None:
            session = service.start_session(meeting.TITLE)
            # A running daemon may be listening for /minutes, and must not lose commands to us.
            await relay.start(takes_commands=False)
            await relay.discover()
            await session.subscribed()
            played = relay.sources[_SOURCE].roll.get(key_of(_SOURCE, session.id))
            await meeting.play(session, meeting.SAMPLE, speed)
            session.end()
            await delivered(relay, played, _PATIENCE_SECONDS)

        with TemporaryDirectory(prefix="moji-relay-") as folder:
            await run_until_signal(_staged(config, service, Path(folder)), play)


def _staged(config: Config, service: StandIn, folder: Path) -> Config:
    everything = Selection({}, [], config.zone)
    return replace(
        config,
        top=config.top.model_copy(update={"store": str(folder / "demo.db")}),
        sources={_SOURCE: SourceKeys(api_key=Secret(service.api_key), base_url=service.base_url)},
        destinations={
            name: replace(destination, source=_SOURCE, selection=everything)
            for name, destination in config.destinations.items()
        },
    )

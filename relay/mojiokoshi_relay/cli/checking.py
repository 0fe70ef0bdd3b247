"""`check`: tries everything that a config names, and posts nothing."""

import asyncio
import sys
from collections.abc import Awaitable, Iterator, Sequence
from pathlib import Path

from mojiokoshi_relay.cli.common import can_write, configured, service_api
from mojiokoshi_relay.config import Config, Destination
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.connections import Connections, open_connections
from mojiokoshi_relay.delivery.calls import guarded
from mojiokoshi_relay.problems import AdapterError, NeedsOperator, UsageError, explained
from mojiokoshi_relay.secret import Secret
from mojiokoshi_relay.server import verifier
from mojiokoshi_relay.source.reconnect import Stop
from mojiokoshi_relay.source.refusal import ServiceError
from mojiokoshi_relay.source.speech import Speech
from mojiokoshi_relay.source.subscriber import subscribe
from mojiokoshi_relay.store.keeper import visit
from mojiokoshi_relay.text import label

_WELCOME_SECONDS, _LISTEN_SECONDS = 10, 3


def check(file: Path, offline: bool) -> None:
    config = configured(file)
    warn(config)
    if offline and (faults := list(_unreadable_secrets(config))):
        raise UsageError("\n".join(faults))
    print(f"ok       config {file}")
    if not (offline or asyncio.run(try_all(config))):
        sys.exit(1)


def warn(config: Config) -> None:
    for warning in config.warnings:
        print(f"warning  {warning}")


async def try_all(config: Config) -> bool:
    async with open_connections() as connections:
        trials: dict[str, Awaitable[str]] = {"store": asyncio.to_thread(_try_store, config)}
        for name, keys in config.sources.items():
            trials[f"source {name}"] = _try_source(keys, connections)
        for name, destination in config.destinations.items():
            trials[f"destination {name}"] = _try_destination(destination, connections)
        started = {subject: asyncio.ensure_future(trial) for subject, trial in trials.items()}
        return all([await _reported(subject, trial) for subject, trial in started.items()])


async def _reported(subject: str, trial: Awaitable[str]) -> bool:
    try:
        print(f"ok       {subject}: {label(await trial, 500)}", flush=True)
    except AdapterError as error:
        fix = "check its address and this computer's connection, then try again"
        print(f"FAILED   {subject}: {explained(error, fix)}", flush=True)
        return False
    return True


def _unreadable_secrets(config: Config) -> Iterator[str]:
    for place, value in config.values():
        try:
            if isinstance(value, Secret):
                verifier(value) if place.endswith(".webhook_secret") else value.reveal()
        except NeedsOperator as problem:
            yield f"{place}: {explained(problem)}"


def _try_store(config: Config) -> str:
    location = config.store_location()
    if isinstance(location, Path) and not can_write(location):
        raise NeedsOperator(
            f"cannot write to {location}", "set `store` to a file in a folder that you can write to"
        )
    with visit(location, create=False):
        return str(location) if isinstance(location, Path) else "PostgreSQL"


async def _try_destination(destination: Destination, connections: Connections) -> str:
    return (await guarded(destination.adapter(connections.platforms).open())).name


async def _try_source(keys: SourceKeys, connections: Connections) -> str:
    if keys.api_key is None:
        return "it has no api_key, so only `join` can use it"
    if keys.webhook_secret:
        verifier(keys.webhook_secret)
    ear = _Ear()
    api = service_api(connections, keys, ear.rejected)
    live = [info async for info in api.sessions(active_only=True)]
    heard = False
    if live:
        tokens, connect = api.tokens(live[0].session_id), connections.service.connect
        heard = await _listen(subscribe(keys.socket_url, tokens, ear, connect), ear)
    if ear.faults:
        raise NeedsOperator(
            f"the service's messages do not fit our models ({'; '.join(list(ear.faults)[:5])})",
            "upgrade mojiokoshi-relay, or report this line as a bug",
        )
    if not heard:
        return "the key works; no session is live, so none was listened to"
    return f"the key works; a live session's messages fit our models (lines heard: {ear.lines})"


async def _listen(subscription: Awaitable[Stop], ear: "_Ear") -> bool:
    """False if the session ended before it could be heard."""
    listening = asyncio.ensure_future(subscription)
    listening.add_done_callback(lambda _: ear.answered.cancel())
    await asyncio.wait([ear.answered], timeout=_WELCOME_SECONDS)
    if welcomed := ear.answered.done() and not ear.answered.cancelled():
        await asyncio.wait([listening], timeout=_LISTEN_SECONDS)
    if listening.cancel():
        await asyncio.wait([listening])
        if not (welcomed or ear.faults):
            raise ServiceError("the key works, but no welcome came on the session's socket")
    elif (stop := listening.result()) is not Stop.ENDED:
        raise NeedsOperator(f"the socket said {stop.value}", stop.fix)
    return welcomed


class _Ear:
    def __init__(self) -> None:
        self.answered: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.faults: dict[str, None] = {}
        self.lines = 0

    async def welcomed(self, session_id: str | None, recent: Sequence[Speech]) -> None:
        self.lines += len(recent)
        if not self.answered.done():
            self.answered.set_result(None)

    async def heard(self, speech: Speech) -> None:
        self.lines += 1

    def named(self, speaker_id: str, display_name: str) -> None:
        """A check excludes nobody."""

    def dropped(self, last_heard_at: float) -> None:
        """The subscriber reconnects by itself, and a check keeps no record with a gap to mark."""

    def rejected(self, problem: str) -> None:
        self.faults[problem] = None

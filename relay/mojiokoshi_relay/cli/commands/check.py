"""`check`: tries everything that a config names, and posts nothing."""

import asyncio
import errno
import sys
from collections.abc import Awaitable, Iterator, Sequence
from pathlib import Path

from mojiokoshi_relay.adapter import Adapter, Channel, Reporter, Uploader
from mojiokoshi_relay.app.connections import Connections, open_connections
from mojiokoshi_relay.app.web.server import verifier
from mojiokoshi_relay.cli.common import can_write, configured, service_api
from mojiokoshi_relay.config import Config, Destination
from mojiokoshi_relay.config.adapters import broken, contained
from mojiokoshi_relay.config.keys import Address, SourceKeys
from mojiokoshi_relay.delivery.adapter_calls import guarded
from mojiokoshi_relay.model.transcript import Utterance
from mojiokoshi_relay.service.errors import ServiceError
from mojiokoshi_relay.service.reconnect import Stop
from mojiokoshi_relay.store import database
from mojiokoshi_relay.store.database import transaction
from mojiokoshi_relay.store.lock import has_active_relay, lock_file
from mojiokoshi_relay.util.disk import no_room, shortage
from mojiokoshi_relay.util.errors import AdapterError, NeedsOperator, UsageError, explained
from mojiokoshi_relay.util.secret import Secret
from mojiokoshi_relay.util.text import short_name

_WELCOME_SECONDS, _LISTEN_SECONDS = 10, 3
_EXTRAS = {
    "commands": "commands are off",
    "files": "attaching the transcript is off",
    "search": "searching the channel is off",
}


class _Faults(AdapterError):
    """Several of one subject, each with a line of its own."""

    def __init__(self, faults: Sequence[AdapterError]) -> None:
        self.faults = faults


def check(file: Path, offline: bool) -> None:
    config = configured(file)
    warn(config)
    if offline and (faults := [*_unreadable_secrets(config), *_broken_adapters(config)]):
        raise UsageError("\n".join(faults))
    print(f"ok       config {file}")
    if not (offline or asyncio.run(try_all(config))):
        sys.exit(1)


def warn(config: Config) -> None:
    for warning in config.warnings:
        print(f"warning  {warning}")


async def try_all(config: Config) -> bool:
    async with open_connections() as connections:
        store = asyncio.ensure_future(asyncio.to_thread(_try_store, config))
        trials: dict[str, Awaitable[str]] = {"store": store}
        if address := config.top.listen:
            trials["listen"] = _try_listen(address, config, store)
        if not config.sources:
            print("warning  sources: there is none, so `join` works but `run` does not")
        for name, keys in config.sources.items():
            trials[f"source {name}"] = _try_source(keys, connections)
        for name, destination in config.destinations.items():
            trials[f"destination {name}"] = _try_destination(destination, connections)
        started = {subject: asyncio.ensure_future(trial) for subject, trial in trials.items()}
        return all([await _reported(subject, trial) for subject, trial in started.items()])


async def _reported(subject: str, trial: Awaitable[str]) -> bool:
    try:
        print(f"ok       {subject}: {short_name(await trial, 500)}", flush=True)
    except AdapterError as error:
        fix = "check its address and this computer's connection, then try again"
        for fault in error.faults if isinstance(error, _Faults) else [error]:
            print(f"FAILED   {subject}: {short_name(explained(fault, fix), 2000)}", flush=True)
        return False
    return True


def _unreadable_secrets(config: Config) -> Iterator[str]:
    for place, value in config.values():
        try:
            if isinstance(value, Secret):
                verifier(value) if place.endswith(".webhook_secret") else value.reveal()
        except NeedsOperator as problem:
            yield f"{place}: {explained(problem)}"


def _broken_adapters(config: Config) -> Iterator[str]:
    for name, destination in config.destinations.items():
        if isinstance(fault := destination.adapter_class, NeedsOperator):
            yield f"destinations.{name}.adapter: {explained(fault)}"


def _try_store(config: Config) -> str:
    location = config.store_location()
    if not isinstance(location, Path):
        with transaction(location) as db:
            database.try_writing(db)
        return "PostgreSQL"
    for file in (location, lock_file(location)):
        if not can_write(file):
            raise NeedsOperator(
                f"cannot write to {file}",
                "run as the user who owns it, or set `store` to a file in a folder that you can "
                "write to",
            )
    if words := shortage(location):
        raise no_room(database.name_of(location), words)
    with transaction(location, create=False):
        return str(location)


async def _try_listen(address: Address, config: Config, store: Awaitable[str]) -> str:
    place, loop = f"{address.host}:{address.port}", asyncio.get_running_loop()
    try:
        (await loop.create_server(asyncio.Protocol, *address, start_serving=False)).close()
    except OSError as error:
        fix = "give `listen` an address of this computer, and a port above 1023"
        if error.errno == errno.EADDRINUSE:
            # Two that open a new store at once could get in each other's way.
            await asyncio.gather(store, return_exceptions=True)
            if await asyncio.to_thread(_may_be_running, config):
                return f"{place} is in use, as it is while the relay runs"
            fix = "stop what is using that port, or change `listen`"
        raise NeedsOperator(f"cannot listen on {place} ({error.strerror})", fix) from None
    except UnicodeError:
        raise NeedsOperator(f"cannot listen on {place}", "correct the host's name") from None
    return place


def _may_be_running(config: Config) -> bool:
    try:
        with transaction(location := config.store_location(), create=False) as db:
            return has_active_relay(location, db)
    except NeedsOperator:
        # A daemon keeps its port while it waits for the store, whose own line says why.
        return True


async def _try_destination(destination: Destination, connections: Connections) -> str:
    adapter = destination.adapter(connections.platforms)
    channel = await guarded(_opened(destination, adapter))
    with contained(destination.adapter_name, "failed to give its warnings"):
        for warning in channel.warnings:
            print(
                f"warning  destination {destination.name}: {short_name(warning, 2000)}", flush=True
            )
    if not isinstance(adapter, Reporter):
        return channel.name
    wanted = destination.attach_transcript
    attaches = isinstance(adapter, Uploader) and (
        channel.attach_transcript if wanted is None else wanted
    )
    with contained(destination.adapter_name, "failed to report its problems"):
        faults = [
            NeedsOperator(f"posting works, but {_EXTRAS[extra]}: {problem}", problem.fix)
            for extra, problem in adapter.problems().items()
            if extra != "files" or attaches
        ]
    if faults:
        raise _Faults(faults)
    return channel.name


async def _opened(destination: Destination, adapter: Adapter) -> Channel:
    try:
        channel: object = await adapter.open()
    except SystemExit as error:
        raise broken(destination.adapter_name, "failed to open", error) from None
    if not isinstance(channel, Channel):
        raise broken(destination.adapter_name, "gave no Channel when it opened")
    return channel


async def _try_source(keys: SourceKeys, connections: Connections) -> str:
    faults: list[AdapterError] = []
    try:
        if keys.webhook_secret:
            verifier(keys.webhook_secret)
    except NeedsOperator as problem:
        faults.append(problem)
    try:
        verdict = await _try_key(keys, connections)
    except AdapterError as error:
        faults.append(error)
    if faults:
        raise _Faults(faults)
    return verdict


async def _try_key(keys: SourceKeys, connections: Connections) -> str:
    if keys.api_key is None:
        return "it has no api_key, so only `join` can use it"
    ear = _Listener()
    api = service_api(connections, keys, ear.rejected)
    live = [info async for info in api.sessions(active_only=True)]
    heard = False
    if live:
        heard = await _listen(api.listen(live[0].session_id, ear), ear)
    if ear.faults:
        raise NeedsOperator(
            f"the service's messages do not fit our models ({'; '.join(list(ear.faults)[:5])})",
            "upgrade mojiokoshi-relay, or report this line as a bug",
        )
    if not heard:
        return "the key works; no session is live, so none was listened to"
    return f"the key works; a live session's messages fit our models (lines heard: {ear.lines})"


async def _listen(subscription: Awaitable[Stop], ear: "_Listener") -> bool:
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


class _Listener:
    def __init__(self) -> None:
        self.answered: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self.faults: dict[str, None] = {}
        self.lines = 0

    async def welcomed(self, session_id: str | None, recent: Sequence[Utterance]) -> None:
        self.lines += len(recent)
        if not self.answered.done():
            self.answered.set_result(None)

    async def heard(self, utterance: Utterance) -> None:
        self.lines += 1

    def named(self, speaker_id: str, display_name: str) -> None:
        """A check excludes nobody."""

    def dropped(self, last_heard_at: float) -> None:
        """The subscriber reconnects by itself, and a check keeps no record with a gap to mark."""

    def rejected(self, problem: str) -> None:
        self.faults[problem] = None

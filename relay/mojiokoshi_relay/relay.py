"""Everything that runs while this process holds the store: sources, workers and housekeeping."""

import asyncio
import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import structlog

from mojiokoshi_relay.commands import ReaderCommands
from mojiokoshi_relay.config import Config, Destination
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.connections import Connections
from mojiokoshi_relay.delivery.worker import Commons, Worker
from mojiokoshi_relay.health import Health
from mojiokoshi_relay.source.clocks import Usage, day_of
from mojiokoshi_relay.source.source import Source, Surroundings
from mojiokoshi_relay.store import controls, endpoints, erasure, said
from mojiokoshi_relay.store.endpoints import DayUsage, Endpoint, Kind
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.tasks import Tasks
from mojiokoshi_relay.transcript import Clock, Pause, Session

ObserveLag = Callable[[Destination, bool, float], None]

log = structlog.get_logger()

_STOP_SECONDS = 10
_HOUSEKEEPING_SECONDS = 10


class Relay:
    def __init__(
        self,
        config: Config,
        store: Store,
        connections: Connections,
        clock: Clock = time.time,
        observe_lag: ObserveLag = lambda *_: None,
    ) -> None:
        self.store = store
        self.sources: dict[str, Source] = {}
        self.workers: dict[str, Worker] = {}
        self._config, self.connections = config, connections
        self._clock, self._observe_lag = clock, observe_lag
        self._tasks, self._discoveries = Tasks(), Tasks()
        self._pauses: dict[tuple[str, str], list[Pause]] = {}
        self._cues: dict[str, float] = {}
        self._records: dict[tuple[Kind, str], Endpoint] = {}
        store.on_controls = self._controlled

    async def start(self, takes_commands: bool = True) -> None:
        """Takes up what the store says is unfinished. Sessions come by `discover`, or a link."""
        config, store, clock, spawn = self._config, self.store, self._clock, self._tasks.spawn
        self._records, usage, unfinished = await asyncio.gather(
            store.run(endpoints.all_endpoints),
            store.run(endpoints.usage_on, day := day_of(clock(), config.zone)),
            store.run(said.unfinished_sessions),
        )
        commands = ReaderCommands(self.workers.values(), store, clock, spawn)
        commons = Commons(clock, commands.opened if takes_commands else lambda _: None)
        by_source: dict[str, dict[str, Worker]] = defaultdict(dict)
        for name, each in config.destinations.items():
            by_source[each.source][name] = self.workers[name] = self._worker(each, commons)
        grace = config.top.reconnect_grace_seconds
        around = Surroundings(self.connections.service, store, clock, config.zone, grace, spawn)
        for name, workers in by_source.items():
            self.sources[name] = Source(
                config.sources.get(name) or SourceKeys(),
                workers,
                partial(self._paused, "source", name),
                Usage(usage.get(name) or DayUsage(name, day), config.zone, store, clock),
                self._health("source", name),
                around,
            )
        await asyncio.gather(
            *(
                source.restore([session for session in unfinished if session.source == name])
                for name, source in self.sources.items()
            )
        )
        spawn(self._keep_house())
        for worker in self.workers.values():
            spawn(worker.run())

    async def discover(self) -> None:
        await self.store.run(endpoints.forget_others, "source", list(self.sources))
        await self.store.run(endpoints.forget_others, "destination", list(self.workers))
        unfinished = await self.store.run(said.unfinished_sessions)
        strays = [session for session in unfinished if session.source not in self._config.sources]
        for index, source in enumerate(self.sources.values()):
            await source.wind_up(strays)
            self._discoveries.spawn(source.discovery.run(lead=index / len(self.sources)))

    async def stop(self) -> None:
        """Lets each request in flight finish, and queues what is left to store."""
        await self._discoveries.cancel()
        for source in self.sources.values():
            source.slots.suspend()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_STOP_SECONDS):
                await asyncio.gather(*(each.in_flight.acquire() for each in self.workers.values()))
        await self.abort()

    async def abort(self) -> None:
        await asyncio.gather(self._discoveries.cancel(), self._tasks.cancel())
        for source in self.sources.values():
            source.slots.suspend()

    def _worker(self, destination: Destination, commons: Commons) -> Worker:
        return Worker(
            destination,
            destination.adapter(self.connections.platforms),
            self._health("destination", destination.name),
            partial(self._paused, "destination", destination.name),
            partial(self._observe_lag, destination),
            commons,
        )

    def _health(self, kind: Kind, name: str) -> Health:
        record = self._records.get((kind, name)) or Endpoint(kind, name, self._clock())
        return Health(record, self.store, self._clock)

    def _paused(self, scope: str, name: str) -> Sequence[Pause]:
        return self._pauses.get((scope, name), ())

    def _controlled(self, changed: controls.Controls) -> None:
        before, self._pauses = self._pauses, {}
        for pause in changed.pauses:
            self._pauses.setdefault((pause.scope, pause.name), []).append(pause)
        if self._pauses != before:
            for worker in self.workers.values():
                worker.refresh()
        for name, at in changed.cues.items():
            if at != self._cues.get(name) and name in self.sources:
                self.sources[name].discovery.cue()
        self._cues = changed.cues

    async def _keep_house(self) -> None:
        store, days, scrubbed = self.store, self._config.top.retention_days, False
        while True:
            for source in self.sources.values():
                source.end_unheard()
            await store.run(controls.end_lapsed, self._clock())
            while expired := await store.run(erasure.expired, self._clock(), days):
                for session, destinations in expired:
                    self._give_up(session, destinations)
                    await store.run(erasure.erase, session.key, self._clock())
                scrubbed = False
            scrubbed = scrubbed or await store.scrub()
            await asyncio.sleep(_HOUSEKEEPING_SECONDS)

    def _give_up(self, session: Session, destinations: Sequence[str]) -> None:
        if source := self.sources.get(session.source):
            source.give_up(session)
        cause = (
            f"session {session.session_id} was still undelivered {erasure.UNDELIVERED_DAYS} days "
            "past retention_days, and is erased"
        )
        for name in destinations:
            if worker := self.workers.get(name):
                worker.health.problem("dropped speech", cause, "mend parked destinations sooner")
            else:
                log.error("dropped speech", destination=name, cause=cause)

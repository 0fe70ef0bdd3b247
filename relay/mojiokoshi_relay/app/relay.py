"""Everything that runs while this process holds the store: each source with its destinations."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from mojiokoshi_relay.adapter import Channel
from mojiokoshi_relay.app.change_queue import ChangeQueue
from mojiokoshi_relay.app.connections import Connections
from mojiokoshi_relay.app.housekeeping import Housekeeping
from mojiokoshi_relay.app.reader_commands import ReaderCommands
from mojiokoshi_relay.app.renames import Renames
from mojiokoshi_relay.config import Config, Destination
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.delivery.destinations import Destinations
from mojiokoshi_relay.delivery.worker import DeliveryContext, Worker
from mojiokoshi_relay.model.health import REMOVED, STOPPED, HealthRecord, Kind
from mojiokoshi_relay.model.transcript import Clock
from mojiokoshi_relay.service.clock import MACHINE, MachineClocks, ServiceClock
from mojiokoshi_relay.source.meetings import SourceContext
from mojiokoshi_relay.source.pauses import Pauses
from mojiokoshi_relay.source.source import Source
from mojiokoshi_relay.source.usage import Usage, day_of
from mojiokoshi_relay.store import controls, health, transcripts
from mojiokoshi_relay.store.health import Health
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.util.waiting import Tasks, Wakeup

_STOP_SECONDS = 10


class Relay:
    _renames: Renames

    def __init__(
        self,
        config: Config,
        store: Store,
        connections: Connections,
        machine: MachineClocks = MACHINE,
        observe_lag: Callable[[Destination, bool, float], None] = lambda *_: None,
    ) -> None:
        self.store = store
        self.sources: dict[str, Source] = {}
        self.workers: dict[str, Worker] = {}
        self._config, self.connections = config, connections
        self._machine, self._observe_lag = machine, observe_lag
        self._tasks, self._discoveries = Tasks(), Tasks()
        self._pauses = Pauses(store, {*config.destinations, *config.left_out})
        self._commands: ReaderCommands | None = None
        self._polls_asked: dict[str, float] = {}
        self._records: dict[tuple[Kind, str], HealthRecord] = {}
        self._changes_asked = Wakeup()
        store.on_controls, store.steady = self._controlled, machine.steady

    async def start(
        self, takes_commands: bool = True, from_now: bool = False, waited: float = 0
    ) -> None:
        """Takes up what the store says is unfinished. Sessions come by `discover`, or a link.

        "Now" was `waited` seconds ago, when the process began to wait for the store.
        """
        config, store, spawn = self._config, self.store, self._tasks.spawn
        self._records, unfinished, interrupted, latest = await asyncio.gather(
            store.run(health.all_records),
            store.run(transcripts.unfinished_sessions),
            store.run(transcripts.interrupted_sessions),
            store.run(transcripts.latest),
        )
        stored = {name: each for (kind, name), each in self._records.items() if kind != "source"}
        for name in config.left_out & stored.keys():
            if stored[name].state not in (REMOVED, "parked"):
                store.save(replace(stored[name], state=STOPPED))
        self._renames = Renames(config, stored, self.workers, self.sources, store)
        await self._renames.start()
        if takes_commands:
            self._commands = ReaderCommands(self.workers.values(), store, self._machine.wall, spawn)
        grace, network = config.top.reconnect_grace_seconds, self.connections.service
        context = SourceContext(
            network, store, self._pauses, config.zone, grace, spawn, config.sources.keys(), latest
        )
        by_source: dict[str, list[Destination]] = defaultdict(list)
        for destination in config.destinations.values():
            by_source[destination.source].append(destination)
        delivery = DeliveryContext(self._opened, self._observe_lag)
        await asyncio.gather(*(self._add(*each, delivery, context) for each in by_source.items()))
        if from_now:
            await asyncio.gather(
                *(each.pauses.skip_unheard(waited) for each in self.sources.values())
            )
            self.note_stop_by_hand(False)
        for session in interrupted:
            if source := self.sources.get(session.source):
                source.discovery.interrupted[session.session_id] = session.started_at
        await asyncio.gather(
            *(
                source.start([session for session in unfinished if session.source == name])
                for name, source in self.sources.items()
            )
        )
        queue = ChangeQueue(config, self.sources, self.workers, context)
        # Before anything is sent, since a backlog may hold words that are to be erased.
        if await self._changes_asked.wait(0) and not await queue.make_all():
            self._changes_asked.set()
        spawn(queue.run(self._changes_asked))
        days = config.top.retention_days
        spawn(Housekeeping(self.sources, self.workers, self._renames, store, days).run())
        for worker in self.workers.values():
            spawn(worker.run())
        await self._renames.until_told_apart()

    async def discover(self) -> None:
        self.note_stop_by_hand(False)
        await self.store.run(health.forget_other_sources, list(self.sources))
        unfinished = await self.store.run(transcripts.unfinished_sessions)
        strays = [session for session in unfinished if session.source not in self._config.sources]
        for index, (name, source) in enumerate(self.sources.items()):
            await source.restore(strays)
            source.discovery.sweep_waits = partial(self._renames.is_undecided, name)
            self._discoveries.spawn(source.discovery.run(lead=index / len(self.sources)))

    def note_stop_by_hand(self, stopped: bool = True) -> None:
        """Until it has caught up, or skipped that, a `run` at a terminal asks first."""
        for source in self.sources.values():
            source.health.record.stopped_by_hand = stopped
            source.health.save()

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

    async def _add(
        self,
        name: str,
        destinations: list[Destination],
        delivery: DeliveryContext,
        context: SourceContext,
    ) -> None:
        config, store = self._config, self.store
        stored = self._records.get(("source", name))
        clock = ServiceClock(self._machine, (stored and stored.ahead) or 0)
        day = day_of(clock(), config.zone)
        usage = await store.run(health.usage_of, name, day)
        workers = {each.name: self._worker(each, clock, delivery) for each in destinations}
        self.workers.update(workers)
        self.sources[name] = Source(
            config.sources.get(name) or SourceKeys(),
            Destinations(workers),
            Usage(usage, config.zone, store, clock),
            self._health("source", name, clock),
            clock,
            context,
        )

    def _worker(self, destination: Destination, clock: Clock, delivery: DeliveryContext) -> Worker:
        return Worker(
            destination,
            partial(destination.adapter, self.connections.platforms),
            self._health("destination", destination.name, clock),
            partial(self._pauses.of, "destination", destination.name),
            clock,
            delivery,
        )

    def _health(self, kind: Kind, name: str, clock: Clock) -> Health:
        record = self._records.get((kind, name))
        if record is None or record.state == REMOVED:
            record = HealthRecord(kind, name, clock())
        return Health(record, self.store, clock)

    async def _opened(self, worker: Worker, channel: Channel) -> None:
        await self._renames.opened(worker, channel.address)
        if self._commands:
            self._commands.opened(worker)

    def _controlled(self, changed: controls.Controls) -> None:
        if self._pauses.replace(changed.pauses):
            for worker in self.workers.values():
                worker.refresh()
        for name, at in changed.polls_asked.items():
            if at != self._polls_asked.get(name) and name in self.sources:
                self.sources[name].discovery.poll_now()
        self._polls_asked = changed.polls_asked
        if changed.has_changes:
            self._changes_asked.set()

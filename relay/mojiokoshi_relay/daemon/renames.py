"""Knows a renamed destination by its channel, so that it keeps its pauses and its messages."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping

from mojiokoshi_relay.config import Config
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.health import REMOVED, HealthRecord
from mojiokoshi_relay.model.relays import Share
from mojiokoshi_relay.model.transcript import Session
from mojiokoshi_relay.source.source import Source
from mojiokoshi_relay.store import renames, transcripts
from mojiokoshi_relay.store.writer import Store

_OPENING_SECONDS, _UNDECIDED_SECONDS = 10, 600


class Renames:
    def __init__(
        self,
        config: Config,
        stored: Mapping[str, HealthRecord],
        workers: Mapping[str, Worker],
        sources: Mapping[str, Source],
        store: Store,
        share: Share,
    ) -> None:
        """Takes, as `stored`, each destination's record from before this start."""
        self._config, self._workers, self._sources, self._store = config, workers, sources, store
        self._share = share
        self._known = {*config.destinations, *config.left_out, *share.other_destinations}
        self._records = dict(stored)
        self._has_released = False
        self._undecided_until = asyncio.get_running_loop().time() + _UNDECIDED_SECONDS

    async def start(self) -> None:
        if self._workers and (new := self._known - self._records.keys()):
            await self._store.run(renames.pass_on_unplaced_pauses, self._known, new)

    async def opened(self, worker: Worker, address: str) -> None:
        """Gives a worker what its channel had under former names, before it sends anything."""
        own = worker.health.record
        if own.address == address:
            return
        for record in list(self._records.values()):
            if record is not own and address in (record.address, record.former_address):
                stays = record.name in self._known
                await self._store.run(renames.pass_on_pauses, record.name, own.name, stays)
                if not stays and address == record.address:
                    await self._take_over_from(record, worker)
        # The address is saved last, so that all this is done again after a crash.
        own.address, own.former_address = address, own.address
        self._records[own.name] = own
        worker.health.save()

    async def finish_moved(self, meeting_of: Callable[[Session], Awaitable[Meeting]]) -> None:
        """Ends the feeds of destinations that moved to another source, after what was heard."""
        for key, source, name in await self._store.run(renames.unfinished_feeds, self._share):
            worker = self._workers.get(name)
            if not worker or source not in self._config.sources.keys() - {
                worker.destination.source
            }:
                continue
            if session := await self._store.run(transcripts.session_by_key, key):
                meeting = await meeting_of(session)
                if (record := meeting.feeds[name]).done_at is None:
                    if record.last_line is None and not meeting.session.closed:
                        record.last_line = meeting.last_change
                        self._store.save(record)
                    worker.add(meeting, record)

    async def wait_for_addresses(self) -> None:
        """Waits briefly, if a destination has left, to see whether another opens its channel."""
        if self._one_has_left:
            for _ in range(_OPENING_SECONDS * 10):
                if not any(each.state == "starting" for each in self._without_address):
                    return
                await asyncio.sleep(0.1)

    def is_undecided(self, source: str) -> bool:
        """Tells whether a destination of this source may yet prove to want the missed meetings."""
        own = (each for each in self._workers.values() if each.destination.source == source)
        in_time = asyncio.get_running_loop().time() < self._undecided_until
        return (
            in_time and self._one_has_left and any(not each.health.record.address for each in own)
        )

    async def release_removed_destinations(self) -> None:
        """Stops waiting for removed destinations, once none can prove to be only renamed."""
        if self._has_released or self._config.left_out:
            return
        if await self._store.run(renames.are_placed, self._known):
            await self._store.run(renames.release_removed_destinations, self._known, self._share)
            self._has_released = True

    @property
    def _one_has_left(self) -> bool:
        left = (each for name, each in self._records.items() if name not in self._known)
        return any(record.state != REMOVED for record in left)

    @property
    def _without_address(self) -> list[HealthRecord]:
        records = (worker.health.record for worker in self._workers.values())
        return [record for record in records if record.address is None]

    async def _take_over_from(self, former: HealthRecord, worker: Worker) -> None:
        own, source = worker.health.record, worker.destination.source
        if former.state != REMOVED:
            own.since = min(own.since, former.since)
            own.possible_duplicates = max(own.possible_duplicates, former.possible_duplicates)
        others = {*self._config.sources, *self._share.others} - {source}
        sessions = await self._store.run(
            renames.pass_on_finished_feeds, former.name, own.name, others
        )
        for session in sessions:
            meeting = await self._sources[source].meeting(session)
            self._sources[source].destinations.rename(meeting, former.name, own.name)
        former.state = REMOVED
        self._store.save(former)

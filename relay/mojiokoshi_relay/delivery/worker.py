"""One destination: opens it, and makes its most useful request whenever the budget allows."""

import asyncio
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mojiokoshi_relay.adapter import Adapter, AdapterError, Channel, NeedsOperator, Uploader
from mojiokoshi_relay.config import Destination
from mojiokoshi_relay.delivery.feed import Feed
from mojiokoshi_relay.delivery.outlet import Outlet, Place
from mojiokoshi_relay.delivery.pacing import Budgets, Pacer
from mojiokoshi_relay.delivery.packing import Packer
from mojiokoshi_relay.delivery.sender import ObserveLag, Sender, guarded
from mojiokoshi_relay.delivery.turns import Turns, Wait
from mojiokoshi_relay.health import Health
from mojiokoshi_relay.meeting import Meeting
from mojiokoshi_relay.problems import described
from mojiokoshi_relay.store import tables
from mojiokoshi_relay.store.shown import FeedRecord
from mojiokoshi_relay.transcript import Clock, Pause
from mojiokoshi_relay.waiting import Bell, backoff, until_worth_retrying

# While no request can be made, we plan no more often than this.
_BLOCKED_SECONDS = 1


@dataclass(frozen=True)
class Commons:
    """What all workers share."""

    clock: Clock
    on_open: Callable[["Worker"], None]
    budgets: Budgets = field(default_factory=Budgets)
    places: dict[str, Place] = field(default_factory=lambda: defaultdict(Place))


class Worker:
    def __init__(
        self,
        destination: Destination,
        adapter: Adapter,
        health: Health,
        pauses: Callable[[], Sequence[Pause]],
        observe_lag: ObserveLag,
        commons: Commons,
    ) -> None:
        self.destination, self.adapter, self.health = destination, adapter, health
        self.channel: Channel | None = None
        self.owed: dict[Meeting, FeedRecord] = {}
        """Every meeting that is not yet shown whole."""
        self.in_flight = asyncio.Lock()
        """Held from just before a request is stored until its result is."""
        self._pauses, self._observe_lag, self._commons = pauses, observe_lag, commons
        self._feeds: dict[Meeting, Feed] = {}
        self._bell = Bell()
        self._failures = 0

    def add(self, meeting: Meeting, record: FeedRecord) -> None:
        self.owed[meeting] = record
        self._bell.ring()

    def finish(self, meeting: Meeting) -> None:
        """Nothing more of this meeting is to be sent."""
        if record := self.owed.pop(meeting, None):
            record.done_at = self._commons.clock()
            meeting.store.save(tables.feeds, record)
        if feed := self._feeds.pop(meeting, None):
            feed.unload()

    def refresh(self) -> None:
        for feed in self._feeds.values():
            feed.refresh()

    def backlog(self, meeting: Meeting) -> int:
        if feed := self._feeds.get(meeting):
            return feed.backlog
        return meeting.committed_change - self.owed[meeting].cursor

    @property
    def idle(self) -> bool:
        return self.owed.keys() == self._feeds.keys() and not any(
            feed.has_work or feed.unread or feed.window.pending for feed in self._feeds.values()
        )

    async def run(self) -> None:
        while True:
            try:
                await self._deliver(await guarded(self.adapter.open()))
            except NeedsOperator as problem:
                self._failures += 1
                self.health.parked(problem)
                await until_worth_retrying(problem, self._failures, self.destination.secrets)
            except Exception as error:
                await self._back_off(error)
            # The next opening may lead elsewhere, and the store knows all that the feeds did.
            while self._feeds:
                self._feeds.popitem()[1].unload()

    async def _deliver(self, channel: Channel) -> None:
        self.channel, destination = channel, self.destination
        attaches = destination.attach_transcript
        outlet = Outlet(
            channel.address,
            self._commons.places[channel.address],
            Packer(self.adapter.fullness, destination.style),
            destination.thread,
            isinstance(self.adapter, Uploader)
            and (channel.attach_transcript if attaches is None else attaches),
            self._pauses,
            self._bell.ring,
        )
        pacer = Pacer(self._commons.budgets, channel, destination.requests_per_minute)
        sender = Sender(
            self.adapter, channel, pacer, self.health, self.in_flight, self._observe_lag
        )
        turns = Turns(pacer)
        self._commons.on_open(self)
        while True:
            try:
                await self._turn(outlet, turns, sender)
            except Exception as error:
                pacer.rest()
                if isinstance(error, NeedsOperator) or not isinstance(error, AdapterError):
                    raise
                await self._back_off(error)

    async def _turn(self, outlet: Outlet, turns: Turns, sender: Sender) -> None:
        self._bell.clear()
        await self._catch_up(outlet, sender)
        tick = asyncio.get_running_loop().time()
        chosen = turns.choose(self._feeds.values(), self._commons.clock(), tick)
        if not isinstance(chosen, Wait):
            await sender.send(*chosen)
            if self.health.record.state == "ok":
                self._failures = 0
        elif (seconds := chosen.seconds) < math.inf:
            if chosen.blocked:
                await asyncio.sleep(unheeding := min(seconds, _BLOCKED_SECONDS))
                seconds -= unheeding
            await self._bell.wait(seconds)
        else:
            self.health.ok()
            await self._bell.wait()

    async def _catch_up(self, outlet: Outlet, sender: Sender) -> None:
        """Apart from the turn, whose wait would keep the last meeting in memory."""
        for meeting, record in list(self.owed.items()):
            if (feed := self._feeds.get(meeting)) is None:
                moved = record.address != outlet.address
                if moved and meeting.session.source != self.destination.source:
                    # The name now stands for another server's channel.
                    self.finish(meeting)
                    continue
                feed = self._feeds[meeting] = await Feed.load(meeting, record, outlet)
            while feed.window.pending:
                await sender.resolve(feed)
            await feed.catch_up()
            if feed.finished or meeting not in self.owed:
                self.finish(meeting)

    async def _back_off(self, error: Exception) -> None:
        self._failures += 1
        self.health.retrying(described(error))
        stated = getattr(error, "seconds", None) or 0
        await asyncio.sleep(max(stated, backoff(self._failures, 0.5, 15)))

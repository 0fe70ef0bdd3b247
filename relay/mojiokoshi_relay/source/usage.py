"""A session's two clocks, and what they add up to for its source in a day."""

import asyncio
from datetime import datetime, time, timedelta, tzinfo

from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.health import DayUsage
from mojiokoshi_relay.model.transcript import Clock
from mojiokoshi_relay.store.writer import Store


def day_of(at: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(at, zone).date().isoformat()


def next_midnight(at: float, zone: tzinfo) -> float:
    tomorrow = datetime.fromtimestamp(at, zone).date() + timedelta(days=1)
    return datetime.combine(tomorrow, time(), zone).timestamp()


class Usage:
    def __init__(self, stored: DayUsage, zone: tzinfo, store: Store, clock: Clock) -> None:
        self._day, self._zone, self._store, self._clock = stored, zone, store, clock
        self._day_ends = next_midnight(clock(), zone)

    @property
    def today(self) -> DayUsage:
        if (now := self._clock()) >= self._day_ends:
            self.save()
            self._day = DayUsage(self._day.source, day_of(now, self._zone))
            self._day_ends = next_midnight(now, self._zone)
        return self._day

    def save(self) -> None:
        self._store.save(self._day)


class Clocks:
    """Held time runs while a slot is occupied. Connected time runs while the socket is up."""

    def __init__(self, meeting: Meeting, usage: Usage) -> None:
        self.holding = self.connected = False
        self._meeting, self._usage = meeting, usage
        self._flushed_at = asyncio.get_running_loop().time()

    def flush(self) -> None:
        now = asyncio.get_running_loop().time()
        elapsed, self._flushed_at = now - self._flushed_at, now
        for total in (self._meeting.session, self._usage.today):
            # Held time ignores the detached mark on purpose: a blip still occupies its slot.
            total.held_seconds += elapsed * self.holding
            total.connected_seconds += elapsed * self.connected
        if self.connected:
            self._meeting.session.heard_at = self._meeting.clock()

    def mark(self, *, holding: bool, connected: bool) -> None:
        # Flushed under the old marks first, or the last interval would be lost.
        self.flush()
        self.holding, self.connected = holding, connected
        self.save()

    def save(self) -> None:
        self._meeting.save()
        self._usage.save()

"""How long a source has listened today, and its `max_hours_per_day`."""

from datetime import datetime, time, timedelta, tzinfo

from mojiokoshi_relay.model.health import DayUsage
from mojiokoshi_relay.model.transcript import Clock, Pause
from mojiokoshi_relay.store import controls
from mojiokoshi_relay.store.health import Health
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.util.translation import Text


def day_of(at: float, zone: tzinfo) -> str:
    return datetime.fromtimestamp(at, zone).date().isoformat()


def next_midnight(at: float, zone: tzinfo) -> float:
    tomorrow = datetime.fromtimestamp(at, zone).date() + timedelta(days=1)
    return datetime.combine(tomorrow, time(), zone).timestamp()


class Usage:
    def __init__(self, stored: DayUsage, zone: tzinfo, store: Store, clock: Clock) -> None:
        self._day, self.zone, self.store, self.clock = stored, zone, store, clock
        self._day_ends = next_midnight(clock(), zone)

    @property
    def today(self) -> DayUsage:
        if (now := self.clock()) >= self._day_ends:
            self.save()
            self._day = DayUsage(self._day.source, day_of(now, self.zone))
            self._day_ends = next_midnight(now, self.zone)
        return self._day

    def save(self) -> None:
        self.store.save(self._day)


class DailyLimit:
    """A source's `max_hours_per_day`. Once it is used up, no speech is stored until midnight."""

    def __init__(self, hours: float | None, usage: Usage, health: Health) -> None:
        self.hours, self._usage, self._zone, self._health = hours, usage, usage.zone, health
        self._store, self._clock, self._source = usage.store, usage.clock, health.record.name
        self._until = 0.0

    @property
    def in_force(self) -> bool:
        return self._clock() < self._until

    @property
    def is_spent(self) -> bool:
        return self.hours is not None and self._usage.today.held_seconds >= self.hours * 3600

    async def restore(self) -> None:
        """Restores a limit that was reached before a restart, unless it has been raised since."""
        now = self._clock()
        for limit in await self._store.run(controls.limits_in_force, self._source, now):
            if self.is_spent:
                self._until = limit.end or 0
            else:
                await self._save(limit.start, now)

    async def trip(self) -> None:
        now = self._clock()
        self._until = next_midnight(now, self._zone)
        self._health.problem(
            "the daily limit is reached",
            Text("max_hours_per_day is used up, so nothing is relayed until midnight"),
            Text("to go on today, raise it and run `moji-relay reload`"),
        )
        await self._save(now, self._until)

    async def _save(self, start: float, end: float) -> None:
        await self._store.run(controls.save, Pause("source", self._source, start, start, end))

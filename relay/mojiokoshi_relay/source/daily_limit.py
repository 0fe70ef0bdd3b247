"""A source's `max_hours_per_day`. Once used up, it withholds all speech until midnight."""

from datetime import tzinfo

from mojiokoshi_relay.health import Health
from mojiokoshi_relay.model.transcript import Clock, Pause
from mojiokoshi_relay.source.usage import Usage, next_midnight
from mojiokoshi_relay.store import controls
from mojiokoshi_relay.store.writer import Store


class DailyLimit:
    def __init__(
        self,
        hours: float | None,
        usage: Usage,
        zone: tzinfo,
        health: Health,
        store: Store,
        clock: Clock,
    ) -> None:
        self.hours = hours
        self._usage, self._zone, self._health = usage, zone, health
        self._store, self._clock, self._source = store, clock, health.record.name
        self._until = 0.0

    @property
    def in_force(self) -> bool:
        return self._clock() < self._until

    @property
    def is_spent(self) -> bool:
        return self.hours is not None and self._usage.today.held_seconds >= self.hours * 3600

    async def restore(self) -> None:
        """A limit that tripped before a restart stands, unless it has been raised since."""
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
            "max_hours_per_day is used up, so nothing is relayed until midnight",
            "to go on today, raise it and start the relay again",
        )
        await self._save(now, self._until)

    async def _save(self, start: float, end: float) -> None:
        await self._store.run(controls.save, Pause("source", self._source, start, start, end))

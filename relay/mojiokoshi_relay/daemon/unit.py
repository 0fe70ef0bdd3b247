"""A source with its destinations: what starts and stops together, and what a reload compares."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import tzinfo

from mojiokoshi_relay.config import LINK_SOURCE, Config, Destination
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.source.source import Source
from mojiokoshi_relay.util.errors import FixNeeded
from mojiokoshi_relay.util.waiting import Tasks, revealed


@dataclass(frozen=True)
class UnitConfig:
    """All that a unit takes from the config. While it stays equal, the unit runs on."""

    keys: SourceKeys
    destinations: dict[str, Destination] = field(compare=False)
    tables: dict[str, object]
    """Each destination's whole config except its adapter's class, by name."""
    adapters: dict[str, object] = field(repr=False)
    """What each destination's adapter is made from, by name."""
    zone: tzinfo
    api_key: str | None = field(repr=False)


def unit_configs(config: Config, all_sources: bool = True) -> dict[str, UnitConfig]:
    """Gives each source's unit config.

    A source without a destination gets a unit to take links, and so does a config with no source.
    """
    posting = [each.source for each in config.destinations.values()]
    names = [*posting, *(config.sources if all_sources else ())] or [LINK_SOURCE]
    return {name: _unit_config(config, name) for name in dict.fromkeys(names)}


def _unit_config(config: Config, name: str) -> UnitConfig:
    keys = config.sources.get(name) or SourceKeys()
    destinations = {each.name: each for each in config.destinations_of(name)}
    return UnitConfig(
        # Only the web server reads `webhook_secret`, so a new one restarts no unit.
        keys.model_copy(update={"webhook_secret": None}),
        destinations,
        {key: vars(each) | {"adapter_class": None} for key, each in destinations.items()},
        {key: _adapter_inputs(each) for key, each in destinations.items()},
        config.zone,
        revealed([keys.api_key])[0] if keys.api_key else None,
    )


def _adapter_inputs(destination: Destination) -> object:
    kind = destination.adapter_class
    # An error equals no other, and a secret's file can change under the same name.
    same_kind = str(kind) if isinstance(kind, FixNeeded) else kind
    return same_kind, destination.settings, revealed(destination.secrets)


class Unit:
    def __init__(
        self, config: UnitConfig, source: Source, workers: dict[str, Worker], tasks: Tasks
    ) -> None:
        self.name, self.config = source.health.record.name, config
        self.source, self.workers = source, workers
        self.spawn = tasks.spawn
        """The function that starts a task which ends with the unit."""
        self.is_fully_started = False
        """Whether the unit has started in full, up to `run_discovery`."""
        self._tasks, self._discovery = tasks, Tasks()
        self._last_requests: list[asyncio.Task[bool]] = []

    def reuse_adapters(self, former: "Unit") -> None:
        """Reuses the adapters whose inputs are unchanged. The console's knows what it printed."""
        for name, worker in self.workers.items():
            if former.config.adapters.get(name) == self.config.adapters[name]:
                worker.adapter = former.workers[name].adapter

    def run_workers(self) -> None:
        for worker in self.workers.values():
            self.spawn(worker.run())

    def run_discovery(self, lead: float) -> None:
        self.is_fully_started = True
        if self.config.keys.api_key and self.workers:
            self._discovery.spawn(self.source.discovery.run(lead))
        else:
            self.source.discovery.close_polled_meetings()

    def holds(self, meeting: Meeting) -> bool:
        return self.source.meetings.get(meeting.session.session_id) is meeting or any(
            meeting in worker.feeds for worker in self.workers.values()
        )

    def live_sessions(self) -> Iterator[int]:
        return (each.session.key for each in self.source.slots.subscriptions.values())

    @property
    def has_stopped_sending(self) -> bool:
        return sum(each.done() for each in self._last_requests) == len(self.workers)

    async def stop_listening(self) -> None:
        await self._discovery.cancel()
        await self.source.slots.until_taken()
        self.source.slots.suspend()

    async def stop_sending(self) -> None:
        """Waits until no request is in flight. No request follows, even if this is cancelled."""
        self._last_requests = self._last_requests or [
            asyncio.create_task(each.in_flight.acquire()) for each in self.workers.values()
        ]
        if self._last_requests:
            await asyncio.wait(self._last_requests)

    async def abort(self) -> None:
        await asyncio.gather(self._discovery.cancel(), self._tasks.cancel())
        self.source.slots.suspend()

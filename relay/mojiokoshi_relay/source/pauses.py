"""The stored pauses as a running relay knows them, with their times checked against its clock."""

from collections.abc import Collection, Iterable, Sequence

from mojiokoshi_relay.model.transcript import Pause
from mojiokoshi_relay.service.clock import ServiceClock
from mojiokoshi_relay.store import changes, controls
from mojiokoshi_relay.store.database import Transaction
from mojiokoshi_relay.store.writer import Store


class Pauses:
    def __init__(self, store: Store, destinations: Collection[str]) -> None:
        self.store, self.destinations = store, destinations
        self.clocks: dict[tuple[bool, str], ServiceClock] = {}
        """Those that the service has set, by `_owner`."""
        self._by_owner: dict[tuple[str, str], list[Pause]] = {}
        store.check_controls = self._check_new

    def of(self, scope: str, name: str) -> Sequence[Pause]:
        return self._by_owner.get((scope, name), ())

    def replace(self, pauses: Iterable[Pause]) -> bool:
        """Whether they changed."""
        before, self._by_owner = self._by_owner, {}
        for pause in pauses:
            self._by_owner.setdefault((pause.scope, pause.name), []).append(pause)
        return self._by_owner != before

    def forget_clock(self, clock: ServiceClock) -> None:
        self.clocks = {owner: each for owner, each in self.clocks.items() if each is not clock}

    def _check_new(self, db: Transaction, seconds: float) -> None:
        for pause in controls.unchecked(db):
            if clock := self.clocks.get(_owner(pause)):
                now = clock()
                last = controls.last_heard_at(db, pause.name)
                _check(db, pause, clock, last if last > now + 1 else now - seconds)


class SourcePauses:
    """Those of one source and its destinations."""

    def __init__(
        self, pauses: Pauses, source: str, destinations: Collection[str], clock: ServiceClock
    ) -> None:
        self._pauses, self._source, self._destinations = pauses, source, destinations
        self._store, self._clock = pauses.store, clock

    def limits(self) -> Sequence[Pause]:
        return self._pauses.of("source", self._source)

    def skipped_until(self) -> float:
        """What was not heard before this time is never posted."""
        return max((each.end or 0 for each in self._pauses.of("unheard", self._source)), default=0)

    async def skip_unheard(self, waited: float) -> None:
        now = self._clock() - waited
        skip = Pause("unheard", self._source, now, 0, now, end_ahead=self._clock.ahead)
        await self._store.run(controls.save, skip)

    def end_lapsed(self, seen_until: float) -> None:
        """Before anything that is stored later. A guessed time ends no pause."""
        paused = [
            name
            for name in self._destinations
            if any(each.end is None for each in self._pauses.of("destination", name))
        ]
        if paused and self._clock.known:
            self._store.submit(controls.end_lapsed, paused, self._clock(), seen_until)

    async def check(self) -> None:
        """For when the clock has been set, before any speech is dated by it."""
        await self._store.run(self._check_stored)

    def _check_stored(self, db: Transaction) -> None:
        pauses, clock = self._pauses, self._clock
        own = {(False, self._source), *((True, name) for name in self._destinations)}
        for pause in controls.unchecked(db):
            # One whose destination has left the config may yet prove to be ours.
            left = pause.scope == "destination" and pause.name not in pauses.destinations
            if left or _owner(pause) in own:
                # Later lines were stored by a relay that left this destination out.
                earliest = controls.last_heard_at(db, pause.name)
                guessed = pause.start_ahead is not None
                _check(db, pause, clock, min(earliest, pause.start) if guessed else earliest)
        pauses.clocks.update(dict.fromkeys(own, clock))


def _owner(pause: Pause) -> tuple[bool, str]:
    return pause.scope == "destination", pause.name


def _check(db: Transaction, pause: Pause, clock: ServiceClock, earliest: float) -> None:
    if (checked := pause.checked(clock.ahead, earliest, clock())) != pause:
        controls.save(db, checked)
        if checked.back and checked.start != pause.start:
            changes.ask_to_withhold(db, checked)

"""The stored pauses as a running relay knows them, with their times checked against its clock."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Literal

from mojiokoshi_relay.meeting import held
from mojiokoshi_relay.model.health import Kind
from mojiokoshi_relay.model.transcript import STOP_SCOPES, Pause, Session, StopScope
from mojiokoshi_relay.service.clock import ServiceClock
from mojiokoshi_relay.store import changes, controls, restores
from mojiokoshi_relay.store.database import Transaction
from mojiokoshi_relay.store.writer import Store


class Pauses:
    def __init__(self, store: Store, destinations: Collection[str], began: float) -> None:
        self.store, self.destinations = store, destinations
        self.began = began
        """When the process began, on the steady clock."""
        self.listens_to: Literal["nothing", "a link", "everything"] = "nothing"
        """What this relay listens to. A stop on purpose ends only if that includes its meetings."""
        self.clocks: dict[tuple[Kind, str], ServiceClock] = {}
        """The clocks that the service has set, by the owner that `controls.clock_of` gives."""
        self._by_owner: dict[tuple[str, str], list[Pause]] = {}
        store.check_controls = self._correct_guessed_times

    def of(self, scope: str, name: str) -> Sequence[Pause]:
        return self._by_owner.get((scope, name), ())

    def removed_destinations(self, session: Session) -> list[str]:
        """Gives the destinations that have left the config, and were paused during the session."""
        return [
            name
            for (scope, name), pauses in self._by_owner.items()
            if scope == "destination" and name not in self.destinations
            if any(pause.touches(session) for pause in pauses)
        ]

    def replace(self, pauses: Iterable[Pause]) -> bool:
        """Replaces the known pauses, and tells whether they changed."""
        before, self._by_owner = self._by_owner, {}
        for pause in pauses:
            self._by_owner.setdefault((pause.scope, pause.name), []).append(pause)
        return self._by_owner != before

    def forget_clock(self, clock: ServiceClock) -> None:
        self.clocks = {owner: each for owner, each in self.clocks.items() if each is not clock}

    def _correct_guessed_times(self, db: Transaction, seconds: float) -> None:
        """Dates new pauses by the service's clock. None of them is older than `seconds`."""
        for pause in controls.unchecked(db):
            if clock := self.clocks.get(controls.clock_of(db, pause.scope, pause.name)):
                now = clock()
                last = controls.last_heard_at(db, pause.scope, pause.name)
                _save_corrected(db, pause, clock, last if last > now + 1 else now - seconds)


class SourcePauses:
    """The pauses of one source and its destinations."""

    def __init__(
        self, pauses: Pauses, source: str, destinations: Collection[str], clock: ServiceClock
    ) -> None:
        self._pauses, self._source, self._destinations = pauses, source, destinations
        self._store, self._clock = pauses.store, clock

    def of(self, scope: str, name: str) -> Sequence[Pause]:
        return self._pauses.of(scope, name)

    def removed_destinations(self, session: Session) -> list[str]:
        return self._pauses.removed_destinations(session)

    def limits(self) -> Sequence[Pause]:
        return self._pauses.of("source", self._source)

    def skipped_until(self) -> float:
        """Gives the time before which unheard speech is never posted."""
        return max((each.end or 0 for each in self._pauses.of("unheard", self._source)), default=0)

    async def skip_unheard(self, waited: float) -> None:
        now = self._clock() - waited
        skip = Pause("unheard", self._source, now, 0, now, end_ahead=self._clock.ahead)
        self._store.submit(restores.end_restore_hold, self._source, now)
        await self._store.run(controls.save, skip)

    def held_until(self, session: Session, *scopes: StopScope) -> float:
        """Gives the time before which the session's unheard speech is held because of a stop."""
        stops = [x for scope in scopes or STOP_SCOPES for x in self.of(scope, session.source)]
        return held.unagreed_until(session, stops, self._began_at) if stops else 0

    def holds_rest_of(self, session: Session) -> bool:
        """Tells whether the session began before a restore, which may have lost a pause of it."""
        found = [each for each in self.of("restored", self._source) if each.until_resumed]
        return session.started_at < held.unagreed_until(session, found, self._began_at)

    def note_stop(self, scope: StopScope, sessions: Iterable[int] = ()) -> None:
        """Stores a stop that holds these sessions or, without any, all meetings, later ones too."""
        now, only = self._clock(), tuple(sessions)
        # On a clock that is only a guess, the stop might seem to lie after the next start.
        start = now if self._clock.known else 0
        self._store.submit(controls.save, Pause(scope, self._source, now, start, ended_with=only))

    @property
    def _began_at(self) -> float:
        return self._clock() - (self._clock.steady() - self._pauses.began)

    def end_lapsed(self, seen_until: float) -> None:
        """Queues the ending of lapsed pauses ahead of later rows. A guessed time ends no pause."""
        for scope, names in (("destination", self._destinations), ("everything", [self._source])):
            paused = [name for name in names if any(x.end is None for x in self.of(scope, name))]
            if paused and self._clock.known:
                self._store.submit(controls.end_lapsed, scope, paused, self._clock(), seen_until)

    async def check(self) -> None:
        """Corrects the pauses' guessed times, once the clock is set and before it dates speech."""
        await self._store.run(self._check_stored)

    def _check_stored(self, db: Transaction) -> None:
        pauses, clock = self._pauses, self._clock
        own: set[tuple[Kind, str]] = {("destination", name) for name in self._destinations}
        own.add(("source", self._source))
        for pause in controls.unchecked(db):
            # A pause whose destination has left the config may yet prove to be ours.
            left = pause.scope == "destination" and pause.name not in pauses.destinations
            if left or controls.clock_of(db, pause.scope, pause.name) in own:
                # Later lines were stored by a relay that left this destination out.
                earliest = controls.last_heard_at(db, pause.scope, pause.name)
                guessed = pause.start_ahead is not None
                _save_corrected(
                    db, pause, clock, min(earliest, pause.start) if guessed else earliest
                )
        pauses.clocks.update(dict.fromkeys(own, clock))
        self._end_stops(db)

    def _end_stops(self, db: Transaction) -> None:
        listens_to = self._pauses.listens_to
        for stop in controls.named(db, [self._source]) if listens_to != "nothing" else ():
            # One link does not bring back the other meetings that a stop was for.
            is_over = listens_to == "everything" or stop.scope == "restored"
            if stop.scope in STOP_SCOPES and stop.end is None and is_over:
                controls.save(db, replace(stop, end=self._began_at))


def _save_corrected(db: Transaction, pause: Pause, clock: ServiceClock, earliest: float) -> None:
    if (checked := pause.checked(clock.ahead, earliest, clock())) != pause:
        controls.save(db, checked)
        if checked.back and checked.covers_from != pause.covers_from:
            changes.ask_to_withhold(db, checked)

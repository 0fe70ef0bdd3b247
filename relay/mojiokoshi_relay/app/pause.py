"""Going off the record and back. It goes through the store, so it needs no running relay."""

import time
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from mojiokoshi_relay.config import Config
from mojiokoshi_relay.model.changes import Change
from mojiokoshi_relay.model.transcript import Clock, Pause
from mojiokoshi_relay.store import changes, controls, health, lease, renames
from mojiokoshi_relay.store.database import Transaction, transaction
from mojiokoshi_relay.store.lock import has_active_relay
from mojiokoshi_relay.util import problems

Outcome = Literal["now_paused", "paused_ahead", "paused_until_resumed", "now_resumed", "not_paused"]
"""Each is worded by the field of that name in `Words`."""


MOST_MINUTES_BACK = 1440
_PROMPT_SECONDS = 1


def pause(db: Transaction, name: str, until_resumed: bool, clock: Clock) -> Outcome:
    return how_long(db, controls.pause(db, name, until_resumed, clock))


def pause_back(
    db: Transaction,
    name: str,
    until_resumed: bool,
    minutes: float,
    also: Collection[str],
    clock: Clock,
) -> tuple[Outcome, dict[int, Change]]:
    """Also asks for the lines since then to go. `also` are names that the destination has had."""
    current = controls.pause(db, name, until_resumed, clock, minutes * 60)
    return how_long(db, current), changes.ask_to_withhold(db, current, also)


def resume(db: Transaction, name: str, clock: Clock) -> Outcome:
    return "now_resumed" if controls.resume(db, name, clock) else "not_paused"


def how_long(db: Transaction, current: Pause) -> Outcome:
    if current.until_resumed:
        return "paused_until_resumed"
    return "now_paused" if controls.live_meetings(db, current.name) else "paused_ahead"


def paused(db: Transaction) -> dict[str, Outcome]:
    """The destinations that are paused, each with for how long."""
    return {name: how_long(db, current) for name, current in controls.open_pauses(db).items()}


def inherit(config: Config, name: str, source: str | None) -> None:
    """For a destination that is about to be added: it would get a live meeting whole."""
    givers = [x.name for x in config.destinations.values() if source in (None, x.source)]
    if name not in config.destinations:
        with transaction(config.store_location()) as db:
            lease.raise_signal(db)
            for giver in givers:
                renames.pass_on_pauses(db, giver, name, keeps_them=True)


class Switched(NamedTuple):
    outcomes: dict[str, Outcome]
    """By destination."""
    asked: dict[int, Change]
    """The changes that take out earlier lines."""


def switch(
    config: Config,
    names: Sequence[str] | None,
    pauses: bool,
    until_resumed: bool = False,
    minutes_back: float | None = None,
) -> Switched:
    """Pauses or resumes these destinations, or with None all, in one transaction of any process."""
    if minutes_back is not None and not 0 < minutes_back <= MOST_MINUTES_BACK:
        raise problems.TOO_FAR_BACK.mistake(minutes=minutes_back, most=MOST_MINUTES_BACK)
    chosen = config.destinations if names is None else [config.destination(x).name for x in names]
    done, asked_at = Switched({}, {}), time.monotonic()

    def change(db: Transaction, name: str, former: Collection[str]) -> Outcome:
        if not pauses:
            return resume(db, name, time.time)
        if minutes_back is None:
            return pause(db, name, until_resumed, time.time)
        outcome, asked = pause_back(db, name, until_resumed, minutes_back, former, time.time)
        done.asked.update(asked)
        return outcome

    with transaction(location := config.store_location()) as db:
        # First, since a SQLite transaction that has read cannot wait for its turn to write.
        lease.raise_signal(db)
        # Other relays went on posting while a frozen one was waited for.
        if (waited := time.monotonic() - asked_at) > _PROMPT_SECONDS:
            minutes_back = (minutes_back or 0) + waited / 60
        formers = {name: health.former_names(db, name, config.destinations) for name in chosen}
        others = {each for former in formers.values() for each in former}
        if names is None:
            others.update(health.running_destinations(db).difference(chosen))
        # The running relay may have read an older config.
        if others and has_active_relay(location, db):
            for name in sorted(others):
                change(db, name, others)
        for name, former in formers.items():
            done.outcomes[name] = change(db, name, former)
    return done

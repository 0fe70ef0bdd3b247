"""Going off the record and back. It goes through the store, so it needs no running relay."""

import time
from collections.abc import Callable, Collection
from typing import Any, Literal

from mojiokoshi_relay.config import Config
from mojiokoshi_relay.model.changes import Change
from mojiokoshi_relay.model.transcript import Clock, Pause
from mojiokoshi_relay.store import changes, controls, health, lease
from mojiokoshi_relay.store.database import Transaction, transaction
from mojiokoshi_relay.store.lock import has_active_relay
from mojiokoshi_relay.util import problems

Outcome = Literal["now_paused", "paused_ahead", "paused_until_resumed", "now_resumed", "not_paused"]
"""Each is worded by the field of that name in `Words`."""


MOST_MINUTES_BACK = 1440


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


def from_outside(config: Config, name: str, change: Callable[..., Outcome], *more: Any) -> Outcome:
    """Makes that change in a process that is not the relay."""
    with transaction(location := config.store_location()) as db:
        # First, since a SQLite transaction that has read cannot wait for its turn to write.
        lease.raise_signal(db)
        if has_active_relay(location, db):
            for former in health.former_names(db, name, config.destinations):
                change(db, former, *more, time.time)
        return change(db, name, *more, time.time)


def back_from_outside(
    config: Config, name: str, until_resumed: bool, minutes: float
) -> tuple[Outcome, dict[int, Change]]:
    if not 0 < minutes <= MOST_MINUTES_BACK:
        raise problems.TOO_FAR_BACK.mistake(minutes=minutes, most=MOST_MINUTES_BACK)
    with transaction(location := config.store_location()) as db:
        lease.raise_signal(db)
        former = health.former_names(db, name, config.destinations)
        asked: dict[int, Change] = {}
        for each in [*(former if has_active_relay(location, db) else ()), name]:
            outcome, more = pause_back(db, each, until_resumed, minutes, former, time.time)
            asked |= more
        return outcome, asked

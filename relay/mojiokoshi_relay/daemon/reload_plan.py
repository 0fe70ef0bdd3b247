"""Decides what a new config means for the running units."""

from collections.abc import Collection, Mapping
from itertools import product

from mojiokoshi_relay.daemon.unit import Unit, UnitConfig
from mojiokoshi_relay.meeting.meeting import Meeting


def to_stop(
    units: Mapping[str, Unit], wanted: Mapping[str, UnitConfig], loaded: Collection[Meeting]
) -> list[Unit]:
    """Gives the units that have changed or left, and any unit that shares a meeting with them.

    A meeting is loaded afresh under the new config, and must never be in memory twice.
    """
    outdated = {name for name in wanted if name not in units}
    outdated |= {n for n, x in units.items() if x.config != wanted.get(n) or not x.is_fully_started}
    ties = [
        {meeting.session.source, *(name for name, unit in units.items() if unit.holds(meeting))}
        for meeting in loaded
    ]
    while more := [names for names in ties if names & outdated and names - outdated]:
        outdated.update(*more)
    return [unit for name, unit in units.items() if name in outdated]


def renamed(before: Mapping[str, UnitConfig], after: Mapping[str, UnitConfig]) -> dict[str, str]:
    """Gives the new name of each source that was renamed, by its former name."""
    left = {name: each for name, each in before.items() if name not in after}
    new = {name: each for name, each in after.items() if name not in before}
    found: dict[str, str] = {}
    for is_same in (_same_key, _same_destinations):
        for former, name in product(list(left), list(new)):
            if former in left and name in new and is_same(left[former], new[name]):
                found[former] = name
                del left[former], new[name]
    if len(left) == len(new) == 1 and not any(each.keys.api_key for each in left.values()):
        found.update(zip(left, new, strict=True))
    return found


def _same_key(old: UnitConfig, new: UnitConfig) -> bool:
    return bool(old.api_key) and (old.api_key, old.keys.base_url) == (
        new.api_key,
        new.keys.base_url,
    )


def _same_destinations(old: UnitConfig, new: UnitConfig) -> bool:
    """Tells whether two sources have the same destinations.

    A source without a key stands for no server, so one shared destination is enough for it.
    """
    shared = old.destinations.keys() & new.destinations.keys()
    return bool(shared) and (
        old.destinations.keys() == new.destinations.keys() or not old.keys.api_key
    )

"""Decides what a new config means for the running units."""

from collections.abc import Collection, Mapping

from mojiokoshi_relay.app.unit import Unit, UnitConfig
from mojiokoshi_relay.meeting.meeting import Meeting


def to_stop(
    units: Mapping[str, Unit], wanted: Mapping[str, UnitConfig], loaded: Collection[Meeting]
) -> list[Unit]:
    """Those that have changed or left, and any that shares a meeting with one of them.

    A meeting is loaded afresh under the new config, and must never be in memory twice.
    """
    outdated = {name for name in wanted if name not in units}
    outdated |= {n for n, x in units.items() if x.config != wanted.get(n) or not x.discovers}
    ties = [
        {meeting.session.source, *(name for name, unit in units.items() if unit.holds(meeting))}
        for meeting in loaded
    ]
    while more := [names for names in ties if names & outdated and names - outdated]:
        outdated.update(*more)
    return [unit for name, unit in units.items() if name in outdated]

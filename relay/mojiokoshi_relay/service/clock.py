"""The service's time, kept on a counter that no change of this machine's clock moves."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import NamedTuple

from mojiokoshi_relay.model.transcript import Clock

# A `Date` header is cut to the second, and servers keep one for a moment.
_BEHIND_SECONDS, _AHEAD_SECONDS = 0.25, 2.5

# Each of these goes on while a laptop sleeps, which `time.monotonic` does only on Windows.
if sys.platform == "linux":
    _steady: Clock = partial(time.clock_gettime, time.CLOCK_BOOTTIME)
elif sys.platform == "darwin":
    _steady = partial(time.clock_gettime, time.CLOCK_MONOTONIC)
else:
    _steady = time.monotonic


class MachineClocks(NamedTuple):
    wall: Clock
    steady: Clock


MACHINE = MachineClocks(time.time, _steady)


class ServiceClock:
    """A `Clock` for the service's time. Until the first reply it is our own time plus `ahead`."""

    def __init__(self, machine: MachineClocks = MACHINE, ahead: float = 0) -> None:
        self.known = False
        self.lead = 0.0
        """The most by which this clock is ahead of the service. It is 0 if our own is right."""
        self.on_set: Callable[[float], Awaitable[None]] | None = None
        """A callback told how far the clock moved, at the first reply and at each correction."""
        self._wall, self.steady = machine
        self._offset = self._wall() + ahead - self.steady()
        self._setting = asyncio.Lock()

    def __call__(self) -> float:
        return self.steady() + self._offset

    @property
    def ahead(self) -> float:
        """Gives the seconds by which this clock is ahead of this machine's."""
        return self() - self._wall()

    async def compare(self, date: str | None, asked_at: float) -> None:
        """Corrects the clock by a reply's `Date`. `asked_at` is `steady` before the request."""
        async with self._setting:
            shift, self.lead = self._error_and_lead(date, self.steady() - asked_at)
            if shift or not self.known:
                self._offset += shift
                if self.on_set:
                    await self.on_set(shift)
                self.known = True

    def _error_and_lead(self, date: str | None, took: float) -> tuple[float, float]:
        if not (parsed := parsedate_tz(date)):
            return 0, self.lead
        stated, now, doubt = mktime_tz(parsed), self(), 1 + min(took, 1)
        wall = self._wall(), 0.0
        # Our first guess comes from an earlier `Date`, and is no surer than that was.
        for reading, lead in ((now, self.lead), wall) if self.known else (wall, (now, doubt)):
            if -_BEHIND_SECONDS <= reading - stated <= took + _AHEAD_SECONDS:
                return reading - now, lead
        # Takes the latest possible time: on a clock that is behind, a pause would end too early.
        return stated + doubt - now, doubt

"""Times the wait for a request that got no answer, and that the platform may still carry out."""

import asyncio
import math

from mojiokoshi_relay.meeting.meeting import Meeting

# No platform says how long it may hold a request. This is four times our own time-out.
LATE_SECONDS = 120
_CLOCK_CHECK_SECONDS = 1
_STORED_STEP_SECONDS = 10


class LateWait:
    """One wait, measured in monotonic time so that setting the clock does not change its length.

    Its end is also stored by the clock, so that the time between two runs counts. That end is
    neither written nor believed until the service has confirmed the clock. Until then, the
    seconds that are left are stored now and again.
    """

    def __init__(self, meeting: Meeting, until: float = math.inf, left: float = math.inf) -> None:
        self._meeting, self._until, self._left = meeting, until, min(left, LATE_SECONDS)
        self._ends_at = asyncio.get_running_loop().time() + self._left
        self._awaits_clock = True

    def to_store(self) -> tuple[float, float]:
        """Gives `until` and `left` for the next start."""
        if self._awaits_clock:
            left, now = self.seconds_left(), self._meeting.clock()
            if left < self._left - _STORED_STEP_SECONDS:
                self._left = left
            if self._meeting.is_clock_known():
                self._awaits_clock = False
                self._until = min(self._until, now + left)
                self._ends_at -= now + left - self._until
        return self._until, self._left

    def seconds_left(self) -> float:
        return self._ends_at - asyncio.get_running_loop().time()

    def look_again_in(self) -> float:
        """Gives the seconds after which the wait may be over, or have more to store."""
        left = self.seconds_left()
        return min(left, _CLOCK_CHECK_SECONDS) if self._awaits_clock else left

"""Times the second search for each post that was made again because the first did not find it."""

import asyncio
import math

from mojiokoshi_relay.delivery.outcomes import LATE_EDIT_SECONDS, wait_for_clock
from mojiokoshi_relay.delivery.planner import SOON
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.messages import FeedRecord, LatePost, Request


class LatePosts:
    def __init__(self, meeting: Meeting, record: FeedRecord) -> None:
        self._meeting, self._record = meeting, record
        self._loaded_at, self._stored = _tick(), set(record.late_posts)
        self._due_by = dict.fromkeys(record.late_posts, _tick() + LATE_EDIT_SECONDS)
        """The times are monotonic, so that setting the clock does not change the wait."""

    @property
    def due(self) -> LatePost | None:
        """One that has had all its time to appear."""
        return next((late for late in self._due_by if self._wait(late) < SOON), None)

    @property
    def next_due(self) -> float:
        """By the meeting's clock, when one more will have had that time."""
        waits = [wait for wait in map(self._wait, self._due_by) if wait >= SOON]
        return self._meeting.clock() + min(waits) if waits else math.inf

    def add(self, request: Request) -> None:
        # A clock that is only a guess may be far behind, so `date` gives the time later.
        late = LatePost(math.inf, request.key, request.sent_at, request.thread, request.filename)
        self._due_by[late] = _tick() + LATE_EDIT_SECONDS
        self.date()
        self._save()

    def date(self) -> None:
        """Gives each its time by the clock, once that is known, for the next start to go by."""
        if self._due_by and self._meeting.is_clock_known():
            for late in [each for each in self._due_by if each.until == math.inf]:
                until = self._meeting.clock() + (due_by := self._due_by.pop(late)) - _tick()
                self._due_by[late._replace(until=until)] = due_by
                self._save()

    def remove(self, late: LatePost) -> None:
        self._due_by = {each: at for each, at in self._due_by.items() if each.key != late.key}
        self._save()

    def _wait(self, late: LatePost) -> float:
        wait, meeting = self._due_by[late] - _tick(), self._meeting
        if late not in self._stored:
            return wait
        return min(wait, wait_for_clock(meeting, self._loaded_at) or late.until - meeting.clock())

    def _save(self) -> None:
        self._record.late_posts = tuple(self._due_by)
        self._meeting.store.save(self._record)


def _tick() -> float:
    return asyncio.get_running_loop().time()

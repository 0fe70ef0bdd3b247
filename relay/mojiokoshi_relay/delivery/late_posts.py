"""Times the second search for each post that was made again because the first did not find it."""

import asyncio
import math

from mojiokoshi_relay.delivery.outcomes import LATE_EDIT_SECONDS
from mojiokoshi_relay.delivery.planner import SOON
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.messages import FeedRecord, LatePost, Request


class LatePosts:
    def __init__(self, meeting: Meeting, record: FeedRecord) -> None:
        self._meeting, self._record = meeting, record
        self._due_at: dict[LatePost, float] = {}
        """The times are monotonic, so that setting the clock does not change the wait."""
        for late in record.late_posts:
            self._due_at[late] = _tick() + min(late.until - meeting.clock(), LATE_EDIT_SECONDS)

    @property
    def due(self) -> LatePost | None:
        """One that has had all its time to appear."""
        return next((late for late, at in self._due_at.items() if at - _tick() < SOON), None)

    @property
    def next_due(self) -> float:
        """By the meeting's clock, when one more will have had that time."""
        waits = [wait for at in self._due_at.values() if (wait := at - _tick()) >= SOON]
        return self._meeting.clock() + min(waits) if waits else math.inf

    def add(self, request: Request) -> None:
        until = self._meeting.clock() + LATE_EDIT_SECONDS
        late = LatePost(until, request.key, request.sent_at, request.thread, request.filename)
        self._due_at[late] = _tick() + LATE_EDIT_SECONDS
        self._save()

    def remove(self, late: LatePost) -> None:
        del self._due_at[late]
        self._save()

    def _save(self) -> None:
        self._record.late_posts = tuple(self._due_at)
        self._meeting.store.save(self._record)


def _tick() -> float:
    return asyncio.get_running_loop().time()

"""Times the second search for each post that was repeated because the first search missed it."""

import math

from mojiokoshi_relay.delivery.late_wait import LateWait
from mojiokoshi_relay.delivery.planner import SOON
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.messages import FeedRecord, LatePost, Request


class LatePosts:
    def __init__(self, meeting: Meeting, record: FeedRecord) -> None:
        self._meeting, self._record = meeting, record
        self._waits = {x: LateWait(meeting, x.until, x.left) for x in record.late_posts}

    @property
    def due(self) -> LatePost | None:
        """Gives a post that has had all its time to appear, if there is any."""
        return next((x for x, wait in self._waits.items() if wait.seconds_left() < SOON), None)

    @property
    def next_due(self) -> float:
        """Gives the time, by the meeting's clock, when another post may become `due`."""
        waits = [x.look_again_in() for x in self._waits.values() if x.seconds_left() >= SOON]
        return self._meeting.clock() + min(waits) if waits else math.inf

    def add(self, request: Request) -> None:
        wait = LateWait(self._meeting)
        until, left = wait.to_store()
        about = request.key, request.sent_at, request.thread, request.filename
        self._waits[LatePost(until, left, *about)] = wait
        self._save()

    def store_progress(self) -> None:
        """Stores how far each wait has come, for the next start to go by."""
        dated = {}
        for late, wait in self._waits.items():
            until, left = wait.to_store()
            dated[late._replace(until=until, left=left)] = wait
        if dated != self._waits:
            self._waits = dated
            self._save()

    def remove(self, late: LatePost) -> None:
        self._waits = {each: wait for each, wait in self._waits.items() if each.key != late.key}
        self._save()

    def _save(self) -> None:
        self._record.late_posts = tuple(self._waits)
        self._meeting.store.save(self._record)

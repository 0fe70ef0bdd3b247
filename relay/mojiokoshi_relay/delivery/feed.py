"""One meeting at one destination: keeps the planner's view current, and words its requests."""

import math
import random
from collections.abc import Callable, Sequence
from functools import partial

from mojiokoshi_relay.delivery import planner
from mojiokoshi_relay.delivery.backlog import Window
from mojiokoshi_relay.delivery.channel import Outlet
from mojiokoshi_relay.delivery.notice_state import Board
from mojiokoshi_relay.delivery.outcomes import Ledger
from mojiokoshi_relay.delivery.planner import Outlook, Scene, Step
from mojiokoshi_relay.delivery.retries import Retry
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.messages import FILE, HEADER, Action, Body, FeedRecord, Message, Request
from mojiokoshi_relay.model.transcript import Line, Pause, Session
from mojiokoshi_relay.store import messages

# A backlog stays in the store, but for enough lines to fill the next few messages.
_WINDOW_LINES = 200
# Keys must be unique, not secret. This is seeded by the system once, and saves a call to it each.
_KEYS = random.Random()


class Feed:
    def __init__(
        self, meeting: Meeting, record: FeedRecord, outlet: Outlet, state: messages.FeedState
    ) -> None:
        self.meeting, self.record, self.outlet = meeting, record, outlet
        self._session, self._store, self._clock = meeting.session, meeting.store, meeting.clock
        self._style = outlet.packer.style
        self.window = Window(
            self._style,
            record.cursor,
            partial(_is_off_record, outlet.pauses, self._session, record),
        )
        self.ledger = Ledger(record.key, state, self.window, self._store, self._clock)
        self.board = Board(meeting, record, outlet, self.window, self.ledger)
        self.served_at = 0.0
        self.retry, self.file_retry = Retry(15), Retry(60)
        self.file_hung_at = -math.inf
        self.sent_key = self.sought_key = ""
        """Of the last request that this process made, and the last that it waited to look for."""
        self.failed_searches = 0
        self.uninspected: dict[str | None, list[Message]] | None = None
        """By thread: the messages still to be looked at before the transcript is attached."""
        self._corrected_last = False

    @classmethod
    async def load(cls, meeting: Meeting, record: FeedRecord, outlet: Outlet) -> "Feed":
        if record.address != outlet.address:
            record.address, record.cursor = outlet.address, 0
            record.title, record.labelled = "", False
            state = await meeting.store.run(messages.start_afresh, record)
        else:
            state = await meeting.store.run(messages.feed_state, record.key)
        feed = cls(meeting, record, outlet, state)
        meeting.followers.append(feed)
        return feed

    def unload(self) -> None:
        self.meeting.followers.remove(self)
        self.outlet.place.meetings.pop(self.record.key, None)

    def offer(self, line: Line) -> None:
        window = self.window
        if window.read_to == line.change - 1 and self._has_room and window.knows(line):
            window.observe(line, line.change)
            window.read_to = line.change
        self.outlet.wake()

    def refresh(self) -> None:
        self.board.refresh()
        self.outlet.wake()

    async def catch_up(self) -> None:
        """Reads from the store what `offer` could not take. No request may be pending."""
        window = self.window
        while self.unread and self._has_room:
            after = window.read_to
            through = min(self.meeting.committed_change, after + _WINDOW_LINES)
            for line, holders in await self._store.run(
                messages.changes, self.record, after, through
            ):
                window.observe(line, line.number if line.number > after else line.change, holders)
            window.read_to = through
        self.ledger.erase_from_locked()
        window.forget_settled(self._clock())
        self.save_cursor()
        await self.board.track_completion(self._is_over and not self.backlog)

    def rewind(self, lines: Sequence[int]) -> None:
        """These lines are to be read again when the feed is next loaded."""
        self.window.read_to = min([self.window.read_to, *(number - 1 for number in lines)])
        self.record.cursor = min(self.record.cursor, self.window.read_to)
        self._store.save(self.record)

    def save_cursor(self) -> None:
        if (cursor := self.window.cursor) != self.record.cursor:
            self.record.cursor = cursor
            self._store.save(self.record)

    @property
    def unread(self) -> int:
        return self.meeting.committed_change - self.window.read_to

    @property
    def backlog(self) -> int:
        return self.window.backlog + self.unread

    @property
    def finished(self) -> bool:
        return self._is_over and self.board.final is not None and not self.board.due()

    @property
    def has_work(self) -> bool:
        return bool(self.window.backlog or self.board.due())

    def scene(self, outlook: Outlook) -> Scene:
        if not (threaded := bool(self.ledger.thread)):
            self.board.label_if_shared()
        is_last = threaded or self.outlet.place.last_poster == self.record.key
        return Scene(
            self.board.due(),
            self.board.due_since,
            self.ledger.newest if is_last else None,
            self.board.label,
            self.meeting.refinements.usual() if outlook.behind and not self._session.closed else 0,
            self._corrected_last,
            self.unread > 0,
        )

    def request(self, step: Step, scene: Scene) -> Request | None:
        if (body := planner.compose(step, self.window, scene, self.outlet.packer)) is None:
            return None
        key, now = f"{_KEYS.getrandbits(128):032x}", self._clock()
        self._corrected_last = not step.lines
        if step.message:
            if not (body.parts or step.notice):
                if step.message.deletable:
                    return Request(key, Action.DELETE, step.message, body, now)
                body = Body(note=self._style.words.retracted)
            return Request(key, Action.EDIT, step.message, body, now)
        subject = step.notice.notice.subject if step.notice else ""
        message, thread = self.ledger.new_message(subject), self.ledger.thread
        if subject.startswith(FILE):
            day = self._style.date(self._session.started_at, "%Y%m%d-%H%M")
            name = f"transcript-{day}-{key[:6]}.txt"
            return Request(key, Action.UPLOAD, message, body, now, thread, filename=name)
        # A channel that loses one thread after another takes none.
        opens = subject == HEADER and self.outlet.threaded and self.ledger.lost_threads < 2
        return Request(key, Action.POST, message, body, now, thread, opens)

    @property
    def _is_over(self) -> bool:
        return self._session.closed or self.record.last_line is not None

    @property
    def _has_room(self) -> bool:
        return len(self.window.waiting) < _WINDOW_LINES and self.window.backlog < 4 * _WINDOW_LINES


def _is_off_record(
    pauses: Callable[[], Sequence[Pause]], session: Session, record: FeedRecord, line: Line
) -> bool:
    """Not a method, since the cycle would keep a finished meeting until a full collection."""
    return record.ends_before(line) or any(pause.withholds(session, line) for pause in pauses())

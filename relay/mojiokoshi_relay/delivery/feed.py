"""One meeting at one destination: keeps the planner's view current, and words its requests."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from mojiokoshi_relay import export
from mojiokoshi_relay.delivery import notices, planner
from mojiokoshi_relay.delivery.ledger import Ledger
from mojiokoshi_relay.delivery.notices import Due, Notice
from mojiokoshi_relay.delivery.packing import Packer
from mojiokoshi_relay.delivery.place import Place
from mojiokoshi_relay.delivery.planner import Outlook, Scene, Step
from mojiokoshi_relay.delivery.shown import FILE, HEADER, Action, Body, Request
from mojiokoshi_relay.delivery.window import Window
from mojiokoshi_relay.meeting import Meeting
from mojiokoshi_relay.store import said, shown, tables
from mojiokoshi_relay.transcript import Line, Pause, Session

# A backlog stays in the store, but for enough lines to fill the next few messages.
WINDOW_LINES = 200
# Keys must be unique, not secret. This is seeded by the system once, and saves a call to it each.
_KEYS = random.Random()


@dataclass(frozen=True)
class Outlet:
    """An opened destination, as its feeds need to know it."""

    address: str
    place: Place
    packer: Packer
    threaded: bool
    attaches: bool
    pauses: Callable[[], Sequence[Pause]]
    wake: Callable[[], None]


class Feed:
    def __init__(
        self, meeting: Meeting, record: shown.FeedRecord, outlet: Outlet, state: shown.FeedState
    ) -> None:
        self.meeting, self.record, self.outlet = meeting, record, outlet
        self._session, self._store, self._clock = meeting.session, meeting.store, meeting.clock
        self._style = outlet.packer.style
        self.window = Window(
            self._style, record.cursor, partial(_is_paused, outlet.pauses, self._session)
        )
        self.ledger = Ledger(record.key, state, self.window, self._store, self._clock)
        self.served_at = 0.0
        self._final: list[Line] | None = None
        self._due: list[Due] | None = None
        self._due_since = 0.0
        self._corrected_last = False
        if record.title:
            self._entitle(record.title)

    @classmethod
    async def load(cls, meeting: Meeting, record: shown.FeedRecord, outlet: Outlet) -> "Feed":
        if record.address != outlet.address:
            record.address, record.cursor = outlet.address, 0
            record.title, record.labelled = "", False
            state = await meeting.store.run(shown.start_afresh, record)
        else:
            state = await meeting.store.run(shown.feed_state, record.key)
        feed = cls(meeting, record, outlet, state)
        meeting.readers.append(feed)
        return feed

    def unload(self) -> None:
        self.meeting.readers.remove(self)
        self.outlet.place.meetings.pop(self.record.key, None)

    def offer(self, line: Line) -> None:
        window = self.window
        if window.read_to == line.change - 1 and self._has_room and window.knows(line):
            window.observe(line, line.change)
            window.read_to = line.change
        self.outlet.wake()

    def refresh(self) -> None:
        self._due = None
        self.outlet.wake()

    async def catch_up(self) -> None:
        """Reads from the store what `offer` could not take. No request may be pending."""
        window = self.window
        while self.unread and self._has_room:
            after = window.read_to
            through = min(self.meeting.committed_change, after + WINDOW_LINES)
            for line, holders in await self._store.run(shown.changes, self.record, after, through):
                window.observe(line, line.number if line.number > after else line.change, holders)
            window.read_to = through
        window.forget_settled(self._clock())
        self.save_cursor()
        if (self._session.closed and not self.backlog) != (self._final is not None):
            self._final = await self._transcript() if self._final is None else None
            self._due = None

    def save_cursor(self) -> None:
        if (cursor := self.window.cursor) != self.record.cursor:
            self.record.cursor = cursor
            self._save()

    @property
    def unread(self) -> int:
        return self.meeting.committed_change - self.window.read_to

    @property
    def backlog(self) -> int:
        return self.window.backlog + self.unread

    @property
    def finished(self) -> bool:
        return self._final is not None and self._session.closed and not self.notices_due()

    def notices_due(self) -> list[Due]:
        if self._due is None:
            self._due = list(notices.due(self._notices(), self.ledger.notices))
            self._due_since = (self._due_since or self._clock()) if self._due else 0
        return self._due

    def scene(self, outlook: Outlook) -> Scene:
        place, key, threaded = self.outlet.place, self.record.key, bool(self.ledger.thread)
        begun = HEADER in self.ledger.notices
        if begun and not threaded and not self.record.labelled and place.is_shared(key):
            self.record.labelled, self._due = True, None
            self._save()
        return Scene(
            self.notices_due(),
            self._due_since,
            self.ledger.newest if threaded or place.last_poster == key else None,
            self._label,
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
            action = Action.EDIT if body.parts or step.notice else Action.DELETE
            return Request(key, action, step.message, body, now)
        subject = step.notice.notice.subject if step.notice else ""
        message, thread = self.ledger.new_message(subject), self.ledger.thread
        if subject.startswith(FILE):
            day = self._style.date(self._session.started_at, "%Y%m%d-%H%M")
            name = f"transcript-{day}-{key[:6]}.txt"
            return Request(key, Action.UPLOAD, message, body, now, thread, filename=name)
        # A channel that loses one thread after another takes none.
        opens = subject == HEADER and self.outlet.threaded and self.ledger.lost_threads < 2
        return Request(key, Action.POST, message, body, now, thread, opens)

    async def attachment(self) -> bytes:
        notes = [notice.body.note for notice in self._events() if not notice.only_as_edit]
        return export.as_text(self._session, await self._transcript(), self._style, notes)

    def drop_title(self) -> bool:
        """For a header that was refused. False if it had no title to blame."""
        if self.record.title.startswith(self._style.words.untitled):
            return False
        self._entitle(self.outlet.place.unique(self._style.words.untitled))
        self._save()
        return True

    @property
    def _has_room(self) -> bool:
        return len(self.window.waiting) < WINDOW_LINES and self.window.backlog < 4 * WINDOW_LINES

    @property
    def _label(self) -> str:
        return self.record.title if self.record.labelled else ""

    async def _transcript(self) -> list[Line]:
        lines = await self._store.run(said.all_lines, self._session.key)
        return [line for line in lines if line.text and not self.window.hides(line)]

    def _notices(self) -> list[Notice]:
        session, words = self._session, self._style.words
        unheard = session.closed and any(gap.missing and gap.interrupted for gap in session.gaps)
        if not (self.meeting.spoken or unheard or self.ledger.notices or self.window.backlog):
            return []
        if not self.record.title:
            self._entitle(self.outlet.place.unique(session.title or words.untitled))
            self._save()
        again = self.ledger.lost_threads > 0
        header = notices.header(session, self.record.title, self._final, again, self._style)
        wanted = self._events()
        # A meeting that was given up and then went on gets a second, longer file.
        file = f"{FILE} {self.meeting.committed_change}"
        if self._final and self.outlet.attaches and file not in self.ledger.notices:
            wanted.append(Notice(file, math.inf, Body(note=words.attached)))
        return [header, *(notices.labelled(notice, self._label) for notice in wanted)]

    def _events(self) -> list[Notice]:
        pauses = [*self.outlet.pauses(), *self.meeting.limits()]
        return notices.events(self._session, pauses, self.window.withheld.values(), self._style)

    def _entitle(self, title: str) -> None:
        self.record.title = title
        self.outlet.place.meetings[self.record.key] = title, self._session

    def _save(self) -> None:
        self._store.put(tables.feeds, dict(vars(self.record)))


def _is_paused(pauses: Callable[[], Sequence[Pause]], session: Session, line: Line) -> bool:
    """Not a method, since the cycle would keep a finished meeting until a full collection."""
    return any(pause.withholds(session, line) for pause in pauses())

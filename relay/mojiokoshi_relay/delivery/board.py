"""What one feed shows beside its lines: its title, header, notices and attachment."""

import math

from mojiokoshi_relay import export
from mojiokoshi_relay.delivery import notices
from mojiokoshi_relay.delivery.ledger import Ledger
from mojiokoshi_relay.delivery.notices import Due, Notice
from mojiokoshi_relay.delivery.outlet import Outlet
from mojiokoshi_relay.delivery.window import Window
from mojiokoshi_relay.meeting import Meeting
from mojiokoshi_relay.messages import FILE, HEADER, Body
from mojiokoshi_relay.store import said, tables
from mojiokoshi_relay.store.shown import FeedRecord
from mojiokoshi_relay.transcript import Line


class Board:
    def __init__(
        self, meeting: Meeting, record: FeedRecord, outlet: Outlet, window: Window, ledger: Ledger
    ) -> None:
        self.final: list[Line] | None = None
        """The whole transcript, once it is all shown."""
        self.due_since = 0.0
        self._meeting, self._record, self._outlet = meeting, record, outlet
        self._window, self._ledger = window, ledger
        self._session, self._style = meeting.session, window.style
        self._due: list[Due] | None = None
        if record.title:
            outlet.place.meetings[record.key] = record.title, self._session

    def refresh(self) -> None:
        self._due = None

    def due(self) -> list[Due]:
        if self._due is None:
            self._due = list(notices.due(self._wanted(), self._ledger.notices))
            self.due_since = (self.due_since or self._meeting.clock()) if self._due else 0
        return self._due

    @property
    def label(self) -> str:
        return self._record.title if self._record.labelled else ""

    def label_if_shared(self) -> None:
        """Once another meeting has stood in the same channel, every message names this one."""
        record, begun = self._record, HEADER in self._ledger.notices
        if begun and not record.labelled and self._outlet.place.is_shared(record.key):
            record.labelled, self._due = True, None
            self._meeting.store.save(tables.feeds, record)

    def drop_title(self) -> bool:
        """For a header that was refused. False if it had no title to blame."""
        if self._record.title.startswith(self._style.words.untitled):
            return False
        self._entitle(self._style.words.untitled)
        return True

    async def track_completion(self, all_shown: bool) -> None:
        """A meeting that was given up can go on, so this may also turn back."""
        if all_shown != (self.final is not None):
            self.final = await self._transcript() if all_shown else None
            self._due = None

    async def attachment(self) -> bytes:
        notes = [notice.body.note for notice in self._events() if not notice.only_as_edit]
        return export.as_text(self._session, await self._transcript(), self._style, notes)

    async def _transcript(self) -> list[Line]:
        lines = await self._meeting.store.run(said.all_lines, self._session.key)
        return [line for line in lines if line.text and not self._window.hides(line)]

    def _wanted(self) -> list[Notice]:
        session, words, shown = self._session, self._style.words, self._ledger.notices
        unheard = session.closed and any(gap.missing and gap.interrupted for gap in session.gaps)
        if not (self._meeting.spoken or unheard or shown or self._window.backlog):
            return []
        if not self._record.title:
            self._entitle(session.title or words.untitled)
        again = self._ledger.lost_threads > 0
        header = notices.header(session, self._record.title, self.final, again, self._style)
        wanted = self._events()
        # A meeting that was given up and then went on gets a second, longer file.
        file = f"{FILE} {self._meeting.committed_change}"
        if self.final and self._outlet.attaches and file not in shown:
            wanted.append(Notice(file, math.inf, Body(note=words.attached)))
        return [header, *(notices.labelled(notice, self.label) for notice in wanted)]

    def _events(self) -> list[Notice]:
        pauses = [*self._outlet.pauses(), *self._meeting.limits()]
        return notices.events(self._session, pauses, self._window.withheld.values(), self._style)

    def _entitle(self, title: str) -> None:
        record, place = self._record, self._outlet.place
        record.title = place.unique(title)
        place.meetings[record.key] = record.title, self._session
        self._meeting.store.save(tables.feeds, record)

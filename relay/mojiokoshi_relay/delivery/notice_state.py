"""What one feed shows beside its lines: its title, header, notices and attachment."""

import math

from mojiokoshi_relay.delivery import notices
from mojiokoshi_relay.delivery.backlog import Backlog
from mojiokoshi_relay.delivery.channel import OpenChannel
from mojiokoshi_relay.delivery.notices import Due, Notice
from mojiokoshi_relay.delivery.outcomes import Outcomes
from mojiokoshi_relay.meeting import export
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.messages import (
    FILE,
    HEADER,
    LOST_HEADER,
    REFUSED,
    Body,
    FeedRecord,
    State,
)
from mojiokoshi_relay.model.transcript import Line
from mojiokoshi_relay.store import transcripts


class NoticeState:
    def __init__(
        self,
        meeting: Meeting,
        record: FeedRecord,
        channel: OpenChannel,
        backlog: Backlog,
        outcomes: Outcomes,
    ) -> None:
        self.final: list[Line] | None = None
        """The whole transcript, once it is all shown."""
        self.due_since = 0.0
        self._meeting, self._record, self._channel = meeting, record, channel
        self._backlog, self._outcomes = backlog, outcomes
        self._session, self._style = meeting.session, backlog.style
        self._due: list[Due] | None = None
        self._refused: set[str] = set()
        self._with_names = True
        if record.title:
            channel.shared.meetings[record.key] = record.title, self._session

    def refresh(self) -> None:
        self._due = None

    def due(self) -> list[Due]:
        # Until something is shown, whether there is a header depends on the backlog.
        if self._due is None or not self._outcomes.notices:
            self._due = list(notices.due(self._wanted(), self._outcomes.notices, self._refused))
            self.due_since = (self.due_since or self._meeting.clock()) if self._due else 0
        return self._due

    @property
    def label(self) -> str:
        return self._record.title if self._record.labelled else ""

    def label_if_shared(self) -> None:
        """Once another meeting has stood in the same channel, every message names this one."""
        record, begun = self._record, HEADER in self._outcomes.notices
        if begun and not record.labelled and self._channel.shared.is_shared(record.key):
            record.labelled, self._due = True, None
            self._meeting.store.save(record)

    def say_less(self, subject: str) -> bool:
        """For a header or a notice that was refused. False if it had no more words to blame."""
        untitled = self._style.words.untitled
        if subject != HEADER:
            if subject in self._refused:
                return False
            self._refused.add(subject)
        elif self.final and self._with_names:
            self._with_names = False
        elif not self._record.title.startswith(untitled):
            self._entitle(untitled)
        elif subject not in self._refused:
            self._refused.add(subject)
        else:
            return False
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
        lines = await self._meeting.store.run(transcripts.all_lines, self._session.key)
        return [line for line in lines if line.text and not self._backlog.withholds(line)]

    def _wanted(self) -> list[Notice]:
        session, words, shown = self._session, self._style.words, self._outcomes.notices
        if not (shown or self._backlog.size or self._went_unheard):
            return []
        if not self._record.title:
            self._entitle(session.title or words.untitled)
        wanted = self._events()
        # A meeting that was given up and then went on gets a second, longer file.
        file = f"{FILE} {self._record.last_line or self._meeting.committed_change}"
        if file in shown and shown[file].state is State.GONE:
            wanted.append(Notice(f"no {file}", math.inf, Body(note=words.not_attached)))
        elif self.final and self._channel.attaches and file not in shown:
            wanted.append(Notice(file, math.inf, Body(note=words.attached)))
        return [*self._headers(), *(notices.labelled(notice, self.label) for notice in wanted)]

    def _headers(self) -> list[Notice]:
        session, title, summary = self._session, self._record.title, ""
        if self.final is not None:
            left = self._record.last_line is not None
            summary = notices.summary(session, self.final, left, self._with_names, self._style)
        again = self._outcomes.lost_threads > 0
        headers = [notices.header(session, title, summary, again, self._style)]
        # That of a locked thread still stands, and must not go on saying "live".
        lost = [
            each for name, each in self._outcomes.notices.items() if name.startswith(LOST_HEADER)
        ]
        for index, message in enumerate(sorted(lost, key=lambda each: each.number)):
            if summary and message.state is State.OPEN:
                header = notices.header(session, title, summary, index > 0, self._style)
                headers.append(header._replace(subject=message.subject))
        return headers

    @property
    def _went_unheard(self) -> bool:
        """Readers are told of a meeting that we missed, unless it may all have been paused."""
        session, pauses = self._session, self._channel.pauses()
        if not session.closed or self._record.last_line is not None:
            return False
        missed = [
            gap for gap in session.gaps if gap.missing and gap.interrupted and not gap.skipped
        ]
        going_on = [session.started_at, *(gap.start for gap in missed if gap.start)]
        return bool(missed) and any(
            not any(pause.start <= at < pause.end_for(session) for pause in pauses)
            for at in going_on
        )

    def _events(self) -> list[Notice]:
        pauses = [*self._channel.pauses(), *self._meeting.unstored.limits()]
        events = notices.events(self._session, pauses, self._backlog.withheld.values(), self._style)
        if self._record.last_line is None:
            return events
        # What happens after the destination has left the meeting is none of its business.
        shown = self._outcomes.notices
        return [each for each in events if each.subject in shown or REFUSED in each.subject]

    def _entitle(self, title: str) -> None:
        record, shared = self._record, self._channel.shared
        record.title = shared.unique(title)
        shared.meetings[record.key] = record.title, self._session
        self._meeting.store.save(record)

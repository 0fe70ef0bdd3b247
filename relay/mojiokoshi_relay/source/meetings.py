"""One source's meetings: takes them from the store or begins them, and gives each its feeds."""

import asyncio
from collections.abc import Collection, Mapping
from weakref import WeakValueDictionary

from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.meeting.meeting import Meeting, RefinementTimes
from mojiokoshi_relay.meeting.speakers import SpeakerRules
from mojiokoshi_relay.model.messages import FeedRecord
from mojiokoshi_relay.model.transcript import Clock, Gap, Presence, Session, key_of
from mojiokoshi_relay.source.pauses import SourcePauses
from mojiokoshi_relay.source.speech import SessionInfo
from mojiokoshi_relay.store import controls, messages, renames, transcripts
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.util.text import label


class Roll:
    def __init__(
        self,
        source: str,
        keys: SourceKeys,
        workers: Mapping[str, Worker],
        pauses: SourcePauses,
        all_sources: Collection[str],
        latest: transcripts.Latest,
        store: Store,
        clock: Clock,
    ) -> None:
        self.met: set[str] = set()
        """The ids of the sessions that were begun or loaded since the start."""
        self._source, self._workers, self._pauses = source, workers, pauses
        self._all_sources, self._latest = all_sources, latest
        self._store, self._clock = store, clock
        self._rules = SpeakerRules(keys.exclude_speakers, keys.speaker_names)
        self._refinements = RefinementTimes()
        # A meeting stays here for as long as a socket or a destination has work on it.
        self._meetings: WeakValueDictionary[str, Meeting] = WeakValueDictionary()

    def get(self, session_id: str) -> Meeting | None:
        return self._meetings.get(session_id)

    async def restore(self, session: Session) -> Meeting | None:
        """Hands an unfinished session back to its destinations. None if none of them is ours."""
        records = await self._store.run(messages.feeds_of, session.key)
        if not any(each.destination in self._workers and not each.done_at for each in records):
            return None
        self._hand_back(meeting := await self.load(session))
        return meeting

    async def find(self, info: SessionInfo) -> Meeting | None:
        session_id = info.session_id
        if meeting := self._meetings.get(session_id):
            return meeting
        stored = session_id in self.met or session_id in self._latest.ids
        if not stored and (info.started_at or 0) > self._latest.complete_from:
            return None
        others = set(self._all_sources) - {self._source}
        session = await self._store.run(transcripts.session_for, self._source, session_id, others)
        return await self.load(session) if session else None

    def begin(self, info: SessionInfo, start_is_known: bool = True) -> Meeting:
        """Nothing is stored until it is attended or given a destination."""
        now = self._clock()
        # A pause that has run out must not fall on this meeting.
        self._pauses.end_lapsed(seen_until=(start := info.started_at or now))
        session = Session(self._source, info.session_id, label(info.title), start, min(start, now))
        if not (start_is_known and info.started_at):
            session.gaps.append(Gap(None))
        return self._meeting(session, transcripts.Progress())

    async def reopen(self, meeting: Meeting) -> bool:
        """For a session that is going on. False if ours has ended, and that was no mistake."""
        session = meeting.session
        unsure = session.state in (Presence.VANISHED, Presence.INTERRUPTED)
        if unsure and session.closed and not session.erased:
            session.ended_at, session.closed = None, False
            meeting.changed()
            await self._store.run(controls.revive, session.key)
        if session.ended_at is None:
            session.source = self._source
        return session.ended_at is None

    def assign(self, meeting: Meeting, destinations: Collection[str]) -> None:
        """Gives the meeting to these destinations. At our others it ends with what was heard."""
        for name, worker in self._workers.items():
            record = meeting.feeds.get(name)
            if name in destinations:
                record = record or _new_feed(meeting, name)
                if meeting in worker.owed and record.last_line is None:
                    continue
                if record.last_line is not None and meeting not in worker.owed:
                    record.cursor = min(record.cursor, record.last_line)
                record.done_at = record.last_line = None
                worker.add(meeting, record)
            elif record and meeting in worker.owed and record.last_line is None:
                record.last_line = meeting.last_change
            else:
                continue
            meeting.changed()
            self._store.save(record)

    def rename_feed(self, meeting: Meeting, former: str, name: str) -> None:
        """Unless the destination shows this meeting already, it goes on with `former`'s feed."""
        own = meeting.feeds.get(name)
        if former not in meeting.feeds or (own and own.address):
            return
        record = meeting.feeds[name] = meeting.feeds.pop(former)
        record.destination = name
        if own:
            record.done_at, record.last_line = own.done_at, own.last_line
            self._store.submit(renames.drop_empty_feed, own.key)
        self._store.save(record)
        self._hand_back(meeting)

    async def load(self, session: Session) -> Meeting:
        progress, records = await asyncio.gather(
            self._store.run(transcripts.progress, session.key),
            self._store.run(messages.feeds_of, session.key),
        )
        if (meeting := self._meetings.get(session.session_id)) is None:
            meeting = self._meeting(session, progress)
            meeting.feeds = {record.destination: record for record in records}
        await meeting.review()
        return meeting

    def _hand_back(self, meeting: Meeting) -> None:
        for name, record in meeting.feeds.items():
            if name in self._workers and record.done_at is None:
                self._workers[name].add(meeting, record)

    def _meeting(self, session: Session, progress: transcripts.Progress) -> Meeting:
        self.met.add(session.session_id)
        meeting = self._meetings[session.session_id] = Meeting(
            session,
            progress,
            self._rules,
            self._pauses,
            self._refinements,
            self._store,
            self._clock,
        )
        return meeting


def _new_feed(meeting: Meeting, name: str) -> FeedRecord:
    # A feed keeps its key through a rename, so the key that the name gives may be taken.
    session, taken = meeting.session.key, {each.key for each in meeting.feeds.values()}
    key = key_of(session, name)
    while key in taken:
        key = key_of(key)
    record = meeting.feeds[name] = FeedRecord(key, session, name)
    return record

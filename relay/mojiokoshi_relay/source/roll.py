"""One source's meetings: takes them from the store or begins them, and gives each its feeds."""

from collections.abc import Callable, Collection, Mapping, Sequence
from weakref import WeakValueDictionary

from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.meeting import Meeting, RefinementTimes
from mojiokoshi_relay.source.speech import SessionInfo
from mojiokoshi_relay.speakers import Speakers
from mojiokoshi_relay.store import controls, said, shown, tables
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.text import label
from mojiokoshi_relay.transcript import Clock, Gap, Pause, Presence, Session, key_of


class Roll:
    def __init__(
        self,
        source: str,
        keys: SourceKeys,
        workers: Mapping[str, Worker],
        limits: Callable[[], Sequence[Pause]],
        service_ahead: Callable[[], float],
        store: Store,
        clock: Clock,
    ) -> None:
        self._source, self._workers, self._limits = source, workers, limits
        self._service_ahead, self._store, self._clock = service_ahead, store, clock
        self._speakers = Speakers(keys.exclude_speakers, keys.speaker_names)
        self._refinements = RefinementTimes()
        # A meeting stays here for as long as a socket or a destination has work on it.
        self._meetings: WeakValueDictionary[int, Meeting] = WeakValueDictionary()

    def get(self, key: int) -> Meeting | None:
        return self._meetings.get(key)

    async def restore(self, session: Session) -> Meeting | None:
        """Hands an unfinished session back to its destinations. None if none of them is ours."""
        records = await self._store.run(shown.feeds_of, session.key)
        owed = [each for each in records if each.destination in self._workers and not each.done_at]
        if not owed:
            return None
        meeting = await self._load(session)
        for record in owed:
            self._workers[record.destination].add(meeting, record)
        return meeting

    async def find(self, session_id: str) -> Meeting | None:
        key = key_of(self._source, session_id)
        if meeting := self._meetings.get(key):
            return meeting
        session = await self._store.run(said.session_by_key, key)
        return await self._load(session) if session else None

    async def begin(self, info: SessionInfo, start_is_known: bool = True) -> Meeting:
        """Nothing is stored until it is attended or given a destination."""
        now = self._clock()
        # A pause that has run out must not fall on this meeting.
        await self._store.run(controls.end_lapsed, now)
        start = info.started_at - self._service_ahead() if info.started_at else now
        session = Session(self._source, info.session_id, label(info.title), start, min(start, now))
        if not (start_is_known and info.started_at):
            session.gaps.append(Gap(None))
        return self._meeting(session, said.Progress())

    async def reopen(self, meeting: Meeting) -> bool:
        """For a session that is going on. False if ours has ended, and that was no mistake."""
        session = meeting.session
        if session.state == Presence.VANISHED and session.closed and not session.erased:
            session.ended_at, session.closed = None, False
            meeting.changed()
            await self._store.run(controls.revive, session.key)
        return session.ended_at is None

    async def assign(self, meeting: Meeting, destinations: Collection[str]) -> None:
        """Gives the meeting to these destinations, and takes it from our others."""
        key = meeting.session.key
        records = {each.destination: each for each in await self._store.run(shown.feeds_of, key)}
        for name, worker in self._workers.items():
            if name not in destinations:
                worker.finish(meeting)
            elif meeting not in worker.owed:
                record = records.get(name) or shown.FeedRecord(key_of(key, name), key, name)
                record.done_at = None
                meeting.save()
                self._store.save(tables.feeds, record)
                worker.add(meeting, record)

    async def _load(self, session: Session) -> Meeting:
        meeting = self._meeting(session, await self._store.run(said.progress, session.key))
        if self._speakers.excluded:
            await meeting.strike_excluded()
        return meeting

    def _meeting(self, session: Session, progress: said.Progress) -> Meeting:
        meeting = self._meetings[session.key] = Meeting(
            session,
            progress,
            self._speakers,
            self._limits,
            self._refinements,
            self._store,
            self._clock,
        )
        meeting.service_ahead = self._service_ahead
        return meeting

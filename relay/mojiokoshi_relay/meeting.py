"""The record of one session. Speech comes in, is stored, and only then is offered to followers."""

import asyncio
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import Protocol

from mojiokoshi_relay.source.speech import Speech
from mojiokoshi_relay.speakers import Speakers
from mojiokoshi_relay.store import said, tables
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.text import clean, label
from mojiokoshi_relay.transcript import STRUCK, Clock, Line, Pause, Session

_RECENT_LINES = 32


class Origin(Enum):
    LIVE = auto()
    SNAPSHOT = auto()
    EXPORT = auto()


class Follower(Protocol):
    def offer(self, line: Line) -> None:
        """`line` has been committed."""

    def refresh(self) -> None:
        """The session has changed."""


class RefinementTimes:
    """How long a source's refinements have been seen to take."""

    def __init__(self) -> None:
        self._seen: deque[float] = deque(maxlen=100)

    def add(self, seconds: float) -> None:
        self._seen.append(min(seconds, 30))

    def usual(self) -> float:
        return sorted(self._seen)[len(self._seen) * 9 // 10] if self._seen else 0


class Meeting:
    def __init__(
        self,
        session: Session,
        progress: said.Progress,
        speakers: Speakers,
        limits: Callable[[], Sequence[Pause]],
        refinements: RefinementTimes,
        store: Store,
        clock: Clock,
    ) -> None:
        self.session, self.speakers, self.limits = session, speakers, limits
        self.refinements, self.store, self.clock = refinements, store, clock
        self.followers: list[Follower] = []
        self.last_change = self.committed_change = progress.last_change
        self.spoken = progress.spoken
        self._recent: dict[str, Line] = {}
        self._horizon = progress.last_position
        """No line that has left `_recent` is later than this."""
        self._merging = asyncio.Lock()
        self._named: set[str] = set()
        """The ids of speakers whose names have been held against the exclusions."""
        self.service_ahead: Callable[[], float] = lambda: 0
        """By how many seconds the service's clock is ahead of ours."""
        session.heard_at = max(session.heard_at, progress.changed_at)

    async def hear(self, speech: Speech) -> None:
        async with self._merging:
            self._anchor(speech)
            self._take(speech, await self._stored(speech), Origin.LIVE)

    async def merge_snapshot(self, recent: Sequence[Speech]) -> bool:
        """Whether it leaves no hole: it reaches back to a line that we have, and all is usable."""
        async with self._merging:
            stored = await asyncio.gather(*map(self._stored, recent))
            whole = any(stored)
            for speech in recent:
                self._anchor(speech)
            for speech, earlier in zip(recent, stored, strict=True):
                earlier = self._recent.get(speech.utterance_id or "", earlier)
                whole &= bool(earlier) or not self.may_be_excluded(speech)
                self._take(speech, earlier, Origin.SNAPSHOT)
        return whole

    async def merge_export(self, identify: Callable[[list[Line]], Iterable[Speech]]) -> None:
        """`identify` is given our lines, and gives the export's speech in their terms."""
        async with self._merging:
            lines = await self.store.run(said.all_lines, self.session.key)
            stored = {line.utterance_id: line for line in lines}
            for speech in identify(lines):
                earlier = stored.get(speech.utterance_id or "")
                if line := self._take(speech, earlier, Origin.EXPORT):
                    stored[line.utterance_id] = line

    async def strike_excluded(self) -> None:
        """Takes back what was stored before its speaker was excluded."""
        async with self._merging:
            for line in await self.store.run(said.all_lines, self.session.key):
                if line.display_name:
                    self._named.add(line.speaker_id)
                if self._excludes(line):
                    self._store(_struck(line)._replace(change=self.last_change + 1))

    def may_be_excluded(self, speech: Speech) -> bool:
        """Whether it has no name to hold against the exclusions, as after its speaker has left."""
        known = speech.speaker or (speech.speaker_id and speech.speaker_id in self._named)
        return bool(self.speakers.excluded) and not known

    def changed(self) -> None:
        self.save()
        for follower in self.followers:
            follower.refresh()

    def save(self) -> None:
        self.store.put(tables.sessions, said.session_row(self.session))

    def span(self, speech: Speech, origin: Origin) -> tuple[float, float]:
        """When it was spoken, in Unix seconds."""
        now = self.clock()
        zero = self.session.started_at if speech.relative else -self.service_ahead()
        start = zero + speech.started_at
        if origin is Origin.LIVE:
            return (speech.first_seen_at or now) if speech.relative else start, now
        # Too long a guess only withholds a line that came just before a pause.
        ended_at = speech.ended_at or speech.started_at + 2 + 0.3 * len(speech.text)
        return min(start, now) if speech.relative else start, min(zero + ended_at, now)

    def _anchor(self, speech: Speech) -> None:
        """A time counted from the session's start tells how long ago that was, at least."""
        if speech.relative:
            latest = (speech.first_seen_at or self.clock()) - speech.started_at
            self.session.started_at = min(self.session.started_at, latest)

    async def _stored(self, speech: Speech) -> Line | None:
        assert speech.utterance_id is not None
        if line := self._recent.get(speech.utterance_id):
            return line
        if self._horizon is None or (speech.started_at > self._horizon and not speech.refined):
            return None
        return await self.store.run(said.line_by_utterance, self.session.key, speech.utterance_id)

    def _take(self, speech: Speech, earlier: Line | None, origin: Origin) -> Line | None:
        utterance_id, revision = speech.utterance_id, speech.revision
        assert utterance_id is not None and revision is not None
        same_speaker = earlier and speech.speaker_id in ("", earlier.speaker_id)
        if self.may_be_excluded(speech) and not same_speaker:
            return None
        if earlier and revision <= earlier.revision:
            if earlier.display_name or earlier.struck or not label(speech.speaker):
                return None
            # It brings nothing new but the name.
            speech = replace(speech, text=earlier.text, refined=earlier.refined)
            revision = earlier.revision
        if speech.speaker:
            self._named.add(speech.speaker_id)
        now, change = self.clock(), self.last_change + 1
        speaker_id = speech.speaker_id or (earlier.speaker_id if earlier else "")
        name = label(speech.speaker)
        if earlier and earlier.speaker_id in ("", speaker_id):
            name = earlier.display_name or name
        start, end = (
            (earlier.started_at, earlier.ended_at) if earlier else self.span(speech, origin)
        )
        line = Line(
            number=earlier.number if earlier else change,
            change=change,
            utterance_id=utterance_id,
            revision=revision,
            refined=speech.refined,
            speaker_id=speaker_id,
            display_name=name,
            speaker=self.speakers.shown_as(speaker_id, name),
            text=clean(speech.text),
            position=earlier.position if earlier else speech.started_at,
            started_at=start,
            ended_at=end,
            heard_at=earlier.heard_at if earlier else now,
            changed_at=now,
            late=earlier.late if earlier else origin is Origin.EXPORT,
        )
        if (
            self._excludes(line)
            or self.speakers.excludes("", speech.speaker)
            or any(limit.withholds(self.session, line) for limit in self.limits())
        ):
            line = _struck(line)
        elif origin is Origin.LIVE and earlier and speech.refined and not earlier.refined:
            self.refinements.add(now - earlier.heard_at)
        self._store(line)
        return line

    def _excludes(self, line: Line) -> bool:
        known = self.session.excluded_ids
        if not self.speakers.excludes(line.speaker_id, line.display_name):
            return bool(self.speakers.excluded) and line.speaker_id in known
        if line.speaker_id and line.speaker_id not in known:
            known.append(line.speaker_id)
            self.save()
        return True

    def _store(self, line: Line) -> None:
        self.last_change = line.change
        self._recent[line.utterance_id] = line
        if len(self._recent) > _RECENT_LINES:
            oldest = self._recent.pop(next(iter(self._recent)))
            self._horizon = max(oldest.position, self._horizon or oldest.position)
        self.store.put(tables.lines, said.line_row(self.session.key, line))
        self.store.after_commit(partial(self._committed, line))

    def _committed(self, line: Line) -> None:
        self.committed_change = line.change
        first = bool(line.text) and not self.spoken
        self.spoken |= first
        for follower in self.followers:
            follower.offer(line)
            if first:
                follower.refresh()


def _struck(line: Line) -> Line:
    return line._replace(revision=STRUCK, speaker_id="", display_name="", speaker="", text="")

"""The record of one session. An utterance is stored as a line, and only then offered to feeds."""

import asyncio
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Protocol

import structlog

from mojiokoshi_relay.meeting import held, revisions
from mojiokoshi_relay.meeting.audience import Circumstances
from mojiokoshi_relay.meeting.corrections import Corrector, SourceWords
from mojiokoshi_relay.meeting.refinements import RefinementTimes
from mojiokoshi_relay.meeting.speakers import SpeakerRules, Speakers, erased
from mojiokoshi_relay.meeting.timing import LatestEnds, Origin, SourceTimes, Timing
from mojiokoshi_relay.model.changes import Change
from mojiokoshi_relay.model.links import StoredLink
from mojiokoshi_relay.model.messages import Erasure, FeedRecord, Withheld
from mojiokoshi_relay.model.transcript import (
    Clock,
    Line,
    Session,
    SessionState,
    Utterance,
)
from mojiokoshi_relay.store import changes, messages, stops, transcripts
from mojiokoshi_relay.store.writer import Store

log = structlog.get_logger()

_RECENT_LINES = 32
# A new destination waits this long for the others' history, and then live speech comes first.
_INSPECTION_SECONDS = 30


class OpenFeed(Protocol):
    def offer(self, line: Line) -> None:
        """`line` has been committed."""

    def refresh(self) -> None:
        """The session has changed."""


class Meeting:
    def __init__(
        self,
        session: Session,
        progress: transcripts.Progress,
        rules: SpeakerRules,
        words: SourceWords,
        times: SourceTimes,
        refinements: RefinementTimes,
        store: Store,
        clock: Clock,
        clock_lead: Callable[[], float] = lambda: 0,
    ) -> None:
        self.session, self.times = session, times
        self.timing = Timing(session, times, clock, clock_lead)
        self.refinements, self.store, self.clock = refinements, store, clock
        self.speakers = Speakers(rules)
        self.erasure = Erasure()
        """What was erased since it was loaded. The stored messages are clean of the rest."""
        self.corrected_at = -math.inf
        """When a person last changed a line, in monotonic seconds."""
        self._corrector = Corrector(session, words, partial(store.save, session))
        self.feeds: dict[str, FeedRecord] = {}
        """By destination, the finished ones too."""
        self.withheld: dict[int, dict[int, Withheld]] = {}
        """By feed, and then by line."""
        self.circumstances = Circumstances(session, times.of, self.feeds, self.withheld)
        self.to_inspect: set[int] = set()
        """The feeds whose deleted messages a destination that has just come is waiting to know."""
        self.link: StoredLink | None = None
        """The link that the store held for it when it was last loaded."""
        self.open_feeds: list[OpenFeed] = []
        self._last_line = math.inf
        self.last_change = self.committed_change = progress.last_change
        self.spoken = progress.spoken
        self._ids = set(progress.utterance_ids)
        self._recent: dict[str, Line] = {}
        self._merging = asyncio.Lock()
        self._speaker_ids = {speaker_id for speaker_id, _, _ in progress.speakers}
        for speaker_id, name, _ in progress.speakers:
            self.speakers.note(speaker_id, name)
        self.needs_review = any(
            self.speakers.shown_as(speaker_id, name) != shown_as
            for speaker_id, name, shown_as in progress.speakers
        )
        """Stored lines have a speaker who has since been excluded, or given a name."""
        # A person's change does not say that the meeting was still going on.
        if not session.corrections:
            session.heard_at = max(session.heard_at, progress.changed_at)

    async def hear(self, utterance: Utterance) -> None:
        async with self._merging:
            self.timing.anchor(utterance)
            self._take(utterance, await self._stored(utterance), Origin.LIVE)
        if self.needs_review:
            await self.review()

    async def merge_snapshot(self, recent: Sequence[Utterance], after_skip: bool) -> bool:
        """Whether it leaves no gap: it reaches back to a line that we have, and all is usable."""
        async with self._merging:
            stored = await asyncio.gather(*map(self._stored, recent))
            for utterance in recent:
                self.timing.anchor(utterance)
            starts = (self.timing.span(utterance, Origin.SNAPSHOT)[0] for utterance in recent)
            whole = any(stored) or any(at < self.timing.skipped_until for at in starts)
            # Counted from a start that we were not told, the last line seems to be from just now.
            undated = after_skip and self.session.gaps[0].start is None
            ends = LatestEnds(x for x, line in zip(recent, stored, strict=True) if not line)
            for utterance, earlier in zip(recent, stored, strict=True):
                earlier = self._recent.get(utterance.utterance_id or "", earlier)
                whole &= bool(earlier) or not self.may_be_excluded(utterance)
                skipped = undated and utterance.relative
                self._take(utterance, earlier, Origin.SNAPSHOT, ends, skipped)
        await self.review()
        return whole

    async def merge_export(self, identify: Callable[[list[Line]], Iterable[Utterance]]) -> None:
        """`identify` is given our lines, and gives the export's speech in their terms."""
        async with self._merging:
            lines = await self.store.run(transcripts.all_lines, self.session.key)
            stored = {line.utterance_id: line for line in lines}
            export = list(identify(lines))
            for utterance in export:
                self.note_name(utterance.speaker_id, utterance.speaker)
            ends = LatestEnds(each for each in export if each.utterance_id not in stored)
            for utterance in export:
                earlier = stored.get(utterance.utterance_id or "")
                if line := self._take(utterance, earlier, Origin.EXPORT, ends):
                    stored[line.utterance_id] = line
        await self.review()

    def note_name(self, speaker_id: str, display_name: str) -> None:
        if self.speakers.note(speaker_id, display_name):
            self.needs_review |= speaker_id in self._speaker_ids
            self.save()

    async def review(self) -> None:
        """Takes back or renames what was stored before a rule was known to be about its speaker."""
        async with self._merging:
            if not self.needs_review:
                return
            lines = await self.store.run(transcripts.all_lines, self.session.key)
            self.needs_review = False
            changed = [new for line in lines if (new := self.speakers.applied(line)) != line]
            self._corrector.note_erasure(lines, changed)
            self._store_changed(changed, lines)
            self.save()

    async def make(self, change: Change) -> bool:
        """Whether it changed anything. What the caller queues next is in the same commit."""
        await self.review()
        async with self._merging:
            lines = await self.store.run(transcripts.all_lines, self.session.key)
            if self.session.erased:
                return False
            pauses = self.circumstances.pauses_at(change.destination)
            changed = self._corrector.make(change, lines, pauses)
            self._store_changed(changed, lines)
            if decides := change.kind in ("post", "discard"):
                after = {line.number: line for line in (*lines, *changed)}.values()
                held.end_holds(change, self.session, after, self.clock())
            # The review of an ended meeting erases whoever has been excluded since.
            touched = bool(changed or (self.session.closed and self.erasure.lines))
            if touched and (own := self.session.corrections):
                own.change, self.corrected_at = self.last_change, asyncio.get_running_loop().time()
            self.changed()
            return touched or change.whole or decides

    def ask_for_inspection(self, feeds: Collection[int]) -> None:
        """A deletion that is found only after the wait is taken out by `note_deleted`."""
        self.to_inspect.update(feeds)
        asyncio.get_running_loop().call_later(_INSPECTION_SECONDS, self.end_inspection, feeds)
        self._refresh_feeds()

    def end_inspection(self, feeds: Collection[int]) -> None:
        if not self.to_inspect.isdisjoint(feeds):
            self.to_inspect.difference_update(feeds)
            self._refresh_feeds()

    def note_deleted(self, utterance_ids: Sequence[str]) -> None:
        """A moderator's deletion also holds for the destinations that came after those lines."""
        if utterance_ids and any(feed.absences for feed in self.feeds.values()):
            self.store.submit(changes.ask, Change(self.session.key, "pause", utterance_ids))

    async def close(self) -> None:
        """From now on only a person changes a line."""
        async with self._merging:
            await self.store.flush()
            if (own := self.session.corrections) and (own.replacements or own.sealed):
                lines = await self.store.run(transcripts.all_lines, self.session.key)
                self._corrector.drop_unused_entries(lines)
                self.store.needs_scrub = True
            self.session.closed = True
            self.changed()

    def stop_after(self, last_line: int) -> None:
        """Nothing more is taken. Later lines, which no feed has been offered, leave the store."""
        if self._last_line > last_line:
            self._last_line = last_line
            self.store.submit(stops.drop_later_lines, self.session.key)

    async def admit_export(self) -> None:
        """For a meeting that has ended by a stop. Its export may bring what was said before."""
        await self.store.flush()
        self._last_line = math.inf

    @property
    def is_stopped(self) -> bool:
        return self._last_line < math.inf or self.session.state == SessionState.STOPPED

    @property
    def is_finished(self) -> bool:
        """Its posts no longer follow its lines, so a review would leave them beyond erasing."""
        done = all(feed.done_at is not None for feed in self.feeds.values())
        return done and self.session.closed and not self.session.may_go_on

    def may_be_excluded(self, utterance: Utterance) -> bool:
        unknown, own = not (utterance.speaker_id or utterance.speaker), self.session.corrections
        if unknown and own and own.erased_speakers:
            return True
        return self.speakers.may_be_excluded(utterance.speaker_id, utterance.speaker)

    def changed(self) -> None:
        self.save()
        self._refresh_feeds()

    def save(self) -> None:
        self.store.save(self.session)

    def _refresh_feeds(self) -> None:
        for feed in self.open_feeds:
            feed.refresh()

    async def _stored(self, utterance: Utterance) -> Line | None:
        assert utterance.utterance_id is not None
        if line := self._recent.get(utterance.utterance_id):
            return line
        if utterance.utterance_id not in self._ids:
            return None
        return await self.store.run(
            transcripts.line_by_utterance, self.session.key, utterance.utterance_id
        )

    def _take(
        self,
        utterance: Utterance,
        earlier: Line | None,
        origin: Origin,
        ends: LatestEnds | None = None,
        skipped: bool = False,
    ) -> Line | None:
        if self._last_line < math.inf or (self.is_stopped and origin is not Origin.EXPORT):
            return None
        self.note_name(utterance.speaker_id, utterance.speaker)
        same_speaker = earlier and utterance.speaker_id in ("", earlier.speaker_id)
        if self.may_be_excluded(utterance) and not same_speaker:
            return None
        if (news := revisions.news_in(utterance, earlier)) is None:
            return None
        now, change = self.clock(), self.last_change + 1
        if earlier:
            line = revisions.revised_line(news, change, now, earlier)
        else:
            line = revisions.first_line(news, change, now, origin, self.timing, ends)
        speaker_id, name, start = line.speaker_id, line.display_name, line.started_at
        if (
            self.speakers.shown_as(speaker_id, utterance.speaker) is None
            or (not earlier and (skipped or start < self.timing.skipped_until))
            or (not earlier and self.speakers.rules.excluded_at(start, speaker_id, name))
            or any(limit.withholds(self.session, line) for limit in self.times.limits())
        ):
            line = erased(line)
        elif origin is Origin.LIVE and earlier and news.refined and not earlier.refined:
            self.refinements.add(now - earlier.heard_at)
        line = self._corrector.applied(self.speakers.applied(line))
        if not line.erased and (earlier is None or self._gains_undecided_words(earlier, line)):
            line = self._held_if_unagreed(line, origin is Origin.LIVE, utterance.relative)
        if earlier and not (line.erased or line.held) and self.timing.is_from_backup(earlier):
            # Its message may have gained or lost lines since, which an edit would undo.
            line = self._recent[line.utterance_id] = line._replace(change=earlier.change)
            self.store.save_line(self.session.key, line)
            return line
        self._store(line)
        if earlier and line.erased:
            self._forget([earlier], ())
        return line

    def _gains_undecided_words(self, earlier: Line, line: Line) -> bool:
        """A decision passes over a line without words, and a backup knows nothing of later ones."""
        if earlier.text or not line.text:
            return False
        return line.held == "waiting" or (not line.held and self.timing.predates_restore(earlier))

    def _held_if_unagreed(self, line: Line, is_live: bool, is_relative: bool) -> Line:
        if not (line.held or self.timing.is_held(line, is_relative and not is_live)):
            return line
        if is_live and held.is_discarded(self.session, line):
            # It was being spoken as the person decided, and is not worth asking again.
            return erased(line)
        if held.note_held(self.session, line, self.timing.held_until):
            session_id = self.session.session_id
            log.warning("speech is held", session=session_id, fix="see it with `moji-relay held`")
            self.changed()
        return line._replace(held="waiting")

    def _store_changed(self, changed: Sequence[Line], before: Sequence[Line]) -> None:
        for line in changed:
            self._store(line._replace(change=self.last_change + 1, changed_at=self.clock()))
        gone = {line.number for line in changed if line.erased}
        if gone or self.session.all_erased:
            staying = [line for line in before if line.number not in gone]
            self._forget([line for line in before if line.number in gone], staying)

    def _forget(self, gone: Sequence[Line], staying: Sequence[Line]) -> None:
        """Takes their words out of the stored messages now, whenever the platforms follow."""
        names = {line.speaker for line in gone} - {"", *(line.speaker for line in staying)}
        self.erasure = Erasure(
            self.erasure.lines | {line.number for line in gone},
            self.erasure.names | names,
            self.session.all_erased,
        )
        self.store.needs_scrub = True
        for feed in self.feeds.values():
            if self.erasure.whole:
                feed.title = ""
                self.store.save(feed)
            self.store.submit(messages.forget_words, feed.key, self.erasure)

    def _store(self, line: Line) -> None:
        self.last_change = line.change
        self._ids.add(line.utterance_id)
        self._speaker_ids.add(line.speaker_id)
        if line.speaker in self.erasure.names:
            self.erasure = self.erasure._replace(names=self.erasure.names - {line.speaker})
        self._recent[line.utterance_id] = line
        self.store.save_line(self.session.key, line)
        self.store.after_commit(partial(self._committed, line))

    def _committed(self, line: Line) -> None:
        if line.number > self._last_line:
            return
        if self.needs_review and self.speakers.rules.excludes(line.speaker_id, line.display_name):
            # This very commit has brought the exclusion, and the review is yet to come.
            line = erased(line)
        self.committed_change = line.change
        self.spoken |= bool(line.text)
        # Not before now, or revising it while the store fails would hold up the socket.
        while len(self._recent) > _RECENT_LINES + self.last_change - line.change:
            del self._recent[next(iter(self._recent))]
        for feed in self.open_feeds:
            feed.offer(line)

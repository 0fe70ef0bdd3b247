"""The record of one session. An utterance is stored as a line, and only then offered to feeds."""

import asyncio
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import Protocol

import structlog

from mojiokoshi_relay.meeting import held, revisions
from mojiokoshi_relay.meeting.audience import Circumstances
from mojiokoshi_relay.meeting.corrections import FEW_LINES, Corrector, Remake, SourceWords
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
from mojiokoshi_relay.store import changes, messages, slices, stops, transcripts
from mojiokoshi_relay.store.writer import Store

log = structlog.get_logger()

_RECENT_LINES = 32
# A new destination waits this long for the others' history, and then live speech comes first.
_INSPECTION_SECONDS = 30


class OpenFeed(Protocol):
    def offer(self, line: Line) -> None:
        """Gives the feed a line that has been committed."""

    def refresh(self) -> None:
        """Tells the feed that the session has changed."""


class Meeting:
    def __init__(
        self,
        session: Session,
        progress: transcripts.StoredSoFar,
        rules: SpeakerRules,
        words: SourceWords,
        times: SourceTimes,
        refinements: RefinementTimes,
        store: Store,
        clock: Clock,
        clock_lead: Callable[[], float] = lambda: 0,
        is_clock_known: Callable[[], bool] = lambda: True,
    ) -> None:
        self.session, self.times, self.is_clock_known = session, times, is_clock_known
        self.timing = Timing(session, times, clock, clock_lead)
        self.refinements, self.store, self.clock = refinements, store, clock
        self.speakers = Speakers(rules)
        self.erasure = Erasure()
        """What was erased since loading. What was erased earlier has left the stored messages."""
        self.corrected_at = -math.inf
        """When a person last changed a line, in monotonic seconds."""
        self._corrector = Corrector(session, words, partial(store.save, session))
        self.feeds: dict[str, FeedRecord] = {}
        """The meeting's feeds by destination, finished feeds included."""
        self.withheld: dict[int, dict[int, Withheld]] = {}
        """The deleted and refused lines, by feed and then by line number."""
        self.circumstances = Circumstances(session, times.of, self.feeds, self.withheld)
        self.to_inspect: set[int] = set()
        """The feeds that must look for deleted messages before a new destination may post."""
        self.link: StoredLink | None = None
        """The link that the store held for the meeting when the meeting was last loaded."""
        self.open_feeds: list[OpenFeed] = []
        self._last_line = math.inf
        self.last_change = self.committed_change = progress.last_change
        self.spoken = progress.spoken
        self._ids = set(progress.utterance_ids)
        self._recent: dict[str, Line] = {}
        self._merging = asyncio.Lock()
        self.remaking = asyncio.Lock()
        """The lock that is held from the first slice of a change or a review to its last."""
        self._heard_meanwhile: dict[int, Line] = {}
        """The lines heard since the first slice that no later slice has read, by number."""
        self._speaker_ids = {speaker_id for speaker_id, _, _ in progress.speakers}
        for speaker_id, name, _ in progress.speakers:
            self.speakers.note(speaker_id, name)
        self.needs_review = any(
            self.speakers.shown_as(speaker_id, name) != shown_as
            for speaker_id, name, shown_as in progress.speakers
        )
        """Whether stored lines have a speaker who has since been excluded, or given a name."""
        # A person's change does not say that the meeting was still going on.
        if not session.corrections:
            session.heard_at = max(session.heard_at, progress.changed_at)

    async def hear(self, utterance: Utterance) -> None:
        async with self._merging:
            self.timing.anchor(utterance)
            self._take(utterance, await self._stored(utterance), Origin.LIVE)
        if self.needs_review and not self.remaking.locked():
            await self.review()

    async def merge_snapshot(self, recent: Sequence[Utterance], after_skip: bool) -> bool:
        """Merges the recent utterances that came with a welcome. Tells whether no gap is left.

        No gap is left if they reach back to a line that we have, and all of them are usable.
        """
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
        """Merges the service's export. `identify` gets our lines, and gives matching utterances."""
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
        """Erases or renames the lines stored before a rule was known to cover their speaker."""

        def reviewed(lines: Sequence[Line]) -> list[Line]:
            changed = [new for line in lines if (new := self.speakers.applied(line)) != line]
            return [x._replace(in_bulk=len(changed) > FEW_LINES and not x.erased) for x in changed]

        def begin() -> Remake:
            self.needs_review = False
            return reviewed

        while self.needs_review and not self.session.erased:
            async with self.remaking:
                try:
                    if self.needs_review:
                        await self._remake(begin)
                except BaseException:
                    # A reload may cancel it between two slices.
                    self.needs_review = True
                    raise
                self.changed()

    async def make(self, change: Change, note_progress: Callable[[Change, bool], None]) -> bool:
        """Makes a person's change, a slice at a time. Tells whether it changed anything.

        What the caller queues next is committed with the last slice. In the commit of each earlier
        slice, `note_progress` is given the change as it is to be made after a crash, and whether
        it has changed anything so far.
        """
        await self.review()
        async with self.remaking:
            session, decides = self.session, change.kind in ("post", "discard")
            former = dict(session.corrections.replacements if session.corrections else {})
            former, touched = dict(change.left[1]) if change.left else former, False
            still_held: list[Line] = []

            def stored(lines: Sequence[Line], changed: Sequence[Line], edge: int | None) -> None:
                nonlocal touched
                still_held.extend(line for line in lines if line.held)
                # The review of an ended meeting erases whoever has been excluded since.
                touched |= bool(changed or (session.closed and self.erasure.lines))
                if touched and (own := session.corrections):
                    own.change = self.last_change
                    self.corrected_at = asyncio.get_running_loop().time()
                self.changed()
                if edge is not None and change.kind == "replace":
                    below = min(edge, change.left[0]) if change.left else edge
                    note_progress(change._replace(left=(below, former)), touched)
                elif edge is not None:
                    note_progress(change, touched)

            pauses = self.circumstances.pauses_at(change.destination)
            only = change.lines if change.kind in ("correct", "mark") else ()
            # Held lines are posted in their order. Else the newest, which may be unsent, go first.
            await self._remake(
                partial(self._corrector.begin, change, pauses), stored, decides, only
            )
            if session.erased:
                return False
            if decides:
                still_held += self._heard_meanwhile.values()
                held.end_holds(change, session, still_held, self.clock())
            self.changed()
            return touched or change.whole or decides

    def ask_for_inspection(self, feeds: Collection[int]) -> None:
        """Asks these feeds to look for deleted messages, and limits the wait for them.

        `note_deleted` handles a deletion that is found only after the wait.
        """
        self.to_inspect.update(feeds)
        asyncio.get_running_loop().call_later(_INSPECTION_SECONDS, self.end_inspection, feeds)
        self._refresh_feeds()

    def end_inspection(self, feeds: Collection[int]) -> None:
        if not self.to_inspect.isdisjoint(feeds):
            self.to_inspect.difference_update(feeds)
            self._refresh_feeds()

    def note_deleted(self, utterance_ids: Sequence[str]) -> None:
        """Extends a moderator's deletion to the destinations that came after those lines."""
        if utterance_ids and any(feed.absences for feed in self.feeds.values()):
            self.store.submit(changes.ask, Change(self.session.key, "pause", utterance_ids))

    async def close(self) -> None:
        """Closes the meeting's record. From now on only a person changes a line."""
        async with self.remaking, self._merging:
            await self.store.flush()
            if (own := self.session.corrections) and (own.replacements or own.sealed):
                lines = await self.store.run(transcripts.all_lines, self.session.key)
                self._corrector.drop_unused_entries(lines)
                self.store.needs_scrub = True
            self.session.closed = True
            self.changed()

    def stop_after(self, last_line: int) -> None:
        """Stops taking speech, and deletes the later lines, which no feed has been offered."""
        if self._last_line > last_line:
            self._last_line = last_line
            self.store.submit(stops.drop_later_lines, self.session.key)

    async def admit_export(self) -> None:
        """Lets a stopped meeting take its export, which may bring speech from before the stop."""
        await self.store.flush()
        self._last_line = math.inf

    @property
    def is_stopped(self) -> bool:
        return self._last_line < math.inf or self.session.state == SessionState.STOPPED

    @property
    def is_finished(self) -> bool:
        """Tells whether the meeting is closed for good and all its feeds are done.

        Its posts no longer follow its lines, so a review would leave those posts beyond erasing.
        """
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
            feeds = (each for each in self.feeds.values() if not each.ends_before(line))
            if line.text == earlier.text or all(x.cursor >= earlier.change for x in feeds):
                line = self._recent[line.utterance_id] = line._replace(change=earlier.change)
                self.store.save_line(self.session.key, line)
                return line
            # A feed has yet to read the line, and would find that it differs from what is shown.
            if not self.session.is_on_hold:
                return None
            line = self._held_if_unagreed(line, False, False)
        self._store(line)
        if self.remaking.locked():
            self._heard_meanwhile[line.number] = line
        if earlier and line.erased:
            self._forget([earlier], ())
        return line

    def _gains_undecided_words(self, earlier: Line, line: Line) -> bool:
        """Tells whether a revision gives words to an empty line that nobody has agreed to post.

        A decision skips a line without words, and a backup knows nothing of later words.
        """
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

    async def _remake(
        self,
        begin: Callable[[], Remake],
        stored: Callable[[Sequence[Line], Sequence[Line], int | None], None] = lambda *_: None,
        oldest_first: bool = False,
        only: Collection[str] = (),
    ) -> None:
        """Remakes the stored lines in slices, with a commit each, and hears speech between them.

        `stored` is given a slice's lines as they have become, those that changed, and its edge.
        """
        key, remade, edge = self.session.key, None, None
        witnesses: list[Line] = []
        an_erased: list[Line] = []
        while True:
            async with self._merging:
                part = await self.store.run(slices.beyond, key, edge, oldest_first, only)
                if self.session.erased:
                    return
                if remade is None:
                    remade, self._heard_meanwhile = begin(), {}
                for line in part.lines:
                    self._heard_meanwhile.pop(line.number, None)
                changed = remade(part.lines)
                after = list({line.number: line for line in (*part.lines, *changed)}.values())
                pairs = list(zip(part.lines, after, strict=True))
                for old, new in pairs:
                    # A decision skips a line without words, so the person is asked again.
                    if new.held == "waiting" and new.text and not old.text:
                        held.note_held(self.session, new, self.timing.held_until)
                gone = [old for old, new in pairs if new.erased]
                numbers = {line.number for line in changed}
                gone = [line for line in gone if line.number in numbers]
                staying = {line.speaker for line in after}
                if (names := {x.speaker for x in gone} - staying) and (edge or part.edge):
                    staying |= await self.store.run(slices.speaking_outside, key, part, names)
                # Readers are looking at the newest lines, so of many edits theirs come first.
                for line in changed[::-1] if changed and changed[0].in_bulk else changed:
                    self._store(line._replace(change=self.last_change + 1, changed_at=self.clock()))
                if gone or self.session.all_erased:
                    self._forget(gone, staying)
                stored(after, changed, edge := part.edge)
                witnesses += self._corrector.witnesses(after)
                an_erased = [line for line in changed if line.erased][:1] or an_erased
            if edge is None:
                witnesses += self._heard_meanwhile.values()
                return self._corrector.note_erasure(witnesses, an_erased)
            await self.store.flush()

    def _forget(self, gone: Sequence[Line], staying: Collection[str]) -> None:
        """Removes erased lines' words from the stored messages now, before the platforms follow."""
        names = {line.speaker for line in gone} - {"", *staying}
        numbers = {line.number for line in gone}
        self.erasure = Erasure(
            self.erasure.lines | numbers,
            self.erasure.names | names,
            self.session.all_erased,
        )
        self.store.needs_scrub = True
        for feed in self.feeds.values():
            if self.erasure.whole:
                feed.title = ""
                self.store.save(feed)
            self.store.submit(messages.forget_words, feed.key, self.erasure, numbers)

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
        # The cache shrinks only now, or a revision would hold up the socket while the store fails.
        while len(self._recent) > _RECENT_LINES + self.last_change - line.change:
            del self._recent[next(iter(self._recent))]
        for feed in self.open_feeds:
            feed.offer(line)

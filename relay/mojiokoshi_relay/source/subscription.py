"""Our presence at one session: takes what its socket hears, and accounts for the time away."""

import asyncio
from collections.abc import Sequence
from itertools import count

from mojiokoshi_relay.health import Health
from mojiokoshi_relay.meeting.meeting import Meeting, Origin
from mojiokoshi_relay.model.transcript import Gap, Presence
from mojiokoshi_relay.source.backfill import Backfill, Export
from mojiokoshi_relay.source.pauses import SourcePauses
from mojiokoshi_relay.source.speech import Speech
from mojiokoshi_relay.source.usage import Clocks, Usage
from mojiokoshi_relay.tasks import Spawn
from mojiokoshi_relay.util.errors import unexpected
from mojiokoshi_relay.util.waiting import backoff


class Attendance:
    """A subscriber's `Listener`."""

    def __init__(
        self,
        meeting: Meeting,
        export: Export | None,
        grace: float,
        usage: Usage,
        health: Health,
        pauses: SourcePauses,
        spawn: Spawn,
    ) -> None:
        self.meeting, self.session = meeting, meeting.session
        self.clocks = Clocks(meeting, usage)
        self.backfill = Backfill(meeting, export, health)
        self._grace, self._health, self._pauses, self._spawn = grace, health, pauses, spawn
        self._log = health.log.bind(session=self.session.session_id)
        self._away_since = self.session.heard_at
        self.skips_until = 0.0
        """What was not heard of this session before then is never posted."""
        self._has_just_skipped = False
        self._timer: asyncio.TimerHandle | None = None
        self._filling: asyncio.Task[None] | None = None
        if self.session.ended_at is None:
            # The process that had its socket is gone.
            if self.session.state != Presence.LIMITED:
                self._open_gap(self.session.heard_at)
            self._enter(Presence.LIMITED if self._gap is None else Presence.WAITING)

    def connecting(self) -> None:
        self._open_gap_after_limit()
        self._skip_unheard()
        self._enter(Presence.CONNECTING)
        self._start_grace()

    async def welcomed(self, session_id: str | None, recent: Sequence[Speech]) -> None:
        self._cancel_waits()
        self._enter(Presence.CONNECTED)
        self._log.info("listening")
        now, heard_before = self.meeting.clock(), self.meeting.last_change > 0
        continuous = await self.meeting.merge_snapshot(recent, self._has_just_skipped)
        self._has_just_skipped = False
        if (gap := self._gap) is None:
            return
        long = now - self._away_since > self._grace
        gap.interrupted |= long and heard_before
        gap.missing |= not continuous if recent else heard_before and long
        if gap.missing:
            # It stays open until the export has answered, so a crash here forgets no hole.
            self.meeting.save()
            ends = [self.meeting.span(speech, Origin.SNAPSHOT)[1] for speech in recent]
            end = now if heard_before else min([now, *ends])
            plausible = heard_before or long or len(recent) > 1
            self._filling = self._spawn(self._fill(gap, end, plausible))
        else:
            self._close(gap, now)

    async def heard(self, speech: Speech) -> None:
        await self.meeting.hear(speech)

    def named(self, speaker_id: str, display_name: str) -> None:
        self.meeting.note_name(speaker_id, display_name)
        if self.meeting.needs_review:
            self._spawn(self.meeting.review())

    def dropped(self, last_heard_at: float) -> None:
        self._cancel_waits()
        self._enter(Presence.DETACHED)
        self._health.counts["reconnects"] += 1
        self.session.heard_at, self._away_since = last_heard_at, self.meeting.clock()
        self._open_gap(last_heard_at)
        self._start_grace()

    def rejected(self, problem: str) -> None:
        self._health.rejected(problem)

    def leave(self, state: str) -> None:
        """The subscription is over, though the session may not be."""
        self._cancel_waits()
        was_connected, now = self.clocks.connected, self.meeting.clock()
        self._enter(state)
        if was_connected:
            self._away_since = now
        if state != Presence.LIMITED:
            self._open_gap(self.session.heard_at)
            self._start_grace()
        elif gap := self._gap:
            gap.missing |= gap.interrupted
            self._close(gap, now)

    def end(self, ended_at: float | None, state: Presence = Presence.ENDED) -> None:
        self._cancel_waits()
        session = self.session
        if session.state == Presence.LIMITED:
            self._open_gap_after_limit()
        if self._skip_unheard() and (ended_at or 0) < self._away_since and self._gap:
            # Nothing says that it went on past the start, so that one gap is all.
            session.gaps.pop()
        attended = session.connected_seconds or self.clocks.connected or self.meeting.last_change
        session.late |= not attended
        self._enter(Presence.OVER if state is Presence.ENDED and ended_at is None else state)
        session.ended_at = max(ended_at or session.heard_at, session.started_at)
        session.heard_at = self.meeting.clock()
        self.meeting.changed()
        self._log.info("the session has ended")
        self.conclude()

    def interrupt(self) -> None:
        """It can no longer be heard. It is closed for now, and goes on if it is heard again."""
        self.leave(Presence.INTERRUPTED)
        self._grace_over()
        self._cancel_waits()
        self.session.ended_at = self.session.heard_at
        self.meeting.changed()
        self._log.info("the session can no longer be heard")
        self.conclude()

    def abandon(self) -> None:
        """Nobody wants the session any more. It can be taken up again, as a vanished one can."""
        self.leave(Presence.VANISHED)
        self._cancel_waits()
        self.session.ended_at, self.session.closed = self.session.heard_at, True
        self.meeting.changed()

    def conclude(self) -> None:
        self._pauses.end_lapsed(seen_until=0)
        self._spawn(self._conclude())

    def suspend(self) -> None:
        """The process is stopping."""
        self._cancel_waits()
        self.clocks.mark(holding=False, connected=False)

    @property
    def _gap(self) -> Gap | None:
        gaps = self.session.gaps
        return gaps[-1] if gaps and gaps[-1].end is None else None

    def _enter(self, state: str) -> None:
        holding = state in (Presence.CONNECTING, Presence.CONNECTED, Presence.DETACHED)
        self.session.state = state
        self.clocks.mark(holding=holding, connected=state == Presence.CONNECTED)

    def _open_gap(self, start: float) -> None:
        if self._gap is None:
            self.session.gaps.append(Gap(start))
            self.meeting.save()

    def _skip_unheard(self) -> bool:
        moment = max(self.skips_until, self._pauses.skipped_until())
        if skipped := self.session.skip_until(moment):
            self._away_since, self._has_just_skipped = moment, True
            self.meeting.changed()
        return skipped

    def _open_gap_after_limit(self) -> None:
        """Time past the daily limit is withheld, not missing."""
        ends = [limit.end or 0 for limit in self._pauses.limits()]
        start = max([self.session.heard_at, *ends])
        if self._gap is None and start <= self.meeting.clock():
            self._away_since = start
            self._open_gap(start)

    def _close(self, gap: Gap, end: float) -> None:
        gap.end = max(end, gap.start or 0)
        # An export without ids may add lines only inside gaps, so a filled one is kept too.
        if not (gap.interrupted or gap.missing or self._filling):
            self.session.gaps.pop()
        self.meeting.changed()

    async def _fill(self, gap: Gap, end: float, plausible: bool) -> None:
        if not await self.backfill.fill():
            # A lone line in a meeting's first seconds is all there is.
            gap.missing = plausible
        self._close(gap, end)
        self._filling = None

    async def _conclude(self) -> None:
        for failures in count(1):
            try:
                return await self.backfill.conclude(self._grace)
            except Exception as error:
                self._health.problem("cannot close a session; trying again", unexpected(error))
                await asyncio.sleep(backoff(failures, 1, 600))

    def _start_grace(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(self._grace, self._grace_over)

    def _grace_over(self) -> None:
        self.clocks.mark(holding=False, connected=False)
        if (gap := self._gap) and self.meeting.last_change:
            gap.interrupted = True
            self.meeting.changed()

    def _cancel_waits(self) -> None:
        for wait in (self._timer, self._filling):
            if wait:
                wait.cancel()
        self._timer = self._filling = None

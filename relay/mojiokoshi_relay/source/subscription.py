"""Our listening to one session, across reconnects: its state, its task, its time and its gaps."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence
from datetime import UTC
from itertools import count
from typing import TypeVar

from structlog.contextvars import bind_contextvars

from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.meeting.timing import Origin
from mojiokoshi_relay.model.transcript import Gap, SessionState, Utterance
from mojiokoshi_relay.service.reconnect import Stop
from mojiokoshi_relay.service.subscriber import Listener
from mojiokoshi_relay.source.backfill import Backfill, Export
from mojiokoshi_relay.source.meetings import SourceContext
from mojiokoshi_relay.source.pauses import SourcePauses
from mojiokoshi_relay.source.usage import Usage, next_midnight
from mojiokoshi_relay.store import links
from mojiokoshi_relay.store.health import Health
from mojiokoshi_relay.util.errors import FixNeeded, unexpected
from mojiokoshi_relay.util.problems import REPORT_BUG
from mojiokoshi_relay.util.translation import Text
from mojiokoshi_relay.util.waiting import backoff

T = TypeVar("T")

_HOLDING = SessionState.CONNECTING, SessionState.CONNECTED, SessionState.DETACHED
# The least grace for a socket that we closed on purpose. It covers a poll and a connection.
_RELOAD_GRACE_SECONDS = 30


class Subscription:
    """The `Listener` of one session: `welcomed`, `heard`, `named`, `dropped` and `rejected`."""

    def __init__(
        self,
        meeting: Meeting,
        listen: Callable[[Listener], Awaitable[Stop]],
        export: Export | None,
        usage: Usage,
        health: Health,
        pauses: SourcePauses,
        context: SourceContext,
    ) -> None:
        self.meeting, self.session = meeting, meeting.session
        self.listen, self.backfill = listen, Backfill(meeting, export, health)
        self.log = health.log.bind(session=self.session.session_id)
        self.task: asyncio.Task[None] | None = None
        self.on_over: Callable[[], object] = lambda: None
        self.by_link = self.is_sample = False
        self.on_lost: Callable[[], object] | None = None
        """The hook to call when a link stops working, which is no fault of the source."""
        self.is_taking = False
        """Whether speech has been read from the socket, and is not yet a line."""
        self.skips_until = 0.0
        """The time before which this session's unheard speech is never posted."""
        self._usage, self._health, self._pauses = usage, health, pauses
        self._context, self._spawn = context, context.spawn
        self._not_before, self._failures = 0.0, 0
        self._counted_at: float | None = None
        """When the time was last counted. It is None unless the subscription holds a slot."""
        self._gap_began_at, self._has_just_skipped = self.session.heard_at, False
        self._timer: asyncio.TimerHandle | None = None
        self._filling: asyncio.Task[None] | None = None
        if self.session.ended_at is None:
            # The process that had its socket is gone.
            if self.session.state != SessionState.LIMITED:
                self._open_gap(self.session.heard_at)
            self._enter(SessionState.LIMITED if self._gap is None else SessionState.WAITING)

    @property
    def has_slot(self) -> bool:
        """Tells whether the session holds a slot. A lost socket keeps it for the grace period."""
        return self._counted_at is not None

    @property
    def connected(self) -> bool:
        return self.has_slot and self.session.state == SessionState.CONNECTED

    @property
    def may_start(self) -> bool:
        return self.task is None and self.meeting.clock() >= self._not_before

    def start(self) -> asyncio.Task[None]:
        self._open_gap_after_limit()
        self._skip_unheard()
        self._enter(SessionState.CONNECTING)
        self._start_grace()
        self.task = self._spawn(self._run())
        return self.task

    async def welcomed(self, session_id: str | None, recent: Sequence[Utterance]) -> None:
        self._cancel_waits()
        self._enter(SessionState.CONNECTED)
        self.log.info("listening")
        now, heard_before = self.meeting.clock(), self.meeting.last_change > 0
        continuous = await self._take(self.meeting.merge_snapshot(recent, self._has_just_skipped))
        self._has_just_skipped, long = False, now - self._gap_began_at > self._grace
        self._context.closed_by_reload.discard(self.session.key)
        if (gap := self._gap) is None:
            return
        gap.interrupted |= long and heard_before
        gap.missing |= not continuous if recent else heard_before and long
        if gap.missing:
            # It stays open until the export has answered, so a crash here forgets no gap.
            self.meeting.save()
            ends = [self.meeting.timing.span(utterance, Origin.SNAPSHOT)[1] for utterance in recent]
            end = now if heard_before else min([now, *ends])
            plausible = heard_before or long or len(recent) > 1
            self._filling = self._spawn(self._fill(gap, end, plausible))
        else:
            self._close(gap, now)

    async def heard(self, utterance: Utterance) -> None:
        await self._take(self.meeting.hear(utterance))

    def named(self, speaker_id: str, display_name: str) -> None:
        self.meeting.note_name(speaker_id, display_name)
        if self.meeting.needs_review:
            self._spawn(self.meeting.review())

    def dropped(self, last_heard_at: float) -> None:
        self._cancel_waits()
        self._enter(SessionState.DETACHED)
        self._health.counts["reconnects"] += 1
        self.session.heard_at, self._gap_began_at = last_heard_at, self.meeting.clock()
        self._open_gap(last_heard_at)
        self._start_grace()

    def rejected(self, problem: str) -> None:
        self._health.rejected(problem)

    def disconnect(self, last_heard_at: float) -> None:
        """Closes a socket that looks open but may be dead, and treats it as dropped."""
        self._cancel_task()
        self.dropped(last_heard_at)

    def stop(self, state: str) -> None:
        """Gives up the socket, though the session may go on."""
        self._cancel_task()
        if self.session.state == state:
            return
        self._cancel_waits()
        was_connected, now = self.connected, self.meeting.clock()
        self._enter(state)
        if was_connected:
            self._gap_began_at = now
        if state != SessionState.LIMITED:
            self._open_gap(self.session.heard_at)
            self._start_grace()
        elif gap := self._gap:
            gap.missing |= gap.interrupted
            self._close(gap, now)

    def end(self, ended_at: float | None, state: SessionState = SessionState.ENDED) -> None:
        self.on_over()
        self._cancel_task()
        self._cancel_waits()
        session = self.session
        if session.state == SessionState.LIMITED:
            self._open_gap_after_limit()
        if self._skip_unheard() and (ended_at or 0) < self._gap_began_at and self._gap:
            # Nothing says that it went on past the start, so that one gap is all.
            session.gaps.pop()
        was_heard = session.connected_seconds or self.connected or self.meeting.last_change
        session.late |= not was_heard
        self._enter(
            SessionState.OVER if state is SessionState.ENDED and ended_at is None else state
        )
        session.ended_at = max(ended_at or session.heard_at, session.started_at)
        session.heard_at = self.meeting.clock()
        self.meeting.changed()
        self.log.info("the session has ended")
        self.finish()

    def interrupt(self) -> None:
        """Closes the meeting of a session that cannot be heard. It goes on if it is heard again."""
        self.on_over()
        self.stop(SessionState.INTERRUPTED)
        self._grace_over()
        self._cancel_waits()
        self.session.ended_at = self.session.heard_at
        self.meeting.changed()
        self.log.info("the session can no longer be heard")
        self.finish()

    def abandon(self) -> None:
        """Closes a meeting that nobody wants any more. It can reopen, as a vanished meeting can."""
        self.on_over()
        self.stop(SessionState.VANISHED)
        self._cancel_waits()
        self.session.ended_at, self.session.closed = self.session.heard_at, True
        self.meeting.changed()

    def finish(self) -> None:
        self._pauses.end_lapsed(seen_until=0)
        self._spawn(self._finish())

    def suspend(self) -> None:
        """Stops listening and leaves the session's state as it is, as when the process stops."""
        if self.task:
            self.task.cancel()
        self._cancel_waits()
        self._stop_counting()

    def count_time(self, saving: bool = False) -> None:
        if self._counted_at is None:
            return
        now, connected = asyncio.get_running_loop().time(), self.connected
        elapsed, self._counted_at = now - self._counted_at, now
        self.session.held_seconds += elapsed
        self.session.connected_seconds += elapsed * connected
        if not self.is_sample:
            self._usage.today.held_seconds += elapsed
            self._usage.today.connected_seconds += elapsed * connected
        if connected:
            self.session.heard_at = self.meeting.clock()
        if saving:
            self.meeting.save()
            self._usage.save()

    async def _take(self, taking: Awaitable[T]) -> T:
        self.is_taking = True
        try:
            return await taking
        finally:
            self.is_taking = False

    async def _run(self) -> None:
        session_id, state = self.session.session_id, str(SessionState.WAITING)
        # A task has a context of its own, so this names only this socket's log lines.
        bind_contextvars(source=self._health.record.name, session=session_id)
        try:
            stop = await self.listen(self)
        except Exception as error:
            stop, cause, fix = Stop.REFUSED, unexpected(error), REPORT_BUG
            if isinstance(error, FixNeeded):
                cause, fix = str(error), error.fix
        else:
            if stop is Stop.ENDED:
                self.task = None
                return self.end(self.meeting.clock() if self.connected else None)
            state, cause, fix = (
                stop.value,
                Text("the service said {code}", code=stop.value),
                stop.fix,
            )
        self.task, now = None, self.meeting.clock()
        if self.on_lost:
            self.log.warning("the link no longer works", cause=cause)
            self.on_lost()
            return
        self._failures += stop is Stop.REFUSED
        self._not_before = {
            Stop.REFUSED: now + backoff(self._failures, 2, 120),
            Stop.QUOTA_EXCEEDED: next_midnight(now, UTC),
        }.get(stop, math.inf)
        cause = Text("session {id}: {cause}", id=session_id, cause=cause)
        self._health.problem("stopped listening", cause, fix)
        self.stop(state)

    @property
    def _grace(self) -> float:
        closed_by_reload = self.session.key in self._context.closed_by_reload
        return max(self._context.grace(), _RELOAD_GRACE_SECONDS * closed_by_reload)

    @property
    def _gap(self) -> Gap | None:
        gaps = self.session.gaps
        return gaps[-1] if gaps and gaps[-1].end is None else None

    def _enter(self, state: str) -> None:
        self._stop_counting()
        self.session.state = state
        self._counted_at = asyncio.get_running_loop().time() if state in _HOLDING else None
        self.meeting.save()

    def _stop_counting(self) -> None:
        self.count_time(saving=True)
        self._counted_at = None

    def _open_gap(self, start: float) -> None:
        if self._gap is None:
            self.session.gaps.append(Gap(start))
            self.meeting.save()

    def _skip_unheard(self) -> bool:
        moment = max(self.skips_until, self._pauses.skipped_until())
        if skipped := self.session.skip_until(moment):
            self._gap_began_at, self._has_just_skipped = moment, True
            self.meeting.changed()
        return skipped

    def _open_gap_after_limit(self) -> None:
        """Opens a gap after any daily limit. Time past the limit is omitted, and is no gap."""
        ends = [limit.end or 0 for limit in self._pauses.limits()]
        start = max([self.session.heard_at, *ends])
        if self._gap is None and start <= self.meeting.clock():
            self._gap_began_at = start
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

    async def _finish(self) -> None:
        for failures in count(1):
            try:
                await self.backfill.finish(self._grace)
                break
            except Exception as error:
                self._health.problem("cannot close a session; trying again", unexpected(error))
                await asyncio.sleep(backoff(failures, 1, 600))
        if self.by_link:
            await self.meeting.store.submit(links.forget_closed)
            self.meeting.store.needs_scrub = True

    def _start_grace(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(self._grace, self._grace_over)

    def _grace_over(self) -> None:
        self._stop_counting()
        if (gap := self._gap) and self.meeting.last_change:
            gap.interrupted = True
            self.meeting.changed()

    def _cancel_task(self) -> None:
        if self.task:
            self.task.cancel()
            self.task = None

    def _cancel_waits(self) -> None:
        for wait in (self._timer, self._filling):
            if wait:
                wait.cancel()
        self._timer = self._filling = None

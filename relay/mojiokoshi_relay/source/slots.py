"""One source's live sessions, and which of them hold a socket."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import UTC
from itertools import count

from structlog.contextvars import bind_contextvars

from mojiokoshi_relay.health import Health
from mojiokoshi_relay.model.transcript import Clock, Presence
from mojiokoshi_relay.service.reconnect import Stop
from mojiokoshi_relay.source.daily_limit import DailyLimit
from mojiokoshi_relay.source.subscription import Attendance
from mojiokoshi_relay.source.usage import next_midnight
from mojiokoshi_relay.tasks import Spawn
from mojiokoshi_relay.util.errors import NeedsOperator, unexpected
from mojiokoshi_relay.util.waiting import Bell, backoff

Listen = Callable[[Attendance], Awaitable[Stop]]

_SAVE_EVERY_TICKS = 5


@dataclass
class _Seat:
    attendance: Attendance
    task: asyncio.Task[None] | None = None
    not_before: float = 0
    """Infinite once the service has told us to stop."""
    failures: int = 0


class Slots:
    def __init__(
        self,
        most: int | None,
        limit: DailyLimit,
        listen: Listen,
        health: Health,
        clock: Clock,
        spawn: Spawn,
    ) -> None:
        self._most, self._limit, self._listen = most, limit, listen
        self._health, self._clock, self._spawn = health, clock, spawn
        self._seats: dict[str, _Seat] = {}
        self._bell = Bell()

    @property
    def attendances(self) -> dict[str, Attendance]:
        return {session_id: seat.attendance for session_id, seat in self._seats.items()}

    def add(self, attendance: Attendance) -> None:
        """It gets no socket until it is `admit`ted."""
        self._seats[attendance.session.session_id] = _Seat(attendance)
        self._bell.ring()

    def admit(self, session_id: str, new: bool) -> None:
        """Subscribes to a session that is going on, if it may be."""
        seat = self._seats.get(session_id)
        if seat is None or seat.task or self._clock() < seat.not_before:
            return
        if self._limit.in_force:
            self._vacate(seat, Presence.LIMITED)
        elif self._make_room(new):
            seat.attendance.connecting()
            seat.task = self._spawn(self._attend(seat))
        elif new:
            self._health.log.warning("the session waits for a free slot", session=session_id)

    def end(self, session_id: str, ended_at: float | None, state: Presence) -> None:
        self._remove(session_id).end(ended_at, state)

    def interrupt(self, session_id: str) -> None:
        self._remove(session_id).interrupt()

    def disconnect(self, session_id: str, last_heard_at: float) -> None:
        seat = self._seats[session_id]
        if seat.task:
            seat.task.cancel()
            seat.task = None
        seat.attendance.dropped(last_heard_at)

    def drop(self, session_id: str) -> None:
        if session_id in self._seats:
            self._remove(session_id).abandon()

    async def keep_time(self) -> None:
        """Brings the clocks up to date for the store and, each second, for a daily limit."""
        for tick in count(1):
            while not self._seats:
                await self._bell.wait()
            await asyncio.sleep(1)
            if (saving := tick % _SAVE_EVERY_TICKS == 0) or self._limit.hours:
                self._flush_clocks(saving)
            if self._limit.is_spent and not self._limit.in_force:
                await self._stop_for_today()

    def suspend(self) -> None:
        for seat in self._seats.values():
            if seat.task:
                seat.task.cancel()
            seat.attendance.suspend()

    def _remove(self, session_id: str) -> Attendance:
        seat = self._seats.pop(session_id)
        if seat.task:
            seat.task.cancel()
        return seat.attendance

    def _flush_clocks(self, saving: bool) -> None:
        for seat in self._seats.values():
            if (clocks := seat.attendance.clocks).holding:
                clocks.flush()
                if saving:
                    clocks.save()

    async def _stop_for_today(self) -> None:
        for seat in self._seats.values():
            self._vacate(seat, Presence.LIMITED)
        await self._limit.trip()

    def _make_room(self, new: bool) -> bool:
        if self._most is None:
            return True
        taken = [seat for seat in self._seats.values() if seat.task]
        if len(taken) < self._most:
            return True
        for seat in sorted(taken, key=lambda seat: seat.attendance.clocks.holding):
            detached = seat.attendance.session.state == Presence.DETACHED
            if not seat.attendance.clocks.holding or (new and detached):
                self._vacate(seat, Presence.WAITING)
                return True
        return False

    def _vacate(self, seat: _Seat, state: str) -> None:
        if seat.task:
            seat.task.cancel()
            seat.task = None
        if seat.attendance.session.state != state:
            seat.attendance.leave(state)

    def _put_off(self, seat: _Seat) -> None:
        seat.failures += 1
        seat.not_before = self._clock() + backoff(seat.failures, 2, 120)

    async def _attend(self, seat: _Seat) -> None:
        session_id, state = seat.attendance.session.session_id, str(Presence.WAITING)
        # A task has a context of its own, so this names only this socket's log lines.
        bind_contextvars(source=self._health.record.name, session=session_id)
        try:
            stop = await self._listen(seat.attendance)
        except Exception as error:
            cause, fix = unexpected(error), "report this as a bug"
            if isinstance(error, NeedsOperator):
                cause, fix = str(error), error.fix
            self._put_off(seat)
        else:
            if stop is Stop.ENDED:
                seat.task = None
                witnessed = seat.attendance.clocks.connected
                self.end(session_id, self._clock() if witnessed else None, Presence.ENDED)
                return
            state, cause, fix = stop.value, f"the service said {stop.value}", stop.fix
            seat.not_before = math.inf
            if stop is Stop.QUOTA_EXCEEDED:
                seat.not_before = next_midnight(self._clock(), UTC)
            elif stop is Stop.REFUSED:
                self._put_off(seat)
        seat.task = None
        self._health.problem("stopped listening", f"session {session_id}: {cause}", fix)
        seat.attendance.leave(state)

"""One source's live sessions, and which of them get a socket."""

import asyncio
import contextlib
from itertools import count

from mojiokoshi_relay.model.transcript import SessionState
from mojiokoshi_relay.source.subscription import Subscription
from mojiokoshi_relay.source.usage import DailyLimit
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.waiting import Wakeup

_SAVE_EVERY_TICKS = 5
# A store that fails must not hold up a stop.
_TAKING_SECONDS = 1


class Slots:
    def __init__(self, most: int | None, limit: DailyLimit) -> None:
        self.subscriptions: dict[str, Subscription] = {}
        self._most, self._limit, self._wakeup = most, limit, Wakeup()

    def add(self, subscription: Subscription) -> None:
        """Keeps a subscription until its session is over. It gets no socket before `admit`."""
        session_id = subscription.session.session_id
        self.subscriptions[session_id] = subscription
        subscription.on_over = lambda: self.subscriptions.pop(session_id, None)
        self._wakeup.set()

    def admit(self, session_id: str, new: bool) -> None:
        """Starts a live session's subscription, if the daily limit and the free slots allow."""
        subscription = self.subscriptions.get(session_id)
        if subscription is None or not subscription.may_start:
            return
        if self._limit.in_force:
            subscription.stop(SessionState.LIMITED)
        elif subscription.is_sample or self._make_room(new):
            subscription.start()
        elif new:
            subscription.log.warning("the session waits for a free slot")

    def require_room(self, session_id: str, is_sample: bool) -> None:
        """Makes room for a link's session, which cannot wait, or else raises `FixNeeded`."""
        if self._limit.in_force:
            raise problems.HOURS_SPENT.error()
        current = self.subscriptions.get(session_id)
        if not (is_sample or (current and current.task) or self._make_room(new=True)):
            raise problems.NO_FREE_SLOT.error(most=self._most)

    async def keep_time(self) -> None:
        """Counts the sessions' time for the store and, each second, for a daily limit."""
        for tick in count(1):
            while not self.subscriptions:
                await self._wakeup.wait()
            await asyncio.sleep(1)
            if (saving := tick % _SAVE_EVERY_TICKS == 0) or self._limit.hours:
                self._count_time(saving)
            if self._limit.is_spent and not self._limit.in_force:
                await self._stop_for_today()

    async def until_taken(self) -> None:
        """Waits briefly for speech that was read to become lines. A snapshot may not repeat it."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_TAKING_SECONDS):
                while taking := [each for each in self.subscriptions.values() if each.is_taking]:
                    await taking[0].meeting.store.flush()

    def suspend(self) -> None:
        for subscription in self.subscriptions.values():
            subscription.suspend()

    def _count_time(self, saving: bool) -> None:
        for subscription in self.subscriptions.values():
            subscription.count_time(saving)

    async def _stop_for_today(self) -> None:
        for subscription in self.subscriptions.values():
            subscription.stop(SessionState.LIMITED)
        await self._limit.trip()

    def _make_room(self, new: bool) -> bool:
        if self._most is None:
            return True
        taken = [each for each in self.subscriptions.values() if each.task and not each.is_sample]
        if len(taken) < self._most:
            return True
        for each in sorted(taken, key=lambda each: each.has_slot):
            if not each.has_slot or (new and each.session.state == SessionState.DETACHED):
                each.stop(SessionState.WAITING)
                return True
        return False

"""One Discord server: its key, its meetings, and the parts that find and attend them."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial

from mojiokoshi_relay.config import Destination
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.health import Health
from mojiokoshi_relay.meeting import Meeting
from mojiokoshi_relay.source.api import ServiceApi
from mojiokoshi_relay.source.attendance import Attendance
from mojiokoshi_relay.source.clocks import Usage
from mojiokoshi_relay.source.daily_limit import DailyLimit
from mojiokoshi_relay.source.discovery import Discovery
from mojiokoshi_relay.source.guest import Greeting, Guest
from mojiokoshi_relay.source.network import Network
from mojiokoshi_relay.source.reconnect import Stop
from mojiokoshi_relay.source.roll import Roll
from mojiokoshi_relay.source.slots import Slots
from mojiokoshi_relay.source.speech import SessionInfo
from mojiokoshi_relay.source.subscriber import subscribe
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.tasks import Spawn
from mojiokoshi_relay.transcript import Clock, Pause, Presence, Session

# Without a key nothing tells us that a session has ended, so one unheard for this long has.
_UNHEARD_SECONDS = 3600


@dataclass(frozen=True)
class Surroundings:
    """What all sources share."""

    network: Network
    store: Store
    clock: Clock
    zone: tzinfo
    grace: float
    spawn: Spawn


class Source:
    def __init__(
        self,
        keys: SourceKeys,
        workers: Mapping[str, Worker],
        limits: Callable[[], Sequence[Pause]],
        usage: Usage,
        health: Health,
        around: Surroundings,
    ) -> None:
        self.health, self.usage = health, usage
        self._keys, self._workers, self._around = keys, workers, around
        store, clock = around.store, around.clock
        self._api = ServiceApi(around.network, keys.base_url, keys.key, health.rejected, clock)
        self._guests: dict[str, Guest] = {}
        self.roll = Roll(
            health.record.name, keys, workers, limits, lambda: self._api.ahead, store, clock
        )
        self._limit = DailyLimit(keys.max_hours_per_day, usage, around.zone, health, store, clock)
        self.slots = Slots(
            keys.max_concurrent_sessions, self._limit, self._listen, health, clock, around.spawn
        )
        destinations = [(each.destination, each.health.record.since) for each in workers.values()]
        self.discovery = Discovery(
            keys, destinations, self._api, self.slots, self._open, health, clock
        )

    async def restore(self, sessions: Sequence[Session]) -> None:
        for meeting in filter(None, await asyncio.gather(*map(self.roll.restore, sessions))):
            if meeting.session.ended_at is None:
                self.slots.add(self._attendance(meeting))
            elif not meeting.session.closed:
                self._attendance(meeting).conclude()
        await self._limit.restore()
        self._around.spawn(self.slots.keep_time())

    async def wind_up(self, sessions: Sequence[Session]) -> None:
        """For sessions of a source that is gone: what is stored goes out, and they end."""
        for meeting in filter(None, await asyncio.gather(*map(self.roll.restore, sessions))):
            attendance = self._attendance(meeting)
            attendance.backfill.export = None
            if meeting.session.ended_at is None:
                attendance.end(None, Presence.VANISHED)
            elif not meeting.session.closed:
                attendance.conclude()

    async def host(self, guest: Guest, greeting: Greeting) -> Meeting:
        """Relays a link's session to every destination, whatever its `match` and `hours`."""
        session_id, link = greeting.session_id, guest.link
        info = SessionInfo(session_id, True, greeting.first_spoken_at, None, "", {})
        meeting = await self.roll.find(session_id) or await self.roll.begin(info, False)
        if await self.roll.reopen(meeting):
            await self.roll.assign(meeting, self._workers.keys())
            attendance = self._attendance(meeting)
            api = ServiceApi(
                self._around.network, link.base_url, lambda: link.token, guest.rejected
            )
            attendance.backfill.export = partial(api.export, session_id) if greeting.named else None
            self._guests[session_id] = guest
            self.slots.add(attendance)
            self.slots.admit(session_id, new=True)
        return meeting

    def end_unheard(self) -> None:
        if self._keys.api_key is None:
            for session_id, attendance in self.slots.attendances.items():
                if self._around.clock() - attendance.session.heard_at > _UNHEARD_SECONDS and (
                    session_id not in self._guests
                ):
                    self.slots.end(session_id, None, Presence.VANISHED)

    def give_up(self, session: Session) -> None:
        """Nothing more of it is to be heard or sent."""
        self.slots.drop(session.session_id)
        if meeting := self.roll.get(session.key):
            meeting.session.erased = True
            for worker in self._workers.values():
                worker.finish(meeting)

    async def _open(self, info: SessionInfo, wanted: Sequence[Destination]) -> Attendance | None:
        meeting = await self.roll.find(info.session_id) or await self.roll.begin(info)
        if info.active:
            await self.roll.reopen(meeting)
        if meeting.session.ended_at is not None:
            return None
        await self.roll.assign(meeting, [destination.name for destination in wanted])
        if meeting.session.ended_at is not None:
            return None
        return self.slots.attendances.get(info.session_id) or self._attendance(meeting)

    def _attendance(self, meeting: Meeting) -> Attendance:
        export = partial(self._api.export, meeting.session.session_id)
        around = self._around
        return Attendance(
            meeting,
            export if self._keys.api_key else None,
            around.grace,
            self.usage,
            self.health,
            around.spawn,
        )

    async def _listen(self, attendance: Attendance) -> Stop:
        session_id, around = attendance.session.session_id, self._around
        if guest := self._guests.get(session_id):
            return await guest.hand_over(attendance)
        tokens = self._api.tokens(session_id)
        return await subscribe(
            self._keys.socket_url, tokens, attendance, around.network.connect, around.clock
        )

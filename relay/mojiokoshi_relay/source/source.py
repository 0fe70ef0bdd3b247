"""One Discord server: its key, its meetings, and the parts that find and attend them."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from functools import partial

from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.health import Health
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.transcript import Presence, Session
from mojiokoshi_relay.service.api import ServiceApi
from mojiokoshi_relay.service.clock import ServiceClock
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.service.network import Network
from mojiokoshi_relay.service.reconnect import Stop
from mojiokoshi_relay.service.subscriber import subscribe
from mojiokoshi_relay.source.daily_limit import DailyLimit
from mojiokoshi_relay.source.discovery import Discovery
from mojiokoshi_relay.source.guest import Greeting, Guest
from mojiokoshi_relay.source.meetings import Roll
from mojiokoshi_relay.source.pauses import Pauses, SourcePauses
from mojiokoshi_relay.source.slots import Slots
from mojiokoshi_relay.source.speech import SessionInfo
from mojiokoshi_relay.source.subscription import Attendance
from mojiokoshi_relay.source.usage import Usage
from mojiokoshi_relay.store import transcripts
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.tasks import Spawn

# Without a working key nothing tells us that a session has ended, so we wait only this long.
_UNHEARD_SECONDS = 3600
_DRIFT_SECONDS = 0.1


@dataclass(frozen=True)
class Surroundings:
    """What all sources share."""

    network: Network
    store: Store
    pauses: Pauses
    zone: tzinfo
    grace: float
    spawn: Spawn
    names: Collection[str]
    """Of all the sources in the config."""
    latest: transcripts.Latest


class Source:
    def __init__(
        self,
        keys: SourceKeys,
        workers: Mapping[str, Worker],
        usage: Usage,
        health: Health,
        clock: ServiceClock,
        around: Surroundings,
    ) -> None:
        self.health, self.usage, self.clock = health, usage, clock
        self._keys, self._workers, self._around = keys, workers, around
        name, store = health.record.name, around.store
        self._api = ServiceApi(around.network, keys.base_url, keys.key, health.rejected, clock)
        self._guests: dict[str, Guest] = {}
        self.pauses = SourcePauses(around.pauses, name, workers.keys(), clock)
        self.roll = Roll(
            name, keys, workers, self.pauses, around.names, around.latest, store, clock
        )
        self._limit = DailyLimit(keys.max_hours_per_day, usage, around.zone, health, store, clock)
        self.slots = Slots(
            keys.max_concurrent_sessions, self._limit, self._listen, health, clock, around.spawn
        )
        self.discovery = Discovery(keys, workers.values(), self._api, self.slots, self, health)
        clock.on_set = self._clock_set

    async def restore(self, sessions: Sequence[Session]) -> None:
        for meeting in filter(None, await asyncio.gather(*map(self.roll.restore, sessions))):
            self._take_up(meeting)
        await self._limit.restore()
        self._around.spawn(self.slots.keep_time())

    async def wind_up(self, sessions: Sequence[Session]) -> None:
        """For sessions of a source that is gone: what is stored goes out, and they end."""
        sessions = [each for each in sessions if each.session_id not in self.roll.met]
        for meeting in filter(None, await asyncio.gather(*map(self.roll.restore, sessions))):
            self._take_up(meeting)

    async def take_over(self, session: Session, former: str, destination: str) -> None:
        """For a destination that was called `former` when it was given this session."""
        held = self.roll.get(session.session_id)
        meeting = held or await self.roll.load(session)
        self.roll.rename_feed(meeting, former, destination)
        if not held and session.session_id not in self.slots.attendances:
            self._take_up(meeting)

    def guest(self, link: Link) -> Guest:
        return Guest(link, self._link_api(link).connect, self.health.rejected, self.clock)

    async def host(self, guest: Guest, greeting: Greeting, skips_start: bool) -> Meeting:
        """Relays a link's session to every destination, whatever its `match` and `hours`."""
        session_id = greeting.session_id
        if others := self.slots.attendances.keys() - {session_id}:
            # No link to them is open any more.
            for other in others:
                self.interrupt(other)
            await self._around.store.flush()
        info = SessionInfo(session_id, True, greeting.first_spoken_at, None, "", {})
        meeting = await self.roll.find(info) or self.roll.begin(info, False)
        if await self.roll.reopen(meeting):
            self.roll.assign(meeting, self._workers.keys())
            attendance = self._attendance(meeting)
            export = partial(self._link_api(guest.link).export, session_id)
            attendance.backfill.export = export if greeting.named else None
            attendance.skips_until = self.clock() * skips_start
            self._guests[session_id] = guest
            self.slots.add(attendance)
            self.slots.admit(session_id, new=True)
        return meeting

    def interrupt(self, session_id: str) -> None:
        session = self.slots.attendances[session_id].session
        self.discovery.interrupted[session_id] = session.started_at
        self.slots.interrupt(session_id)

    def keep_house(self) -> None:
        self.pauses.end_lapsed(self.health.record.swept_at or self.clock())
        if self.clock.known:
            self._save_clock()
        if self._keys.api_key is None or self.health.record.state == "parked":
            for session_id, attendance in self.slots.attendances.items():
                unheard = self.clock() - attendance.session.heard_at > _UNHEARD_SECONDS
                if unheard and not attendance.clocks.connected and session_id not in self._guests:
                    self.interrupt(session_id)

    def give_up(self, session: Session) -> None:
        """Nothing more of it is to be heard or sent."""
        self.slots.drop(session.session_id)
        if meeting := self.roll.get(session.session_id):
            meeting.session.erased = True
            for worker in self._workers.values():
                worker.finish(meeting)

    async def open(self, info: SessionInfo, wanted: Collection[str]) -> Attendance | None:
        meeting = await self.roll.find(info) or self.roll.begin(info)
        if info.active:
            await self.roll.reopen(meeting)
        if meeting.session.ended_at is not None:
            return None
        self.roll.assign(meeting, wanted)
        return self.slots.attendances.get(info.session_id) or self._attendance(meeting)

    async def finish_late(self, info: SessionInfo, wanted: Collection[str]) -> None:
        if info.session_id in self.slots.attendances:
            return
        if info.session_id in self.discovery.interrupted:
            if (meeting := await self.roll.find(info)) and await self.roll.reopen(meeting):
                fed = [name for name, feed in meeting.feeds.items() if feed.last_line is None]
                self.roll.assign(meeting, fed)
                self._attendance(meeting).end(info.ended_at)
        elif wanted and info.session_id not in self.roll.met:
            skipped = info.ended_at and info.ended_at < self.pauses.skipped_until()
            if not skipped and (attendance := await self.open(info, wanted)):
                attendance.end(info.ended_at)

    def _take_up(self, meeting: Meeting) -> None:
        session = meeting.session
        if session.closed:
            return
        attendance, ours = self._attendance(meeting), session.source == self.health.record.name
        if not ours:
            attendance.backfill.export = None
        if session.ended_at is not None:
            attendance.conclude()
        elif ours:
            self.slots.add(attendance)
        else:
            attendance.end(None, Presence.VANISHED)

    async def _clock_set(self, shift: float) -> None:
        now = self.clock()
        for health in self._healths:
            record = health.record
            # Until now its times were on this machine's clock, or on our guess.
            moved = shift if record.ahead is None else 0
            record.since = min(record.since + moved, now)
            record.swept_at = record.swept_at and min(record.swept_at + moved, now)
            record.ahead = self.clock.ahead
            health.save()
        await self.pauses.check()

    def _save_clock(self) -> None:
        """For commands that run beside the daemon, and for the next start."""
        ahead = self.clock.ahead
        for health in self._healths:
            if abs(ahead - (health.record.ahead or 0)) > _DRIFT_SECONDS:
                health.record.ahead = ahead
                health.save()

    @property
    def _healths(self) -> list[Health]:
        return [self.health, *(worker.health for worker in self._workers.values())]

    def _link_api(self, link: Link) -> ServiceApi:
        network, report = self._around.network, self.health.rejected
        return ServiceApi(network, link.base_url, lambda: link.token, report, self.clock)

    def _attendance(self, meeting: Meeting) -> Attendance:
        export = partial(self._api.export, meeting.session.session_id)
        around = self._around
        return Attendance(
            meeting,
            export if self._keys.api_key else None,
            around.grace,
            self.usage,
            self.health,
            self.pauses,
            around.spawn,
        )

    async def _listen(self, attendance: Attendance) -> Stop:
        session_id, around = attendance.session.session_id, self._around
        if guest := self._guests.get(session_id):
            return await guest.hand_over(attendance)
        tokens = self._api.tokens(session_id)
        return await subscribe(
            self._keys.socket_url, tokens, attendance, around.network.connect, self.clock
        )

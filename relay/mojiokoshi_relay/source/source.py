"""One Discord server: joins the parts that find its sessions, listen to them and hand them on."""

import asyncio
from collections.abc import Collection, Sequence
from functools import partial

from yarl import URL

from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.links import StoredLink
from mojiokoshi_relay.model.transcript import Session, SessionInfo, SessionState
from mojiokoshi_relay.service.api import ServiceApi
from mojiokoshi_relay.service.clock import ServiceClock
from mojiokoshi_relay.service.link import Link
from mojiokoshi_relay.source.discovery import Destinations, Discovery
from mojiokoshi_relay.source.link_service import LinkService
from mojiokoshi_relay.source.meetings import Meetings, SourceContext
from mojiokoshi_relay.source.pauses import SourcePauses
from mojiokoshi_relay.source.slots import Slots
from mojiokoshi_relay.source.subscription import Subscription
from mojiokoshi_relay.source.usage import DailyLimit, Usage
from mojiokoshi_relay.store import links, messages
from mojiokoshi_relay.store.health import Health

# Without a working key nothing tells us that a session has ended, so we wait only this long.
_UNHEARD_SECONDS = 3600
# The service states that no token lasts longer.
_LINK_SECONDS = 86_400
_DRIFT_SECONDS = 0.1


class Source:
    def __init__(
        self,
        keys: SourceKeys,
        destinations: Destinations,
        usage: Usage,
        health: Health,
        clock: ServiceClock,
        context: SourceContext,
    ) -> None:
        self.destinations, self.health, self.usage, self.clock = destinations, health, usage, clock
        self._keys, self._context, name = keys, context, health.record.name
        self._healths = [health, *destinations.healths.values()]
        self._api = ServiceApi(
            context.network, keys.base_url, keys.key, health.rejected, clock, keys.subscribe_url
        )
        self.pauses = SourcePauses(context.pauses, name, destinations.healths.keys(), clock)
        self.meetings = Meetings(name, keys, self.pauses, clock, context)
        self._limit = DailyLimit(keys.max_hours_per_day, usage, health)
        self.slots = Slots(keys.max_concurrent_sessions, self._limit)
        self.discovery = Discovery(keys, destinations, self._api, self.slots, self, health)
        self._hears_links = False
        clock.on_set = self._clock_set

    async def start(self, unfinished: Sequence[Session]) -> None:
        if self.clock.known:
            await self._clock_set(0)
        linked, _ = await asyncio.gather(
            self._context.store.run(links.open_sessions), self._limit.restore()
        )
        await self.resume_stored(unfinished)
        for session in linked:
            # A link's meeting is resumed even if no destination is waiting for it.
            if session.source == self.health.record.name:
                await self.meeting(session)
        self._context.spawn(self.slots.keep_time())

    async def resume_stored(self, sessions: Sequence[Session]) -> None:
        """Resumes stored meetings. If a meeting's source is gone, its lines go out and it ends."""
        new = [each for each in sessions if each.session_id not in self.meetings.met]
        for meeting in filter(None, await asyncio.gather(*map(self._restored, new))):
            # A poll may have met it meanwhile.
            if meeting.session.session_id not in self.slots.subscriptions:
                self._resume(meeting)

    async def meeting(self, session: Session) -> Meeting:
        """Gives a stored session's meeting, and resumes the meeting if it was left unfinished."""
        if meeting := self.meetings.get(session.session_id):
            return meeting
        meeting = await self.meetings.load(session)
        if session.session_id not in self.slots.subscriptions:
            self._resume(meeting)
        return meeting

    def subscription(self, meeting: Meeting) -> Subscription:
        session_id, api = meeting.session.session_id, self._api
        export = partial(api.export, session_id) if self._keys.api_key else None
        listen = partial(api.listen, session_id)
        return Subscription(
            meeting, listen, export, self.usage, self.health, self.pauses, self._context
        )

    def link_service(self, stored: StoredLink) -> LinkService:
        link, report = Link(stored.base_url, stored.token), self.health.rejected
        is_ours = _address(link.base_url) == _address(self._keys.base_url)
        network = self._context.network
        return LinkService(link, network, report, self.clock, is_ours, stored.is_sample)

    def link_subscription(self, meeting: Meeting, service: LinkService) -> Subscription:
        subscription, session_id = self.subscription(meeting), meeting.session.session_id
        subscription.listen = service.listen
        subscription.backfill.export = service.export_of(session_id)
        subscription.by_link, subscription.is_sample = True, service.is_sample
        subscription.on_lost = partial(self._lose_link, session_id)
        meeting.session.by_link = True
        meeting.save()
        if not (service.sets_clock or self._keys.api_key or self.clock.known):
            # Nothing else may ever set it, and a pause ends only on a clock that is known.
            self._context.spawn(self.clock.compare(None, self.clock.steady()))
        return subscription

    def hear_links(self) -> None:
        """Starts listening to the stored links, which were only loaded until now."""
        self._hears_links = True
        self._tend_links()

    def stop(self, meeting: Meeting, asked_at: float) -> None:
        """Stops a meeting for good. `asked_at` is on this machine's clock."""
        session = meeting.session
        if subscription := self.slots.subscriptions.get(session.session_id):
            ended_at = min(self.clock(), max(asked_at + self.clock.ahead, session.heard_at))
            subscription.end(ended_at, SessionState.STOPPED)
        else:
            session.state = SessionState.STOPPED
            meeting.changed()

    def interrupt(self, session_id: str) -> None:
        subscription = self.slots.subscriptions[session_id]
        self.discovery.interrupted[session_id] = subscription.session.started_at
        subscription.interrupt()

    def run_periodic_checks(self) -> None:
        if self._hears_links:
            self._tend_links()
        self.pauses.end_lapsed(self.health.record.swept_at or self.clock())
        if self.clock.known:
            self._save_clock()
        if self._keys.api_key is None or self.health.record.state == "parked":
            for session_id, each in list(self.slots.subscriptions.items()):
                unheard = self.clock() - each.session.heard_at > _UNHEARD_SECONDS
                if unheard and not (each.connected or each.by_link):
                    self.interrupt(session_id)

    def drop_expired(self, session: Session) -> None:
        """Stops hearing and sending a session, and marks its meeting as erased."""
        if subscription := self.slots.subscriptions.get(session.session_id):
            subscription.abandon()
        if meeting := self.meetings.get(session.session_id):
            meeting.session.erased = True
            self.destinations.finish(meeting)

    async def open(self, info: SessionInfo, wanted: Collection[str]) -> Subscription | None:
        stopped = self.meetings.stopped
        # A stopped session may be listed for hours, and is not to be loaded at every poll.
        found = None if info.session_id in stopped else await self.meetings.find(info)
        if found and found.is_stopped:
            stopped.add(info.session_id)
        if info.session_id in stopped:
            return None
        meeting = found or self.meetings.begin(info)
        if meeting.session.by_link and wanted:
            wanted = [name for name in _fed(meeting) if name in wanted]
            if not wanted:
                self._leave_unwanted(meeting)
                return None
        if info.active:
            self.meetings.reopen(meeting)
        if meeting.session.ended_at is not None:
            return None
        current = self.slots.subscriptions.get(info.session_id)
        if not (current and current.by_link):
            self.destinations.assign(meeting, wanted)
        return current or self.subscription(meeting)

    async def finish_late(self, info: SessionInfo, wanted: Collection[str]) -> None:
        if info.session_id in self.slots.subscriptions:
            return
        if info.session_id in self.discovery.interrupted:
            if meeting := await self.meetings.find(info):
                self._finish_interrupted(meeting, info)
        elif wanted and info.session_id not in self.meetings.met:
            skipped = info.ended_at and info.ended_at < self.pauses.skipped_until()
            if not skipped and (subscription := await self.open(info, wanted)):
                subscription.end(info.ended_at)

    def _leave_unwanted(self, meeting: Meeting) -> None:
        """Stops the API key's listening to a link's meeting that no chosen destination wants."""
        current = self.slots.subscriptions.get(meeting.session.session_id)
        if current and not current.by_link:
            self.destinations.assign(meeting, ())
            current.abandon()

    def _finish_interrupted(self, meeting: Meeting, info: SessionInfo) -> None:
        """Fetches the rest of an interrupted meeting, for those of its destinations that want it.

        A link may have brought the meeting to destinations for which the key is not to fetch it.
        """
        objections = self.discovery.objections(info, meeting.session)
        wanted = [name for name in _fed(meeting) if objections.get(name) == ""]
        if wanted and self.meetings.reopen(meeting):
            self.destinations.assign(meeting, wanted)
            self.subscription(meeting).end(info.ended_at)

    async def _restored(self, session: Session) -> Meeting | None:
        """Loads a meeting and resumes its feeds, or gives None if no destination here awaits it."""
        records = await self._context.store.run(messages.feeds_of, session.key)
        ours = self.destinations.healths
        if not any(each.destination in ours and not each.done_at for each in records):
            return None
        self.destinations.resume(meeting := await self.meetings.load(session))
        return meeting

    def _resume(self, meeting: Meeting) -> None:
        session = meeting.session
        if session.closed:
            return
        if meeting.link:
            # If its source has left the config, it goes on under that of its destinations.
            session.source = self.health.record.name
            subscription = self.link_subscription(meeting, self.link_service(meeting.link))
        else:
            subscription = self.subscription(meeting)
        if not (ours := session.source == self.health.record.name):
            subscription.backfill.export = None
        if session.ended_at is not None:
            subscription.finish()
        elif ours:
            self.slots.add(subscription)
        else:
            subscription.end(None, SessionState.VANISHED)

    def _tend_links(self) -> None:
        """Starts the links' subscriptions and ends the lost ones, since no poll does either."""
        for session_id, each in list(self.slots.subscriptions.items()):
            if each.by_link:
                self.slots.admit(session_id, new=False)
                unheard = self.clock() - each.session.heard_at > _LINK_SECONDS
                if each.session.state == SessionState.LIMITED or (unheard and not each.connected):
                    self._lose_link(session_id)

    def _lose_link(self, session_id: str) -> None:
        if (subscription := self.slots.subscriptions[session_id]).is_sample:
            subscription.end(None)
        else:
            self.interrupt(session_id)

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
        """Stores the clock's offset, for commands that run beside the relay and the next start."""
        ahead = self.clock.ahead
        for health in self._healths:
            if abs(ahead - (health.record.ahead or 0)) > _DRIFT_SECONDS:
                health.record.ahead = ahead
                health.save()


def _fed(meeting: Meeting) -> list[str]:
    return [name for name, feed in meeting.feeds.items() if feed.last_line is None]


def _address(base_url: str) -> tuple[str | None, int | None]:
    url = URL(base_url)
    return url.raw_host, url.port

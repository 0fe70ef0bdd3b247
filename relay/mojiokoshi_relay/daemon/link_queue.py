"""The active relay's side of links and stops: takes each from the store, and carries it out."""

import asyncio
from collections.abc import Mapping

import structlog

from mojiokoshi_relay.config import LINK_SOURCE
from mojiokoshi_relay.config.load import is_exposed
from mojiokoshi_relay.model.links import AskedLink, AskedStop, StoredLink
from mojiokoshi_relay.model.relays import Share
from mojiokoshi_relay.model.transcript import Session, SessionState
from mojiokoshi_relay.source.link_intake import LinkIntake
from mojiokoshi_relay.source.meetings import SourceContext
from mojiokoshi_relay.source.source import Source
from mojiokoshi_relay.store import links, stops, transcripts
from mojiokoshi_relay.store.controls import Controls
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.errors import FixNeeded, unexpected
from mojiokoshi_relay.util.waiting import Wakeup

log = structlog.get_logger()

_RETRY_SECONDS = 30


class LinkQueue:
    def __init__(self, sources: Mapping[str, Source], context: SourceContext, share: Share) -> None:
        self._sources, self._context, self._store = sources, context, context.store
        self._owns = share.owns
        self._takes_links = False
        self._taking: set[StoredLink] = set()
        self._wakeup = Wakeup()

    def note_controls(self, changed: Controls) -> None:
        if changed.stops or changed.links_asked:
            self._wakeup.set()

    async def start_accepting_links(self) -> None:
        """Starts accepting links. Call it once every source has resumed its stored meetings."""
        for session in await self._store.run(links.open_sessions):
            if not self._owns(session.source):
                continue
            if session.source == LINK_SOURCE and session.source not in self._sources:
                await next(iter(self._sources.values())).meeting(session)
            elif session.source not in self._sources:
                # The source is gone, and with it the list of speakers to exclude.
                self._close_without_source(session, SessionState.INTERRUPTED)
        self._store.submit(links.forget_closed)
        for source in self._sources.values():
            source.hear_links()
        self._takes_links = True
        self._wakeup.set()

    async def run(self) -> None:
        while True:
            try:
                await self.make_stops()
                has_more = await self._begin_links()
            except Exception as error:
                cause = unexpected(error)
                log.error("cannot take a link or a stop", cause=cause, fix=problems.REPORT_BUG)
                has_more = True
            await self._wakeup.wait(_RETRY_SECONDS if has_more else None)

    async def make_stops(self) -> None:
        for stop in (await self._store.run(stops.waiting)).values():
            session = await self._store.run(transcripts.session_by_key, stop.session)
            if not self._owns(session.source if session else ""):
                continue
            if session:
                await self._stop(session, stop)
                log.info("stopped a meeting for good", session=session.session_id)
            await self._store.submit(stops.remove, stop.session)
            self._store.needs_scrub = True

    async def _stop(self, session: Session, stop: AskedStop) -> None:
        loaded = self._context.loaded.get(session.key)
        holders = (
            source
            for source in self._sources.values()
            if loaded and source.meetings.get(session.session_id) is loaded
        )
        if source := next(holders, self._sources.get(session.source)):
            source.stop(await source.meeting(session), stop.at)
        else:
            self._close_without_source(session, SessionState.STOPPED)
            self._store.submit(links.forget_closed)

    def _close_without_source(self, session: Session, state: SessionState) -> None:
        """Closes a meeting whose source is not running in this process."""
        if loaded := self._context.loaded.get(session.key):
            session = loaded.session
        session.ended_at = session.ended_at or session.heard_at
        session.state = session.state if session.state == SessionState.STOPPED else state
        session.closed = True
        self._store.save(session)

    async def _begin_links(self) -> bool:
        """Starts a task for each waiting link. Tells whether any link is still in the store."""
        run = self._store.run
        _, waiting, has_more = await asyncio.gather(
            run(links.forget_overdue), run(links.waiting), run(links.any_asked)
        )
        for key, asked in waiting.items():
            # The same link given twice waits its turn, and then finds its meeting.
            if self._takes_links and self._owns(asked.source) and asked.link not in self._taking:
                self._taking.add(asked.link)
                self._context.spawn(self._take(key, asked))
        return has_more

    async def _take(self, key: int, asked: AskedLink) -> None:
        if is_exposed(asked.link.base_url):
            log.warning("this link is not encrypted, so others can read the speech")
        try:
            if (source := self._sources.get(asked.source)) is None:
                raise problems.NOT_LOADED.error(name=asked.source)
            await LinkIntake(asked, source, self._store).take_from_now(key)
        except Exception as error:
            bug = FixNeeded(unexpected(error), problems.REPORT_BUG)
            failure = error if isinstance(error, FixNeeded) else bug
            log.warning("did not take a link", cause=str(failure), fix=failure.fix)
            self._store.submit(links.refuse, key, failure)
        await self._store.flush()
        self._store.needs_scrub = True
        self._taking.remove(asked.link)
        self._wakeup.set()

"""The active relay's side of people's changes: takes each from the store, and makes it."""

from collections.abc import Mapping

import structlog

from mojiokoshi_relay.config import Config
from mojiokoshi_relay.config.keys import SourceKeys
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.meeting.meeting import Meeting
from mojiokoshi_relay.model.changes import Change
from mojiokoshi_relay.model.relays import Share
from mojiokoshi_relay.model.transcript import Session
from mojiokoshi_relay.source.meetings import Meetings, SourceContext
from mojiokoshi_relay.source.pauses import SourcePauses
from mojiokoshi_relay.source.source import Source
from mojiokoshi_relay.store import changes, messages, transcripts
from mojiokoshi_relay.util.errors import unexpected
from mojiokoshi_relay.util.problems import REPORT_BUG
from mojiokoshi_relay.util.waiting import Wakeup

log = structlog.get_logger()

_RETRY_SECONDS = 30


class ChangeQueue:
    def __init__(
        self,
        config: Config,
        sources: Mapping[str, Source],
        workers: Mapping[str, Worker],
        context: SourceContext,
        share: Share,
    ) -> None:
        self._config, self._sources, self._workers = config, sources, workers
        self._context, self._store, self._share = context, context.store, share

    async def run(self, asked: Wakeup) -> None:
        while True:
            await asked.wait()
            while not await self.make_all():
                await asked.wait(_RETRY_SECONDS)

    async def has_work(self) -> bool:
        return await self._store.run(changes.any_waiting)

    async def make_all(self) -> bool:
        """False if one failed. It stays in the store, with its meeting's later ones."""
        failed, waiting = set(), await self._store.run(changes.waiting)
        for key, change in waiting.items():
            try:
                if change.session not in failed:
                    await self._make(key, change)
            except Exception as error:
                log.error("cannot make a change", cause=unexpected(error), fix=REPORT_BUG)
                failed.add(change.session)
        await self._store.scrub(soon=any(each.kind == "erase" for each in waiting.values()))
        return not failed

    async def _make(self, key: int, change: Change) -> None:
        session = await self._store.run(transcripts.session_by_key, change.session)
        if not self._share.owns(session.source if session else ""):
            return
        if session and not session.erased:
            meeting = await self.meeting(session)
            if await meeting.make(change):
                self._open_feeds_again(meeting, change.destination)
            log.info("made a change", kind=change.kind, session=session.session_id)
        await self._store.submit(changes.remove, key)

    def _open_feeds_again(self, meeting: Meeting, only: str) -> None:
        for name, record in meeting.feeds.items():
            # A name that is not in the config may be a former one of `only`.
            if only in ("", name) or record.absences or name not in self._config.destinations:
                record.delivered_at, record.done_at = record.done_at or record.delivered_at, None
                self._store.save(record)
                if worker := self._workers.get(name):
                    worker.add(meeting, record)

    async def meeting(self, session: Session) -> Meeting:
        """A stored session's, whether or not its source runs."""
        if meeting := self._context.loaded.get(session.key):
            return meeting
        name = session.source
        if name not in self._config.sources:
            # Its source may have been renamed, and is then that of its destinations.
            feeds = await self._store.run(messages.feeds_of, session.key)
            fed = (self._workers[x.destination] for x in feeds if x.destination in self._workers)
            name = next((worker.destination.source for worker in fed), name)
        if (source := self._sources.get(name)) and not source.meetings.get(session.session_id):
            return await source.meeting(session)
        # No other source's speaker rules or glossary may touch it.
        clock = next(iter(self._sources.values())).clock
        keys = self._config.sources.get(session.source) or SourceKeys()
        pauses = SourcePauses(self._context.pauses, session.source, (), clock)
        return await Meetings(session.source, keys, pauses, clock, self._context).load(session)

"""What an active relay does every few seconds, such as erasing meetings whose time is up."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import structlog

from mojiokoshi_relay.app.renames import Renames
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.model.relays import Share
from mojiokoshi_relay.model.transcript import Session
from mojiokoshi_relay.source.source import Source
from mojiokoshi_relay.store import retention
from mojiokoshi_relay.store.writer import Store
from mojiokoshi_relay.util.errors import unexpected
from mojiokoshi_relay.util.problems import REPORT_BUG
from mojiokoshi_relay.util.translation import Text

log = structlog.get_logger()

_EVERY_SECONDS = 10


@dataclass
class Housekeeping:
    sources: Mapping[str, Source]
    workers: Mapping[str, Worker]
    renames: Renames
    store: Store
    retention_days: float
    share: Share

    async def run(self) -> None:
        while True:
            try:
                await self._tidy_up()
            except Exception as error:
                log.error("housekeeping failed", cause=unexpected(error), fix=REPORT_BUG)
            await asyncio.sleep(_EVERY_SECONDS)

    async def _tidy_up(self) -> None:
        for source in self.sources.values():
            source.keep_house()
        for worker in self.workers.values():
            worker.note_extras()
        now = min(source.clock() for source in self.sources.values())
        await self.renames.let_go_of_others()
        # A relay may have stopped in the middle of an erasure.
        await self._sweep()
        while expired := await self.store.run(
            retention.expired, now, self.retention_days, self.share
        ):
            for session, undelivered_to in expired:
                self._give_up(session, undelivered_to)
                await self.store.run(retention.erase, session.key, now)
                self.store.needs_scrub = True
                await self._sweep()
        await self.store.scrub()

    async def _sweep(self) -> None:
        while await self.store.run(retention.sweep, self.share):
            self.store.needs_scrub = True

    def _give_up(self, session: Session, destinations: Sequence[str]) -> None:
        if source := self.sources.get(session.source):
            source.give_up(session)
        cause = Text(
            "session {id} was still undelivered {days} days past retention_days, and is erased",
            id=session.session_id,
            days=retention.UNDELIVERED_DAYS,
        )
        for name in destinations:
            if worker := self.workers.get(name):
                worker.health.problem(
                    "dropped speech", cause, Text("mend parked destinations sooner")
                )
            else:
                log.error("dropped speech", destination=name, cause=cause)

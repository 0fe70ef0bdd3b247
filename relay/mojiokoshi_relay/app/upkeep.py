"""What a relay does beside its units: links, people's changes and housekeeping."""

import asyncio
from collections.abc import Mapping

from mojiokoshi_relay.app.changes.queue import ChangeQueue
from mojiokoshi_relay.app.housekeeping import Housekeeping
from mojiokoshi_relay.app.link_queue import LinkQueue
from mojiokoshi_relay.app.renames import Renames
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.delivery.worker import Worker
from mojiokoshi_relay.model.relays import Share
from mojiokoshi_relay.source.meetings import SourceContext
from mojiokoshi_relay.source.source import Source
from mojiokoshi_relay.store.controls import Controls
from mojiokoshi_relay.util.waiting import Tasks, Wakeup


class Upkeep:
    """It may touch any unit, so it stops whenever units come or go."""

    def __init__(self, sources: Mapping[str, Source], workers: Mapping[str, Worker]) -> None:
        self._sources, self._workers = sources, workers
        self._tasks, self._changes_asked = Tasks(), Wakeup()
        self._links: LinkQueue | None = None
        self.spawn = self._tasks.spawn

    async def start(
        self, config: Config, share: Share, context: SourceContext, renames: Renames
    ) -> None:
        """Before it returns, makes the stops and changes that could keep a line from going out."""
        self._links = LinkQueue(self._sources, context, share)
        queue = ChangeQueue(config, self._sources, self._workers, context, share)
        await renames.finish_moved(queue.meeting)
        self._changes_asked.clear()
        has_changes, _ = await asyncio.gather(queue.has_work(), self._links.make_stops())
        if has_changes and await queue.make_urgent():
            self._changes_asked.set()
        self.spawn(self._links.run())
        self.spawn(queue.run(self._changes_asked))
        days = config.top.retention_days
        housekeeping = Housekeeping(
            self._sources, self._workers, renames, context.store, days, share
        )
        self.spawn(housekeeping.run())

    async def take_links(self) -> None:
        if self._links:
            await self._links.take_links()

    def controlled(self, changed: Controls) -> None:
        if self._links:
            self._links.controlled(changed)
        if changed.has_changes:
            self._changes_asked.set()

    async def stop(self) -> None:
        await self._tasks.cancel()
        self._links = None

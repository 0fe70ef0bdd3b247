"""Looks for what moderators have deleted since the relay last looked, just before an export.

It only reads from the platforms, so it runs in any process and posts no backlog.
"""

import asyncio
from collections.abc import AsyncIterator
from functools import partial

from mojiokoshi_relay.actions.connections import Connections, kept_secret, open_connections
from mojiokoshi_relay.actions.export import stored_session
from mojiokoshi_relay.actions.transcripts import Which
from mojiokoshi_relay.adapter import Finder, Inspector, MessageGone
from mojiokoshi_relay.config import Config, Destination
from mojiokoshi_relay.delivery.adapter_calls import guarded
from mojiokoshi_relay.delivery.platform_history import by_thread
from mojiokoshi_relay.delivery.sender import FIND_DELAY_SECONDS
from mojiokoshi_relay.model.messages import FeedRecord, Message
from mojiokoshi_relay.store import health, messages
from mojiokoshi_relay.store.database import Transaction
from mojiokoshi_relay.store.side_connection import SideConnection
from mojiokoshi_relay.util.errors import RelayError

_LOOK_SECONDS = 10

_Threads = dict[str | None, list[Message]]


async def look(store: SideConnection, config: Config, which: Which) -> list[str]:
    """Withholds the deleted messages' lines. Gives the destinations that could not be read."""
    if not (posted := await store.run(_posted, config, which)):
        return []
    async with open_connections() as connections:
        were_read = await asyncio.gather(*(_look_at(store, connections, *x) for x in posted))
    unread = (x for x, was_read in zip(posted, were_read, strict=True) if not was_read)
    return sorted(feed.destination for feed, _, _ in unread)


def _posted(
    db: Transaction, config: Config, which: Which
) -> list[tuple[FeedRecord, Destination | None, _Threads]]:
    """Gives each feed that shows lines, with the destination that has its channel now."""
    records = health.all_records(db)
    by_address = {
        record.address: destination
        for name, destination in config.destinations.items()
        if (record := records.get(("destination", name)))
    }
    return [
        (feed, by_address.get(feed.address), threads)
        for feed in messages.feeds_of(db, stored_session(db, config, which).key)
        if (threads := by_thread(messages.messages_of(db, feed.key), set()))
    ]


async def _look_at(
    store: SideConnection,
    connections: Connections,
    feed: FeedRecord,
    destination: Destination | None,
    threads: _Threads,
) -> bool:
    if destination is None:
        return False
    try:
        adapter = destination.adapter(connections.platforms, partial(kept_secret, store))
        if not isinstance(adapter, Inspector):
            return True
        # Without a history to list, each message costs a request of the budget that speech needs.
        if not isinstance(adapter, Finder):
            return False
        async with asyncio.timeout(_LOOK_SECONDS):
            if (await guarded(adapter.open())).address != feed.address:
                return False
            for thread, posted in threads.items():
                async for gone in _gone(adapter, thread, posted):
                    withhold = partial(messages.withhold_deleted, feed=feed.key, refs=gone)
                    await asyncio.to_thread(store.call_ahead_of_relay, withhold)
    except (RelayError, TimeoutError):
        return False
    return True


async def _gone(
    adapter: Inspector, thread: str | None, posted: list[Message]
) -> AsyncIterator[list[str]]:
    """Yields deleted messages' refs as it finds them, so that a search cut short loses none."""
    rest, may_be_new = [message.ref or "" for message in posted], posted[-1].ref
    while rest:
        try:
            stands = dict(await guarded(adapter.inspect(rest, thread)))
        except MessageGone:
            stands = dict.fromkeys(rest, False)
        # The newest message may only be too new to be listed, so the batch is asked for again.
        if waits := stands.get(may_be_new or "") is False:
            stands, may_be_new = {}, None
        if gone := [ref for ref in rest if stands.get(ref) is False]:
            yield gone
        rest = [ref for ref in rest if ref not in stands]
        await asyncio.sleep(FIND_DELAY_SECONDS * waits)

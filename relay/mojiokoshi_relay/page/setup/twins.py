"""Finds the saved destinations that post where a new one would."""

import asyncio
from contextlib import suppress

from mojiokoshi_relay.actions.connections import open_connections
from mojiokoshi_relay.config import Config, Destination
from mojiokoshi_relay.config.load import parse
from mojiokoshi_relay.delivery.adapter_calls import guarded
from mojiokoshi_relay.settings.tables import Table
from mojiokoshi_relay.store import health
from mojiokoshi_relay.store.database import Transaction
from mojiokoshi_relay.store.side_connection import SideConnection
from mojiokoshi_relay.util.errors import RelayError
from mojiokoshi_relay.util.secret import Secret


async def twins_of(
    store: SideConnection, table: Table, config: Config, but_for: str = ""
) -> list[str]:
    """Names the destinations that have the same settings, or were opened at the same place."""
    saved = [
        each
        for each in config.destinations.values()
        if each.adapter_name == table["adapter"] and each.name != but_for
    ]
    if not saved:
        return []
    alone = await asyncio.to_thread(parse, {"destinations": {"new": table}}, config.folder)
    new = alone.destinations["new"]
    twins = await asyncio.to_thread(_alike, new, saved)
    # The check has told of a failure here already.
    with suppress(RelayError):
        async with open_connections() as connections:
            channel = await guarded(new.adapter(connections.platforms).open())
        twins |= await store.run(_opened_at, channel.address, new.adapter_name)
    return [each.name for each in saved if each.name in twins]


def _alike(new: Destination, saved: list[Destination]) -> set[str]:
    def revealed(destination: Destination) -> list[object]:
        return [x.reveal() if isinstance(x, Secret) else x for _, x in destination.settings]

    found = set()
    for each in saved:
        with suppress(RelayError):
            if revealed(each) == revealed(new):
                found.add(each.name)
    return found


def _opened_at(db: Transaction, address: str, adapter: str) -> set[str]:
    def place(address: str) -> str:
        # Matrix puts the account first, and a second account in a room doubles its lines too.
        return address.partition(" ")[2] if adapter == "matrix" else address

    records = health.all_records(db).values()
    return {each.name for each in records if each.address and place(each.address) == place(address)}

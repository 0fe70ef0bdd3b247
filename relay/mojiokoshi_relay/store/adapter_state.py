"""Secrets that adapters keep. Each is written once, and no retention removes it."""

import asyncio
from importlib import import_module
from pathlib import Path

from sqlalchemy import Connection, select

from mojiokoshi_relay.store.database import Location, transaction
from mojiokoshi_relay.store.tables import adapter_secrets


def keep(db: Connection, adapter: str, name: str, value: str) -> str:
    """The first value that any process gave for this name."""
    insert = import_module(f"sqlalchemy.dialects.{db.dialect.name}").insert(adapter_secrets)
    db.execute(insert.values(adapter=adapter, name=name, value=value).on_conflict_do_nothing())
    return _kept(db, adapter, name) or value


async def keep_beside(location: Location, adapter: str, name: str, value: str) -> str | None:
    """For a process that does not hold the store. It makes none: the relay's may be elsewhere."""

    def work() -> str:
        with transaction(location) as db:
            return keep(db, adapter, name, value)

    absent = isinstance(location, Path) and not location.exists()
    return None if absent else await asyncio.to_thread(work)


async def look_up(location: Location, adapter: str, name: str) -> str | None:
    def work() -> str | None:
        with transaction(location, create=False) as db:
            return _kept(db, adapter, name)

    return await asyncio.to_thread(work)


def _kept(db: Connection, adapter: str, name: str) -> str | None:
    query = select(adapter_secrets.c.value).filter_by(adapter=adapter, name=name)
    value: str | None = db.scalar(query)
    return value

"""Reads what is kept about each source and destination."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, select

from mojiokoshi_relay.store.tables import endpoints, usage

Kind = Literal["source", "destination"]


@dataclass
class Endpoint:
    kind: Kind
    name: str
    since: float
    """When it was first run. Sessions that began earlier are never relayed late."""
    state: str = "starting"
    error: str = ""
    fix: str = ""
    error_at: float | None = None
    skipped: str = "[]"
    """A source's live sessions that no destination wants, as JSON."""
    rejected: int = 0
    possible_duplicates: int = 0
    swept_at: float | None = None
    """Every session of a source that began before this has been seen."""


@dataclass
class DayUsage:
    source: str
    day: str
    held_seconds: float = 0
    connected_seconds: float = 0


def all_endpoints(db: Connection) -> dict[tuple[Kind, str], Endpoint]:
    rows = db.execute(select(endpoints))
    return {(row.kind, row.name): Endpoint(**row._asdict()) for row in rows}


def forget_others(db: Connection, kind: Kind, names: Collection[str]) -> None:
    """One that is removed and later added again counts as new."""
    db.execute(endpoints.delete().where(endpoints.c.kind == kind, endpoints.c.name.not_in(names)))


def usage_on(db: Connection, day: str) -> dict[str, DayUsage]:
    rows = db.execute(select(usage).where(usage.c.day == day))
    return {row.source: DayUsage(**row._asdict()) for row in rows}

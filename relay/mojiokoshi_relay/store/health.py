"""Reads what is kept about each source and destination."""

from collections.abc import Collection

from sqlalchemy import Connection, select

from mojiokoshi_relay.model.health import REMOVED, DayUsage, Endpoint, Kind
from mojiokoshi_relay.store import rows
from mojiokoshi_relay.store.tables import endpoints, usage


def all_endpoints(db: Connection) -> dict[tuple[Kind, str], Endpoint]:
    records = map(rows.HEALTH.record, db.execute(select(endpoints)).mappings())
    return {(record.kind, record.name): record for record in records}


def forget_other_sources(db: Connection, names: Collection[str]) -> None:
    """One that is removed and later added again counts as new."""
    others = endpoints.c.kind == "source", endpoints.c.name.not_in(names)
    db.execute(endpoints.delete().where(*others))


def former_names(db: Connection, name: str, known: Collection[str]) -> list[str]:
    """What a relay that started before the config was changed may be calling this destination."""
    running = endpoints.c.kind == "destination", endpoints.c.state != REMOVED
    names = db.scalars(select(endpoints.c.name).where(*running)).all()
    return [] if name in names else [each for each in names if each not in known]


def stopped_by_hand(db: Connection) -> bool:
    return db.execute(select(endpoints).where(endpoints.c.stopped_by_hand)).first() is not None


def usage_of(db: Connection, source: str, day: str) -> DayUsage:
    row = db.execute(select(usage).filter_by(source=source, day=day)).mappings().first()
    return rows.USAGE.record(row) if row else DayUsage(source, day)

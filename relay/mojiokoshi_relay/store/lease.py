"""Which process may write: one row, on the database's clock, with an epoch that fences the rest."""

from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Double, Update, bindparam, literal_column, select

from mojiokoshi_relay.store.tables import lease

SECONDS = 10

_NOW: dict[str, ColumnElement[float]] = {
    "sqlite": literal_column("((julianday('now') - 2440587.5) * 86400)", Double),
    "postgresql": literal_column("extract(epoch from clock_timestamp())::float8", Double),
}


class LeaseLost(Exception):
    """Another replica has taken over."""


def take(db: Connection, by_force: bool = False) -> int | None:
    """The new epoch, or None while another holds the lease."""
    now = _NOW[db.dialect.name]
    update = lease.update().values(epoch=lease.c.epoch + 1, expires_at=now + SECONDS)
    if not by_force:
        update = update.where(lease.c.expires_at <= now)
    epoch: int | None = db.scalar(update.returning(lease.c.epoch))
    return epoch


def renew(db: Connection, epoch: int) -> int:
    """Locks the row until the commit, so no takeover can come between. Gives the signal."""
    signal: int | None = db.scalar(_renewal(db.dialect.name), {"held": epoch})
    if signal is None:
        raise LeaseLost
    return signal


def release(db: Connection, epoch: int) -> None:
    db.execute(lease.update().where(lease.c.epoch == epoch).values(expires_at=0))


def is_held(db: Connection) -> bool:
    return bool(db.scalar(select(lease.c.expires_at > _NOW[db.dialect.name])))


def raise_signal(db: Connection) -> None:
    """Call first in a transaction: it also waits out the daemon's."""
    db.execute(lease.update().values(signal=lease.c.signal + 1))


@cache
def _renewal(dialect: str) -> Any:
    update: Update = lease.update().where(lease.c.epoch == bindparam("held"))
    return update.values(expires_at=_NOW[dialect] + SECONDS).returning(lease.c.signal)

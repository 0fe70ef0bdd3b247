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

# The idle time-out spares a client that stopped in the middle of a batch, or of reading a result.
_END_STUCK_RELAY = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN lease ON backend_xid = lease.xmax
    WHERE expires_at <= extract(epoch from clock_timestamp())
    AND xact_start < clock_timestamp() - interval '5 seconds'
"""


class LeaseLost(Exception):
    """Another replica has taken over."""


def take(db: Connection, by_force: bool = False) -> int | None:
    """The new epoch, or None while another holds the lease. SQLite's is taken `by_force`."""
    now = _NOW[db.dialect.name]
    update = lease.update().values(epoch=lease.c.epoch + 1, expires_at=now + SECONDS)
    if not by_force:
        db.exec_driver_sql(_END_STUCK_RELAY)
        expired = select(lease.c.key).where(lease.c.expires_at <= now).correlate(None)
        update = update.where(lease.c.key.in_(expired.with_for_update(skip_locked=True)))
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


def now(db: Connection) -> ColumnElement[float]:
    """The one clock that all processes share."""
    return _NOW[db.dialect.name]


def is_held(db: Connection) -> bool:
    return bool(db.scalar(select(lease.c.expires_at > _NOW[db.dialect.name])))


def raise_signal(db: Connection) -> int:
    """Call first in a transaction: it also waits out the daemon's."""
    db.info["signalled"] = True
    raising = lease.update().values(signal=lease.c.signal + 1)
    return int(db.execute(raising.returning(lease.c.signal)).scalar_one())


def take_own_signal(db: Connection) -> bool:
    """Whether this connection has raised the signal since it was last asked."""
    return bool(db.info.pop("signalled", False))


@cache
def _renewal(dialect: str) -> Any:
    update: Update = lease.update().where(lease.c.epoch == bindparam("held"))
    return update.values(expires_at=_NOW[dialect] + SECONDS).returning(lease.c.signal)

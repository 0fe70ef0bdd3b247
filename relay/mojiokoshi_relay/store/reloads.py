"""Requests to reload the config, from any process, and the active one's answers."""

import json
from collections.abc import Collection, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from mojiokoshi_relay.store import lease
from mojiokoshi_relay.store.tables import reloads

_MOST_KEPT = 100


class Reloaded(NamedTuple):
    """The first three name sources, each of which stands for its destinations too."""

    restarted: Sequence[str] = ()
    started: Sequence[str] = ()
    stopped: Sequence[str] = ()
    needs_restart: Sequence[str] = ()
    """Keys that have changed in the file, and keep their running values."""


class Refusal(NamedTuple):
    mistakes: str = ""
    """What is wrong with the file. Empty if this relay takes no reloads at all."""


def ask(db: Connection) -> int:
    """Gives its key. A later request has a higher one."""
    key = lease.raise_signal(db)
    db.execute(reloads.insert().values(key=key))
    kept = select(reloads.c.key).order_by(reloads.c.key.desc()).limit(_MOST_KEPT)
    db.execute(reloads.delete().where(reloads.c.key.not_in(kept)))
    return key


def waiting(db: Connection) -> list[int]:
    return list(db.scalars(select(reloads.c.key).where(reloads.c.answer.is_(None))))


def newest(db: Connection) -> int:
    return db.scalar(select(func.max(reloads.c.key))) or 0


def answer(db: Connection, keys: Collection[int], outcome: Reloaded | Refusal) -> None:
    stored = json.dumps(outcome._asdict())
    db.execute(reloads.update().where(reloads.c.key.in_(keys)).values(answer=stored))


def announce(db: Connection) -> None:
    """Tells the standbys of a reload that nobody asked for through the store."""
    answer(db, [ask(db)], Reloaded())


def answer_to(db: Connection, key: int) -> Reloaded | Refusal | None:
    if (stored := db.scalar(select(reloads.c.answer).filter_by(key=key))) is None:
        return None
    fields = json.loads(stored)
    return Refusal(**fields) if "mistakes" in fields else Reloaded(**fields)

"""People's changes on their way from any process to the active one, which alone numbers them."""

import json
from collections.abc import Collection

from pydantic_core import to_json
from sqlalchemy import Connection, select

from mojiokoshi_relay.model.changes import Change
from mojiokoshi_relay.model.transcript import Pause
from mojiokoshi_relay.store import lease, rows, transcripts
from mojiokoshi_relay.store.tables import changes


def ask(db: Connection, change: Change) -> int:
    """Gives its key. A later change has a higher one."""
    key, stored = lease.raise_signal(db), to_json(rows.CHANGE.row(change)).decode()
    db.execute(changes.insert().values(key=key, session=change.session, change=stored))
    return key


def ask_to_withhold(db: Connection, pause: Pause, also: Collection[str] = ()) -> dict[int, Change]:
    """For a pause that begins in the past. `also` are names that its destination has had."""
    which = transcripts.under_pause(pause.scope, pause.name, *also)
    destination = pause.name if pause.scope == "destination" else ""
    asked = (
        Change(each.key, "pause", destination=destination, pause=pause.key)
        for each in transcripts.sessions_since(db, which, pause.covers_from)
    )
    return {ask(db, change): change for change in asked}


def waiting(db: Connection) -> dict[int, Change]:
    """Oldest first."""
    found = db.execute(select(changes).order_by(changes.c.key))
    return {row.key: rows.CHANGE.record(json.loads(row.change)) for row in found}


def any_waiting(db: Connection, keys: Collection[int] | None = None) -> bool:
    query = select(changes.c.key)
    return bool(db.scalar(query if keys is None else query.where(changes.c.key.in_(keys))))


def remove(db: Connection, key: int) -> None:
    db.execute(changes.delete().where(changes.c.key == key))

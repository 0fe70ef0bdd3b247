"""Pauses and webhook cues: what any process may tell the active daemon through the store."""

import json
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Executable, select

from mojiokoshi_relay.store import lease
from mojiokoshi_relay.store.rows import upsert
from mojiokoshi_relay.store.tables import cues, feeds, pauses, sessions
from mojiokoshi_relay.transcript import Clock, Pause

# A pause given just before a meeting is meant for it. One given yesterday is not.
REACH_SECONDS = 3600
_UNSEEN_SECONDS = 30

_PAUSES = select(pauses).order_by(pauses.c.start)
_OPEN = _PAUSES.where(pauses.c.end.is_(None))


class Controls(NamedTuple):
    signal: int
    pauses: list[Pause]
    cues: dict[str, float]


def read(db: Connection, signal: int) -> Controls:
    return Controls(
        signal, _pauses(db, _PAUSES), {row.source: row.at for row in db.execute(select(cues))}
    )


def open_pauses(db: Connection) -> dict[str, Pause]:
    return {pause.name: pause for pause in _pauses(db, _OPEN)}


def limits_in_force(db: Connection, source: str, now: float) -> list[Pause]:
    return _pauses(db, _PAUSES.filter_by(scope="source", name=source).where(pauses.c.end > now))


def pause(db: Connection, destination: str, until_resumed: bool, clock: Clock) -> Pause:
    # The time is read under the lock, so no line stored before the pause can overlap it.
    lease.raise_signal(db)
    end_lapsed(db, clock())
    current = open_pauses(db).get(destination) or Pause("destination", destination, clock())
    current = replace(current, until_resumed=current.until_resumed or until_resumed)
    save(db, current)
    return current


def resume(db: Connection, destination: str, clock: Clock) -> bool:
    """False if it was not paused."""
    lease.raise_signal(db)
    end_lapsed(db, clock())
    if current := open_pauses(db).get(destination):
        save(db, replace(current, end=clock()))
    return current is not None


def end_lapsed(db: Connection, now: float) -> None:
    """Ends each pause whose meeting has ended, or never came."""
    for current in open_pauses(db).values():
        if current.until_resumed:
            continue
        rows = db.execute(
            select(sessions.c.key, sessions.c.started_at, sessions.c.ended_at, sessions.c.late)
            .join(feeds, feeds.c.session == sessions.c.key)
            .where(feeds.c.destination == current.name, ~sessions.c.erased)
            .where(sessions.c.ended_at.is_(None) | ~sessions.c.closed | _ended_after(current))
            .order_by(sessions.c.started_at)
        ).all()
        if ended := _lapsed(current, rows, now):
            save(db, ended)


def revive(db: Connection, session: int) -> None:
    """A pause that ended with a session goes on if the session does, until it is resumed."""
    still_open = open_pauses(db)
    for ended in _pauses(db, _PAUSES):
        if session in ended.ended_with:
            others = tuple(key for key in ended.ended_with if key != session)
            later = still_open.setdefault(ended.name, ended)
            save(db, replace(ended, end=None if later is ended else later.start, ended_with=others))


def live_meetings(db: Connection, destination: str) -> int:
    query = select(feeds.c.key).join(sessions, feeds.c.session == sessions.c.key)
    query = query.where(feeds.c.destination == destination, sessions.c.ended_at.is_(None))
    return len(db.execute(query).all())


def save(db: Connection, changed: Pause) -> None:
    lease.raise_signal(db)
    upsert(db, pauses, [{**asdict(changed), "ended_with": json.dumps(changed.ended_with)}])


def cue(db: Connection, source: str, now: float) -> None:
    lease.raise_signal(db)
    upsert(db, cues, [{"source": source, "at": now}])


def _ended_after(current: Pause) -> ColumnElement[bool]:
    return sessions.c.ended_at >= current.start


def _lapsed(current: Pause, meetings: Sequence[Any], now: float) -> Pause | None:
    reach = current.start + REACH_SECONDS
    earlier = [meeting for meeting in meetings if meeting.started_at <= current.start]
    # One that was last heard well before the pause was only left open by a relay that stopped.
    alive_until = current.start - _UNSEEN_SECONDS
    own = [meeting for meeting in earlier if (meeting.ended_at or now) >= alive_until]
    own = own or [each for each in meetings[len(earlier) :][:1] if each.started_at <= reach]
    if any(meeting.ended_at is None for meeting in own) or (not own and now < reach):
        return None
    # Another meeting that was told of the pause stays off the record up to this moment.
    told = [meeting.ended_at or now for meeting in meetings if meeting in own or not meeting.late]
    end = max([current.start if own else reach, *told])
    return replace(current, end=end, ended_with=tuple(meeting.key for meeting in {*own, *earlier}))


def _pauses(db: Connection, query: Executable) -> list[Pause]:
    rows = db.execute(query).mappings()
    return [Pause(**{**row, "ended_with": tuple(json.loads(row["ended_with"]))}) for row in rows]

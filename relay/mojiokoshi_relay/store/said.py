"""Reads and writes sessions and their lines."""

import json
from dataclasses import asdict, fields
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from mojiokoshi_relay.store.rows import Row
from mojiokoshi_relay.store.tables import feeds, lines, sessions
from mojiokoshi_relay.transcript import Gap, Line, Session

_LINES = select(*(lines.c[name] for name in Line._fields))
_SESSION_FIELDS = [field.name for field in fields(Session)]


class Progress(NamedTuple):
    """How far a session's record had come."""

    last_change: int = 0
    last_position: float | None = None
    changed_at: float = 0
    spoken: bool = False


def session_row(session: Session) -> Row:
    row = {name: getattr(session, name) for name in _SESSION_FIELDS}
    row["gaps"] = json.dumps([asdict(gap) for gap in session.gaps])
    row["excluded_ids"] = json.dumps(session.excluded_ids)
    return row


def line_row(session: int, line: Line) -> Row:
    return dict(zip(Line._fields, line, strict=True), session=session)


def find_sessions(db: Connection, *conditions: ColumnElement[bool]) -> list[Session]:
    """Oldest first."""
    found = []
    for stored in db.execute(select(sessions).where(*conditions).order_by(sessions.c.started_at)):
        row: dict[str, Any] = stored._asdict()
        row["gaps"] = [Gap(**gap) for gap in json.loads(row["gaps"])]
        row["excluded_ids"] = json.loads(row["excluded_ids"])
        found.append(Session(**row))
    return found


def session_by_key(db: Connection, key: int) -> Session | None:
    return next(iter(find_sessions(db, sessions.c.key == key)), None)


def latest_session(db: Connection, session_id: str | None) -> Session | None:
    """With that id or, without one, in which something was said."""
    spoken = select(lines).where(lines.c.session == sessions.c.key, lines.c.text != "").exists()
    wanted = (sessions.c.session_id == session_id) if session_id else (~sessions.c.erased & spoken)
    latest = select(sessions.c.key).where(wanted).order_by(sessions.c.started_at.desc()).limit(1)
    return session_by_key(db, db.scalar(latest) or 0)


def unfinished_sessions(db: Connection) -> list[Session]:
    undelivered = select(feeds.c.session).where(feeds.c.done_at.is_(None))
    return find_sessions(db, ~sessions.c.erased, sessions.c.key.in_(undelivered))


def progress(db: Connection, session: int) -> Progress:
    change, position, changed_at, longest = db.execute(
        select(
            func.max(lines.c.change),
            func.max(lines.c.position),
            func.max(lines.c.changed_at),
            func.max(func.length(lines.c.text)),
        ).where(lines.c.session == session)
    ).one()
    return Progress(change or 0, position, changed_at or 0, bool(longest))


def line_by_utterance(db: Connection, session: int, utterance_id: str) -> Line | None:
    return next(iter(_lines(db, session, lines.c.utterance_id == utterance_id)), None)


def changed_lines(db: Connection, session: int, after: int, through: int) -> list[Line]:
    """The lines that were first or last stored by one of these changes."""
    found = {
        line.number: line
        for column in (lines.c.number, lines.c.change)
        for line in _lines(db, session, column.between(after + 1, through))
    }
    return sorted(found.values())


def all_lines(db: Connection, session: int) -> list[Line]:
    """In the order of speech, removed ones included."""
    return sorted(_lines(db, session), key=lambda line: line.order)


def _lines(db: Connection, session: int, *conditions: ColumnElement[bool]) -> list[Line]:
    return [Line(*row) for row in db.execute(_LINES.where(lines.c.session == session, *conditions))]

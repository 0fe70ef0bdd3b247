"""How many of a meeting's lines each destination has shown, and how many it has yet to."""

from typing import NamedTuple

from sqlalchemy import Connection, case, func, select

from mojiokoshi_relay.model.messages import FeedRecord
from mojiokoshi_relay.model.transcript import Session
from mojiokoshi_relay.store import messages, transcripts
from mojiokoshi_relay.store.tables import lines, placements, sessions

_SPOKEN = lines.c.text != ""


class FeedCounts(NamedTuple):
    delivered: int
    backlog: int
    waiting_since: float | None


class SessionCounts(NamedTuple):
    session: Session
    received: int
    feeds: dict[str, FeedCounts]


def since(db: Connection, start: float) -> list[SessionCounts]:
    """Sessions that were heard after `start`, or are still unfinished."""
    wanted = transcripts.IS_UNFINISHED | (sessions.c.heard_at > start)
    recent = transcripts.find_sessions(db, ~sessions.c.erased, wanted)
    return [
        SessionCounts(
            session,
            db.scalar(select(func.count()).where(lines.c.session == session.key, _SPOKEN)) or 0,
            {each.destination: _feed(db, each) for each in messages.feeds_of(db, session.key)},
        )
        for session in recent
    ]


def _feed(db: Connection, feed: FeedRecord) -> FeedCounts:
    own = lines.c.session == feed.session
    placed = lines.c.number.in_(select(placements.c.line).where(placements.c.feed == feed.key))
    delivered = db.scalar(select(func.count()).where(own, _SPOKEN, placed)) or 0
    if feed.done_at is not None:
        return FeedCounts(delivered, 0, None)
    arrived = case((placed, lines.c.changed_at), else_=lines.c.heard_at)
    behind = lines.c.change > case((lines.c.in_bulk, feed.cursor), else_=feed.urgent_cursor)
    waiting = select(func.count(), func.min(arrived)).where(
        own, lines.c.change > feed.cursor, behind
    )
    count, oldest = db.execute(waiting.where(_SPOKEN | placed)).one()
    return FeedCounts(delivered, count, oldest)

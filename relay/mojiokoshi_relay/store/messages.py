"""Reads and writes what each destination shows."""

from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection, Executable, bindparam, func, select

from mojiokoshi_relay.model.messages import FeedRecord, Message, Request, State, Withheld
from mojiokoshi_relay.model.transcript import Line
from mojiokoshi_relay.store import rows, transcripts
from mojiokoshi_relay.store.tables import endpoints, feeds, messages, placements, withheld
from mojiokoshi_relay.store.upsert import upsert

_FEED = bindparam("feed", type_=feeds.c.key.type)
_FEEDS = select(feeds).where(feeds.c.session == bindparam("session"))
_MESSAGES = select(messages).where(messages.c.feed == _FEED)
_NOTICES_AND_PENDING = _MESSAGES.where((messages.c.subject != "") | messages.c.pending.is_not(None))
_LAST_NUMBER = select(func.max(messages.c.number)).where(messages.c.feed == _FEED)
_WITHHELD = select(withheld).where(withheld.c.feed == _FEED)
_SHOWN_IN = _MESSAGES.where(
    messages.c.number.in_(
        select(placements.c.message).where(
            placements.c.feed == _FEED, placements.c.line.in_(bindparam("lines", expanding=True))
        )
    )
)


class FeedState(NamedTuple):
    """What a feed needs at once. Messages of lines are read when their lines change."""

    notices: list[Message]
    pending: Request | None
    withheld: list[Withheld]
    last_number: int


def feeds_of(db: Connection, session: int) -> list[FeedRecord]:
    return list(map(rows.FEED.record, db.execute(_FEEDS, {"session": session}).mappings()))


def feed_state(db: Connection, feed: int) -> FeedState:
    notices, pending = [], None
    for row in db.execute(_NOTICES_AND_PENDING, {"feed": feed}).mappings():
        message = rows.message_of(row)
        if message.subject and (message.ref is not None or message.state is State.GONE):
            notices.append(message)
        if row["pending"]:
            pending = rows.request_of(row["pending"], message)
    last_number = db.scalar(_LAST_NUMBER, {"feed": feed}) or 0
    return FeedState(notices, pending, withheld_from(db, feed), last_number)


def withheld_from(db: Connection, feed: int) -> list[Withheld]:
    return list(map(rows.WITHHELD.record, db.execute(_WITHHELD, {"feed": feed}).mappings()))


def messages_of(db: Connection, feed: int) -> list[Message]:
    """Oldest first."""
    return _messages(db, _MESSAGES.order_by(messages.c.number), feed=feed)


def forget_words(db: Connection, feed: int, lines: Container[int]) -> None:
    """For a feed that is finished, so that no edit will take these lines out."""
    db.execute(messages.update().filter_by(feed=feed).values(pending=None))
    for message in messages_of(db, feed):
        if (body := message.body.without_words_of(lines)) != message.body:
            upsert(db, messages, [rows.message_row(feed, replace(message, body=body))])


def changes(
    db: Connection, feed: FeedRecord, after: int, through: int
) -> list[tuple[Line, list[Message]]]:
    """Changed lines, each with the messages that show it."""
    changed = transcripts.changed_lines(db, feed.session, after, through)
    shown_in: dict[int, list[Message]] = {line.number: [] for line in changed}
    for message in _messages(db, _SHOWN_IN, feed=feed.key, lines=list(shown_in)):
        for part in message.body.parts:
            if part.line in shown_in:
                shown_in[part.line].append(message)
    return [(line, shown_in[line.number]) for line in changed]


def start_afresh(db: Connection, feed: FeedRecord) -> FeedState:
    """Forgets the old address's messages. What a moderator deleted there stays deleted."""
    for table in (messages, placements):
        db.execute(table.delete().where(table.c.feed == feed.key))
    refused = withheld.c.revision.is_not(None)
    db.execute(withheld.delete().where(withheld.c.feed == feed.key, refused))
    # So does what was deleted in this channel while another name stood for it.
    formerly = select(endpoints.c.name).filter_by(kind="destination", former_address=feed.address)
    here = (feeds.c.address == feed.address) | feeds.c.destination.in_(formerly)
    others = select(feeds.c.key).where(feeds.c.session == feed.session, here)
    deleted = select(withheld).where(withheld.c.feed.in_(others), ~refused)
    for row in db.execute(deleted).mappings().all():
        upsert(db, withheld, [{**row, "feed": feed.key}])
    upsert(db, feeds, [rows.FEED.row(feed)])
    return feed_state(db, feed.key)


def _messages(db: Connection, query: Executable, **parameters: object) -> list[Message]:
    return list(map(rows.message_of, db.execute(query, parameters).mappings()))

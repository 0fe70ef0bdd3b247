"""Reads and writes what each destination shows."""

import json
from collections.abc import Container
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pydantic_core import to_json
from sqlalchemy import Connection, bindparam, func, select

from mojiokoshi_relay.messages import Action, Body, Message, Part, Request, State, Withheld
from mojiokoshi_relay.store import said
from mojiokoshi_relay.store.rows import Row, upsert
from mojiokoshi_relay.store.tables import feeds, messages, placements, withheld
from mojiokoshi_relay.transcript import Line

_FEED = bindparam("feed", type_=feeds.c.key.type)
_FEEDS = select(feeds).where(feeds.c.session == bindparam("session"))
_MESSAGES = select(messages).where(messages.c.feed == _FEED)
_NOTICES_AND_PENDING = _MESSAGES.where((messages.c.subject != "") | messages.c.pending.is_not(None))
_LAST_NUMBER = select(func.max(messages.c.number)).where(messages.c.feed == _FEED)
_WITHHELD = select(*(withheld.c[name] for name in Withheld._fields)).where(withheld.c.feed == _FEED)
_HOLDERS = _MESSAGES.where(
    messages.c.number.in_(
        select(placements.c.message).where(
            placements.c.feed == _FEED, placements.c.line.in_(bindparam("lines", expanding=True))
        )
    )
)


@dataclass
class FeedRecord:
    key: int
    session: int
    destination: str
    address: str = ""
    """Empty until the destination has opened."""
    title: str = ""
    labelled: bool = False
    cursor: int = 0
    done_at: float | None = None
    last_line: int | None = None
    """Set once the destination no longer wants the meeting: no later line is for it."""

    def ends_before(self, line: Line) -> bool:
        return self.last_line is not None and line.number > self.last_line


class FeedState(NamedTuple):
    """What a feed needs at once. Messages of lines are read when their lines change."""

    notices: list[Message]
    pending: Request | None
    withheld: list[Withheld]
    last_number: int


def feeds_of(db: Connection, session: int) -> list[FeedRecord]:
    rows = db.execute(_FEEDS, {"session": session})
    return [FeedRecord(**row._asdict()) for row in rows]


def message_row(feed: int, message: Message, pending: Request | None = None) -> Row:
    request = pending and dict(zip(Request._fields, pending, strict=True), message=None)
    return {
        "feed": feed,
        "number": message.number,
        "subject": message.subject,
        "state": message.state.value,
        "body": to_json(message.body).decode(),
        "posted_at": message.posted_at,
        "ref": message.ref,
        "thread": message.thread,
        "pending": request and to_json(request).decode(),
    }


def feed_state(db: Connection, feed: int) -> FeedState:
    notices, pending = [], None
    for row in db.execute(_NOTICES_AND_PENDING, {"feed": feed}):
        message = _message(row)
        if message.subject and (message.ref is not None or message.state is State.GONE):
            notices.append(message)
        if row.pending:
            stored = json.loads(row.pending)
            stored.update(action=Action(stored["action"]), body=_body(stored["body"]))
            pending = Request(**{**stored, "message": message})
    last_number = db.scalar(_LAST_NUMBER, {"feed": feed}) or 0
    return FeedState(notices, pending, withheld_from(db, feed), last_number)


def withheld_from(db: Connection, feed: int) -> list[Withheld]:
    return [Withheld(*row) for row in db.execute(_WITHHELD, {"feed": feed})]


def messages_of(db: Connection, feed: int) -> list[Message]:
    """Oldest first."""
    return list(map(_message, db.execute(_MESSAGES.order_by(messages.c.number), {"feed": feed})))


def forget_words(db: Connection, feed: int, lines: Container[int]) -> None:
    """For a feed that is finished, so that no edit will take these lines out."""
    db.execute(messages.update().filter_by(feed=feed).values(pending=None))
    for message in messages_of(db, feed):
        if (body := message.body.without_words_of(lines)) != message.body:
            upsert(db, messages, [message_row(feed, replace(message, body=body))])


def changes(
    db: Connection, feed: FeedRecord, after: int, through: int
) -> list[tuple[Line, list[Message]]]:
    """Changed lines, each with the messages that show it."""
    changed = said.changed_lines(db, feed.session, after, through)
    holders: dict[int, list[Message]] = {line.number: [] for line in changed}
    for message in map(_message, db.execute(_HOLDERS, {"feed": feed.key, "lines": list(holders)})):
        for part in message.body.parts:
            if part.line in holders:
                holders[part.line].append(message)
    return [(line, holders[line.number]) for line in changed]


def start_afresh(db: Connection, feed: FeedRecord) -> FeedState:
    """Forgets the old address's messages. What a moderator deleted there stays deleted."""
    for table in (messages, placements):
        db.execute(table.delete().where(table.c.feed == feed.key))
    refused = withheld.c.revision.is_not(None)
    db.execute(withheld.delete().where(withheld.c.feed == feed.key, refused))
    upsert(db, feeds, [vars(feed)])
    return feed_state(db, feed.key)


def _message(row: Any) -> Message:
    body = _body(json.loads(row.body))
    return Message(
        row.number, row.subject, body, row.ref, row.thread, State(row.state), row.posted_at
    )


def _body(stored: list[Any]) -> Body:
    title, note, parts = stored
    return Body(title, note, tuple(Part(*part) for part in parts))

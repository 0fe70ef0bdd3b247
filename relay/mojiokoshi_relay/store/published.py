"""Which of a stored meeting's lines each destination shows, and which it withheld."""

from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import Connection, select

from mojiokoshi_relay.model.transcript import Line, Session
from mojiokoshi_relay.store import controls, messages
from mojiokoshi_relay.store.tables import placements


class Published(NamedTuple):
    """Line numbers. A line in neither set is still to be delivered."""

    shown: set[int]
    withheld: set[int]


def by_destination(db: Connection, session: Session, lines: Sequence[Line]) -> dict[str, Published]:
    found = {}
    for feed in messages.feeds_of(db, session.key):
        pauses = controls.pauses_of(db, feed.destination)
        kept_out = {each.line: each for each in messages.withheld_from(db, feed.key)}
        withheld = {
            line.number
            for line in lines
            if feed.ends_before(line)
            or any(pause.withholds(session, line) for pause in pauses)
            or (line.number in kept_out and kept_out[line.number].covers(line.revision))
        }
        placed = db.scalars(select(placements.c.line).filter_by(feed=feed.key))
        found[feed.destination] = Published(set(placed) - withheld, withheld)
    return found

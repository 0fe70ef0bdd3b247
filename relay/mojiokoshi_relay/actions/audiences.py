"""Reads from the store what decides who sees a meeting's lines."""

from collections.abc import Iterable

from mojiokoshi_relay.meeting.audience import Circumstances, Reason, why_withheld
from mojiokoshi_relay.model.transcript import Line, Pause, Session
from mojiokoshi_relay.store import controls, messages
from mojiokoshi_relay.store.database import Transaction


def stored(db: Transaction, session: Session) -> Circumstances:
    feeds = {feed.destination: feed for feed in messages.feeds_of(db, session.key)}
    replaced = (name for x in feeds.values() for each in x.absences for name in each.replaced)
    pauses: dict[tuple[str, str], list[Pause]] = {}
    for pause in controls.named(db, [session.session_id, session.source, *feeds, *replaced]):
        pauses.setdefault((pause.scope, pause.name), []).append(pause)
    by_platform = messages.withheld_in(db, session.key)
    return Circumstances(session, lambda *owner: pauses.get(owner, ()), feeds, by_platform)


def withheld(db: Transaction, session: Session, lines: Iterable[Line]) -> dict[int, Reason]:
    """Gives the numbers of the lines that a download leaves out, each with the reason."""
    meeting = stored(db, session)
    return {line.number: why for line in lines if (why := why_withheld(line, meeting, None))}

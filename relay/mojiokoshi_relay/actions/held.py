"""Lists the speech that waits for a person's decision, and plans to post or discard it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from mojiokoshi_relay.actions import audiences
from mojiokoshi_relay.actions.changes import Plan
from mojiokoshi_relay.actions.changes import ask as ask_for_changes
from mojiokoshi_relay.actions.transcripts import StoredMeeting, Which, session_named
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.model.changes import Change
from mojiokoshi_relay.model.transcript import Line, Session
from mojiokoshi_relay.store import changes, messages, restores, retention, transcripts
from mojiokoshi_relay.store.database import Transaction
from mojiokoshi_relay.util.translation import Text


class HeldMeeting(NamedTuple):
    session: Session
    lines: Sequence[Line]
    paused: Collection[int]
    """The numbers of the held lines that a pause keeps from every destination, even if posted."""
    kept_until: float | None
    """When the meeting's retention ends. None while it is live, or still being posted."""

    @property
    def holds_the_rest(self) -> bool:
        return self.session.is_on_hold and self.session.ended_at is None


def undecided(db: Transaction) -> list[Session]:
    """Gives the sessions that have a hold on which nobody has decided, oldest first."""
    found = (each for each in transcripts.sessions_with_holds(db) if not each.all_erased)
    return [each for each in found if any(not hold.outcome for hold in each.holds)]


def listed(db: Transaction, config: Config, which: Which = None) -> list[HeldMeeting]:
    """Gives the held speech of the meeting `which` or, without it, of all meetings."""
    found = []
    for session in undecided(db) if which is None else [session_named(db, which)]:
        meeting = StoredMeeting(db, config, session)
        lines = [line for line in meeting.spoken() if line.held == "waiting"]
        # After a restore the rest of the meeting and its attachment wait, even if no line does.
        is_open = any(not hold.outcome for hold in session.holds)
        if lines or (is_open and not _is_being_decided(db, session)):
            withheld = audiences.withheld(db, session, (x._replace(held="") for x in lines))
            paused = {number for number, why in withheld.items() if why == "paused"}
            found.append(
                HeldMeeting(meeting.session, lines, paused, _kept_until(db, config, session))
            )
    return found


def how_long_kept(meeting: HeldMeeting, config: Config) -> Text:
    if meeting.kept_until is not None:
        date = config.style.date(meeting.kept_until)
        return Text("It is kept until {date}, and is then erased with its meeting.", date=date)
    return Text(
        "It is erased with its meeting. Days kept once that has ended: {days:g}.",
        days=config.top.retention_days,
    )


def plans(db: Transaction, meetings: Sequence[HeldMeeting], posts: bool) -> list[Plan]:
    """Plans to post or discard the held lines. Either lets the rest of a meeting be posted."""
    found = []
    for session, lines, *_ in meetings:
        if not posts:
            # A restore may hold a line that another destination shows. Such a line is not erased.
            feeds = messages.feeds_of(db, session.key)
            shown = set().union(*(messages.placed_lines(db, feed.key) for feed in feeds))
            if going := [line for line in lines if line.number not in shown]:
                found.append(_plan(session, Change(session.key, "erase"), going))
            lines = [line for line in lines if line.number in shown]
        found.append(_plan(session, Change(session.key, "post" if posts else "discard"), lines))
    return found


def ask(db: Transaction, planned: Sequence[Plan], is_for_all: bool) -> dict[int, Change]:
    """Stores the plans. A decision on all that is held also clears the warning of a restore."""
    asked = ask_for_changes(db, planned)
    if is_for_all:
        restores.acknowledge(db)
    return asked


def _kept_until(db: Transaction, config: Config, session: Session) -> float | None:
    feeds = messages.feeds_of(db, session.key)
    waits = any(x.done_at is None and x.destination in config.destinations for x in feeds)
    if waits or not session.closed:
        return None
    finished_at = max([session.heard_at, *(feed.done_at or 0 for feed in feeds)])
    return finished_at + retention.kept_seconds(config.top.retention_days)


def _plan(session: Session, change: Change, lines: Sequence[Line]) -> Plan:
    return Plan(change._replace(lines=[line.utterance_id for line in lines]), session, lines)


def _is_being_decided(db: Transaction, session: Session) -> bool:
    own = (each for each in changes.waiting(db).values() if each.session == session.key)
    return any(change.kind in ("post", "discard") for change in own)

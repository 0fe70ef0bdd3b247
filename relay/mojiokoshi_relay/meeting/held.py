"""Speech that nobody agreed to post: which it is, and what a person's decision makes of it."""

import math
from collections.abc import Iterable, Sequence

from mojiokoshi_relay.model.changes import Change
from mojiokoshi_relay.model.transcript import Hold, Line, Pause, Session

RESTART_SECONDS = 60
"""A relay that is back this soon after SIGTERM was restarted, and not stopped on purpose."""


def unagreed_until(session: Session, stops: Iterable[Pause], began_at: float) -> float:
    """Gives the time before which the speech that the relay did not hear of the session is held.

    A stop that has no end yet ended at `began_at`, when this process began. A stop that came
    later was another replica's, and holds nothing, since this process took over at once.
    """
    until = 0.0
    for stop in stops:
        end = began_at if stop.end is None else stop.end
        is_long = end - stop.start > (RESTART_SECONDS if stop.scope == "terminated" else 0)
        if is_long and (not stop.ended_with or session.key in stop.ended_with):
            until = max(until, end)
    return until


def undecided_until(session: Session) -> float:
    """Gives the time before which all speech is held, whether or not the relay heard it."""
    ends = (each.end or math.inf for each in session.holds if each.outcome != "posted")
    return max(ends, default=0)


def is_discarded(session: Session, line: Line) -> bool:
    """Tells whether the line began in a time whose speech a person has discarded."""
    holds = (hold for hold in session.holds if hold.outcome == "discarded")
    return any(hold.start <= line.started_at < (hold.end or 0) for hold in holds)


def note_held(session: Session, line: Line, until: float) -> bool:
    """Extends or adds a hold to cover a newly held line. Tells whether the holds changed."""
    for hold in session.holds:
        if line.started_at < (hold.end or math.inf):
            before = hold.start, hold.outcome
            hold.start, hold.outcome = min(hold.start, line.started_at), ""
            return before != (hold.start, hold.outcome)
    gaps = (gap for gap in session.gaps if line.started_at <= (gap.end or math.inf))
    start = next((gap.start for gap in gaps), None) or line.started_at
    session.holds.append(Hold(min(start, line.started_at), max(until, line.started_at + 0.001)))
    return True


def decided(change: Change, session: Session, lines: Sequence[Line]) -> list[Line]:
    """Gives the lines that a "post" or a "discard" changes, in their new form."""
    chosen = set(change.lines)
    waiting = [line for line in lines if line.held == "waiting" and not line.erased]
    if change.kind == "discard":
        return [line._replace(held="discarded") for line in waiting if line.utterance_id in chosen]
    # Where the rest is posted from now on, so is what was heard live during the decision.
    posted = (
        line
        for line in waiting
        if line.utterance_id in chosen or (session.is_on_hold and line.ended_by is None)
    )
    return [line._replace(held="", late=True) for line in posted]


def end_holds(change: Change, session: Session, lines: Iterable[Line], now: float) -> None:
    """Notes a decision in the session's holds. `lines` are as the decision left them."""
    still_waiting = [line for line in lines if line.held == "waiting" and line.text]
    for hold in session.holds:
        hold.end = hold.end or max(hold.start, session.ended_at or now)
        if not (hold.outcome or any(hold.start <= x.started_at < hold.end for x in still_waiting)):
            hold.outcome = "posted" if change.kind == "post" else "discarded"

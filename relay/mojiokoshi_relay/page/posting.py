"""Where a meeting is being posted, and which live meetings a change of the settings can reach."""

from typing import NamedTuple

from mojiokoshi_relay.config import Config
from mojiokoshi_relay.model.transcript import Session
from mojiokoshi_relay.store import health, links, messages, transcripts
from mojiokoshi_relay.store.database import Transaction

_FAILING = ("parked", "retrying")


class Posting(NamedTuple):
    """A meeting's destinations, by name. Each is in one list."""

    working: list[str]
    failing: list[str]
    """The parked or retrying destinations, for which the meeting's lines wait, or will."""
    left: list[str]
    """The destinations that got the meeting's beginning, and get no more of it."""
    left_out: list[str]
    """The source's other destinations, which were not chosen for the meeting's link."""


class LinkMeetings(NamedTuple):
    """The live meetings that came by link, to which one destination's filter does not apply."""

    posted: list[Session]
    left_out: list[Session]


def of_meeting(db: Transaction, config: Config, session: Session) -> Posting:
    feeds = {each.destination: each for each in messages.feeds_of(db, session.key)}
    records, is_live = health.all_records(db), session.ended_at is None
    found = Posting([], [], [], [])
    for name, feed in sorted(feeds.items()):
        record = records.get(("destination", name))
        if is_live and (feed.last_line is not None or name not in config.destinations):
            found.left.append(name)
        elif record and record.state in _FAILING and not feed.done_at:
            found.failing.append(name)
        else:
            found.working.append(name)
    if is_live and session.by_link and not _is_sample(db, session):
        others = config.destinations_of(session.source)
        found.left_out.extend(each.name for each in others if each.name not in feeds)
    return found


def link_meetings(db: Transaction, config: Config, destination: str) -> LinkMeetings:
    found = LinkMeetings([], [])
    for session in transcripts.live_sessions(db):
        if not session.by_link or session.all_erased or _is_sample(db, session):
            continue
        posting = of_meeting(db, config, session)
        if destination in posting.left_out:
            found.left_out.append(session)
        # Once a meeting's link has run out, the API key records it, and the filter applies.
        elif destination in posting.working + posting.failing and links.link_of(db, session.key):
            found.posted.append(session)
    return found


def meetings_needing_api_key(db: Transaction, source: str) -> list[Session]:
    """Gives the live meetings whose recording would end if the source lost its API key."""
    live = (each for each in transcripts.live_sessions(db) if each.source == source)
    return [each for each in live if not (each.all_erased or links.link_of(db, each.key))]


def _is_sample(db: Transaction, session: Session) -> bool:
    link = links.link_of(db, session.key)
    return link is not None and link.is_sample

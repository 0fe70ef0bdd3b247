"""A stored transcript as a file, or the service's download links."""

from contextlib import aclosing
from typing import NamedTuple

from mojiokoshi_relay.app import audiences
from mojiokoshi_relay.app.connections import open_connections
from mojiokoshi_relay.app.meetings import StoredMeeting, Which, session_named
from mojiokoshi_relay.config import Config, Destination
from mojiokoshi_relay.meeting.audience import why_withheld
from mojiokoshi_relay.meeting.export import DOCUMENTS, Withheld, written
from mojiokoshi_relay.model.transcript import Session
from mojiokoshi_relay.service.errors import ServiceError
from mojiokoshi_relay.service.parsing import Report
from mojiokoshi_relay.store import messages, transcripts
from mojiokoshi_relay.store.database import Transaction, transaction
from mojiokoshi_relay.util import problems
from mojiokoshi_relay.util.text import short_name

_MOST_TITLES = 20


class Transcript(NamedTuple):
    data: bytes
    withheld: Withheld
    """The lines that some destination withheld. Markdown and Word leave them out."""


def transcript(config: Config, which: Which, form: str, shown_at: Destination | None) -> Transcript:
    with transaction(config.store_location(), create=False) as db:
        session = stored_session(db, config, which)
        lines = StoredMeeting(db, config, session).spoken()
        if session.all_erased:
            raise problems.MEETING_ERASED.error()
        meeting = audiences.stored(db, session)
        if shown_at:
            if (feed := meeting.feeds.get(shown_at.name)) is None:
                names = ", ".join(meeting.feeds)
                raise problems.NOT_SENT_THERE.error(name=shown_at.name, names=names)
            placed = messages.placed_lines(db, feed.key)
            lines = [x for x in lines if x.number in placed and not why_withheld(x, meeting, feed)]
            return Transcript(written(form, session, lines, {}, shown_at.style), {})
    withheld = {
        line.number: sorted(n for n, x in meeting.feeds.items() if why_withheld(line, meeting, x))
        for line in lines
        if why_withheld(line, meeting, None)
    }
    if form in DOCUMENTS:
        lines = [line for line in lines if line.number not in withheld]
    return Transcript(written(form, session, lines, withheld, config.style), withheld)


def read(
    db: Transaction, config: Config, which: Which, form: str, at: None, include_withheld: bool
) -> Transcript:
    session = stored_session(db, config, which)
    lines = StoredMeeting(db, config, session).spoken()
    out = {} if include_withheld else audiences.withheld(db, session, lines)
    lines = [line for line in lines if line.number not in out]
    return Transcript(written(form, session, lines, {}, config.style), {})


def stored_session(db: Transaction, config: Config, asked: Which) -> Session:
    if isinstance(asked, int):
        return session_named(db, asked)
    if session := transcripts.latest_session(db, asked):
        if session.erased:
            raise problems.EXPIRED.error()
        return session
    if not asked:
        raise problems.NOTHING_STORED.error()
    listed = "".join(
        f"\n  {short_name(each.session_id, 300)}  {config.style.date(each.started_at)}  "
        + each.title
        for each in transcripts.sessions_titled(db, asked)[-_MOST_TITLES:]
    )
    if listed:
        raise problems.IS_A_TITLE.error(title=short_name(asked), listed=listed)
    raise problems.NOT_STORED.error(id=short_name(asked))


async def links(config: Config, session_id: str | None, report: Report) -> dict[str, str]:
    with transaction(config.store_location(), create=False) as db:
        stored = transcripts.latest_session(db, session_id)
    keyed = {name: keys for name, keys in config.sources.items() if keys.api_key}
    if not keyed:
        raise problems.NEEDS_KEY.mistake(what="--links")
    if stored and stored.source in keyed:
        keyed, session_id = {stored.source: keyed[stored.source]}, stored.session_id
    elif session_id is None and len(keyed) > 1:
        raise problems.WHICH_SESSION.mistake()
    async with open_connections() as connections:
        for keys in keyed.values():
            api = connections.api(keys, report)
            if session_id is None:
                async with aclosing(api.sessions(active_only=False)) as listed:
                    if (latest := await anext(listed, None)) is None:
                        break
                session_id = latest.session_id
            try:
                return await api.download_links(session_id)
            except ServiceError as error:
                if error.status != 404:
                    raise
    raise problems.NO_TRANSCRIPT.error()

"""Refuses links to the service's copy of a meeting if it may hold speech that was kept back."""

from mojiokoshi_relay.actions import audiences
from mojiokoshi_relay.actions.exclusions import rules_for
from mojiokoshi_relay.actions.transcripts import StoredMeeting
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.model.transcript import UNNAMED_PREFIX, Session, SessionState
from mojiokoshi_relay.store import controls, stops, transcripts
from mojiokoshi_relay.store.database import Transaction
from mojiokoshi_relay.util.errors import Problem
from mojiokoshi_relay.util.translation import Text

# A restore is noted under this name for the sources that the backup does not know.
_ANY_SOURCE = ""
_HOLDS_TOO_MUCH = Problem(
    "the service's links hold everything that was said, and {why}",
    "leave out --links for a file without what was kept back, or add --include-withheld",
)
_UNKNOWN = Problem(
    "the service's links hold everything that was said, and {why}",
    "add --include-withheld to get them all the same",
)


def check(db: Transaction, config: Config, session_id: str) -> None:
    """Raises `UsageError` if something of the meeting was kept back, or may have been."""
    # Two sources may each have recorded it.
    sessions = transcripts.sessions_with_id(db, session_id)
    if not sessions and _may_have_withheld_any(db, config):
        why = Text("this meeting is not stored, so a pause or an exclusion may apply to it")
        raise _UNKNOWN.mistake(why=why)
    for session in sessions:
        if session.erased:
            why = Text("this meeting is past its retention, so what was kept back is not known")
            raise _UNKNOWN.mistake(why=why)
        meeting = StoredMeeting(db, config, session)
        if meeting.session.all_erased:
            raise _UNKNOWN.mistake(why=Text("this meeting has been erased"))
        if found := _why_withheld(db, meeting) or _doubt(db, config, session):
            raise _HOLDS_TOO_MUCH.mistake(why=found)


def _why_withheld(db: Transaction, meeting: StoredMeeting) -> Text | None:
    session, lines = meeting.session, meeting.lines
    is_held = any(hold.outcome != "posted" for hold in session.holds)
    if is_held or audiences.withheld(db, session, lines):
        return Text("some of this meeting is withheld or held")
    # The speech of an excluded speaker, and that past a daily limit, is stored as erased lines.
    is_erased = any(line.erased for line in lines)
    is_excluded_since = len(meeting.spoken()) < sum(bool(line.text) for line in lines)
    if is_erased or is_excluded_since or any(gap.skipped for gap in session.gaps):
        return Text("some of this meeting was excluded, skipped or erased")
    if session.state == SessionState.STOPPED or session.key in stops.waiting(db):
        return Text("the recording of this meeting was stopped before its end")
    return None


def _doubt(db: Transaction, config: Config, session: Session) -> Text | None:
    """Says why a line that the store lacks, or has forgotten, may have been kept back."""
    if session.may_go_on:
        return Text("this meeting may still be going on, so they could show a later pause")
    # While there is an exclusion, a line that comes without a name is not stored at all.
    if rules_for(db, config, session.source).excluded:
        return Text("an excluded speaker may have spoken in this meeting")
    feeds = audiences.stored(db, session).feeds
    pauses = controls.named(db, [session.session_id, session.source, _ANY_SOURCE, *feeds])
    if any(x.scope == "restored" and session.started_at < x.end_for(session) for x in pauses):
        return Text("the store was restored, so a pause or an erasure may have been forgotten")
    # Once its last destination has left a meeting, the relay stops listening to it.
    if any(feed.last_line is not None for feed in feeds.values()):
        return Text("a destination stopped getting this meeting before its end")
    has_gaps = not session.closed or any(gap.missing for gap in session.gaps)
    if has_gaps and any(each.touches(session) for each in pauses):
        return Text("the relay missed a part of this meeting, which may have been kept back")
    return None


def _may_have_withheld_any(db: Transaction, config: Config) -> bool:
    """Tells whether anything may have been kept back from a meeting that is not stored."""
    if any(rules_for(db, config, source).excluded for source in config.sources):
        return True
    # Retention forgets old pauses, and a link's meeting may be stored under an id of our own.
    stored = transcripts.find_sessions(db)
    if any(each.erased or each.session_id.startswith(UNNAMED_PREFIX) for each in stored):
        return True
    return bool(controls.named(db, [_ANY_SOURCE, *config.sources, *config.destinations]))

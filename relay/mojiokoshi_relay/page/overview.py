"""What Home says of the relay: one sentence on whether it works, and the status behind that."""

import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

from mojiokoshi_relay.actions import status, status_text
from mojiokoshi_relay.actions.status_text import Trouble
from mojiokoshi_relay.config import Config
from mojiokoshi_relay.model import Json
from mojiokoshi_relay.model.transcript import Session
from mojiokoshi_relay.store import transcripts
from mojiokoshi_relay.store.database import Transaction
from mojiokoshi_relay.store.lock import has_active_relay
from mojiokoshi_relay.util.translation import Text, listed

MEETINGS_A_PAGE, _FEW_MEETINGS = 50, 3
# After this long, a meeting that was interrupted is probably over.
_INTERRUPTED_SECONDS = 3600
LATE_SECONDS = 30
"""The age above which a backlog is reported. A busy meeting always has some backlog."""


class Headline(NamedTuple):
    tone: Literal["good", "warn", "bad"]
    sentence: str
    trouble: Trouble | None = None


class Overview(NamedTuple):
    headline: Headline
    found: Json
    """The relay's status, as `status.outline` gives it."""
    other_troubles: list[Trouble]


def overview(db: Transaction, config: Config, is_active: bool) -> Overview:
    """Reads the status and its headline. `is_active` says that this process is the relay."""
    running = is_active or has_active_relay(config.store_location(), db)
    found = status.outline(db, config, running, time.time())
    troubles = [each for each in status_text.troubles(found) if each.present]
    has_key = any(each.api_key for each in config.sources.values())
    since = time.time() - _INTERRUPTED_SECONDS
    interrupted = [x for x in transcripts.interrupted_sessions(db) if (x.ended_at or 0) > since]
    first = headline(found, troubles, interrupted, has_key)
    return Overview(first, found, [each for each in troubles if each is not first.trouble])


def meetings(db: Transaction, page: int) -> tuple[list[Session], bool]:
    """Gives a page of meetings, live then newest, and whether more follow. Pages count from 1."""
    found = transcripts.newest_sessions(db, MEETINGS_A_PAGE + 1, (page - 1) * MEETINGS_A_PAGE)
    kept = [each for each in found[:MEETINGS_A_PAGE] if not each.all_erased]
    return kept, len(found) > MEETINGS_A_PAGE


def latest_meetings(db: Transaction) -> tuple[list[Session], bool]:
    """Gives the live meetings and the last few others, and whether there are more."""
    found, more = meetings(db, 1)
    count = sum(each.ended_at is None for each in found) + _FEW_MEETINGS
    return found[:count], more or len(found) > count


def headline(
    found: Json, troubles: Sequence[Trouble], interrupted: Sequence[Session], has_key: bool
) -> Headline:
    """Chooses the one fact about the relay's state that a person most needs to know."""
    if not found["running"]:
        return Headline("bad", Text("The relay is not running: start it with moji-relay open."))
    if found["store_stalled"]:
        stalled = Text("The relay cannot write to its store: check the disk or the database.")
        return Headline("bad", stalled)
    if troubles:
        only_extras = all(each.at is None for each in troubles)
        return Headline("warn" if only_extras else "bad", troubles[0].title, troubles[0])
    if unheard := next(filter(status_text.is_unheard, found["sessions"]), None):
        return Headline("warn", status_text.not_recorded(unheard))
    if interrupted:
        text = Text("A meeting was interrupted: paste a new link to go on, or stop its recording.")
        return Headline("warn", text)
    return _untroubled(found, has_key)


def _untroubled(found: Json, has_key: bool) -> Headline:
    destinations = found["destinations"]
    if not destinations:
        return Headline("warn", Text("Nothing is posted yet: set up a destination."))
    if paused := [each["name"] for each in destinations if each["paused"]]:
        text = Text("Posting to {names} is paused: resume it when ready.", names=listed(paused))
        return Headline("warn", text)
    sessions = found["sessions"]
    if any(each.get("paused") and each["state"] != "ended" for each in sessions):
        return Headline("warn", Text("A meeting is paused: resume it when ready."))
    if any(each.get("has_held_speech") for each in sessions):
        return Headline("warn", Text("Some speech is held: post or discard it below."))
    if any(each["state"] == "erased" for each in sessions):
        text = Text("A meeting that is still going on was erased, so its recording has stopped.")
        return Headline("warn", text)
    if late := [x["name"] for x in destinations if x["backlog_age_seconds"] > LATE_SECONDS]:
        text = Text("Posts to {names} are late, and will catch up.", names=listed(late))
        return Headline("warn", text)
    if any(each["state"] in ("starting", "not run") for each in (*found["sources"], *destinations)):
        return Headline("warn", Text("Checking the connections…"))
    if count := sum(each["state"] == "connected" for each in sessions):
        return Headline("good", Text("All is well. Meetings being recorded: {count}.", count=count))
    if has_key:
        return Headline("good", Text("Ready: a meeting is recorded as soon as it begins."))
    return Headline("good", Text("Ready: when a meeting begins, paste its link below."))

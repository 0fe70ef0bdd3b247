"""What was really kept back in a story, and where the relay cannot be sure of it."""

import math
import re

from mojiokoshi_relay.model.transcript import PAUSE_SCOPES
from mojiokoshi_relay.store import controls
from tests.simulation.world import loop_time

COMMIT_SECONDS = 0.1
"""What is read from a socket is in the store this much later: a look-up, and then a commit."""


def is_named(spoken, text):
    """Each speaker has one line, so their name finds it in a header and a file too."""
    return bool(re.search(spoken.speaker.split()[0] + r"(?!\d)", text))


def was_sent(platform, spoken, after=-math.inf, before=math.inf):
    return any(
        any(line.speaker == spoken.speaker for line in content.lines)
        or f" {spoken.speaker}: " in (file or "")
        for at, content, file in platform.ever_sent
        if loop_time(after) < at < loop_time(before)
    )


def is_paused(story, spoken, scopes=PAUSE_SCOPES):
    return any(span.covers(spoken) for span in story.owner.pauses if span.scope in scopes)


def is_taken_back(story, spoken, scopes=PAUSE_SCOPES):
    return any(span.covers(spoken) for span in story.owner.taken_back if span.scope in scopes)


def is_erased(story, spoken):
    return spoken.erased or spoken.session in story.people.erased_meetings


def is_known_deleted(story, spoken):
    """The relay looks once the meeting is over, and cannot know of what is deleted after that."""
    shown = (line for each in story.world.platform.messages.values() for line in each.content.lines)
    is_certain = spoken.deleted_at and not spoken.maybe_deleted
    in_time = is_certain and spoken.deleted_at < story.ended_at[spoken.session]
    return bool(in_time) and all(line.speaker != spoken.speaker for line in shown)


def is_held(story, spoken):
    """It was said while the relay was away on purpose."""
    if (stop := story.owner.stop) is None:
        return False
    back = stop.starts[0]
    is_long = back - stop.at > 60 + 2 * doubt(story, stop.at) and spoken.session.id in stop.live
    was_unheard = all(at >= back for _, at in story.world.service.read[spoken.speaker])
    is_before = spoken.final_at > stop.at and spoken.start < back - doubt(story, back)
    return (stop.by_hand or is_long) and was_unheard and is_before


def barred_until(story, spoken, scopes=PAUSE_SCOPES):
    """For a line that is paused or held."""
    is_posted = story.owner.decision == "post" and not is_paused(story, spoken, scopes)
    return story.owner.decided_at if is_posted else math.inf


def may_be_held(story, spoken):
    """Also what an earlier gap hid, and what was said before a start that died at once."""
    owner, world = story.owner, story.world
    if (stop := owner.stop) is None or owner.decision == "post":
        return False
    (row,) = world.query(controls.pauses_of, "team", "stopped") or [None]
    row = row or next(iter(world.query(controls.pauses_of, "team", "terminated")), None)
    if row is None or row.end is None:
        return False
    back = min(stop.starts, key=lambda at: abs(at - row.end))
    is_long = back - stop.at > 60 - 2 * doubt(story, back) or row.start == 0
    was_stored = any(
        at < stop.at and not any(at <= death <= at + COMMIT_SECONDS for death in world.deaths)
        for _, at in world.service.read[spoken.speaker]
    )
    is_before = spoken.start < back + doubt(story, back)
    return (stop.by_hand or is_long) and is_before and not was_stored


def may_be_withheld(story, spoken, scopes=PAUSE_SCOPES):
    return may_be_paused(story, spoken, scopes) or may_be_held(story, spoken)


def may_be_paused(story, spoken, scopes=PAUSE_SCOPES):
    """A line that was not heard as it ended is withheld when in doubt."""
    return may_be_taken_back(story, spoken, scopes) or any(
        span.start - doubt(story, span.start) <= _latest_end(story, spoken)
        and spoken.start < span.end + doubt(story, span.end)
        for span in (*story.owner.pauses, *story.stale_pauses)
        if span.scope in scopes and span.is_for(spoken.session)
    )


def may_be_taken_back(story, spoken, scopes=PAUSE_SCOPES):
    return any(
        span.start - doubt(story, span.end) <= _latest_end(story, spoken)
        and spoken.start < span.end
        for span in story.owner.taken_back
        if span.scope in scopes and span.is_for(spoken.session)
    )


def doubt(story, at):
    """By how much the relay may stretch a pause at this edge, since it cannot know the time."""
    deaths = story.world.deaths[: story.crashes]
    # A wrong clock is put right by a header that gives whole seconds.
    seconds = 1.1 if story.first_skew or (story.step and deaths) else 0
    # Unwatched, nothing tells whether the clock was set before the command or after it.
    if any(death - 1.1 <= at <= death + story.longest_down for death in deaths):
        seconds += min(abs(story.step), story.longest_down)
    return seconds


def _latest_end(story, spoken):
    """A line that the relay heard live ended then. Of any other it knows only the start."""
    world = story.world
    first = min((at for _, at in world.service.read[spoken.speaker]), default=math.inf)
    is_lost = any(first <= death <= first + COMMIT_SECONDS for death in world.deaths)
    if first == spoken.final_at and spoken.speaker in world.service.heard_live and not is_lost:
        return first + COMMIT_SECONDS + 1.1 * bool(story.first_skew or story.step)
    return max(spoken.last_sent_at, spoken.start + 30 + max(map(len, spoken.texts)))

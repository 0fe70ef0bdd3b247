"""Whole meetings through the real process, to Synapse and the two fakes at once."""

import asyncio
import random
from collections import Counter

import pytest

from mojiokoshi_relay.demo.sample import play
from tests import recordings
from tests.harness import attachments, document, eventually, lines, text

KILLS = 20


async def finished(rooms, seconds):
    for room in rooms:
        await eventually(lambda: attachments(room), seconds=seconds)  # noqa: B023


async def three_rooms(shell, service, slack, discord, synapse, limited):
    rooms = slack.room(limited), discord.room(limited), await synapse.room(limited, proxied=False)
    shell.write(
        document(service, *(room.settings() | {"attach_transcript": True} for room in rooms))
    )
    return rooms


@pytest.mark.timeout(400)
@pytest.mark.parametrize("name", ["en-ami-TS3005d", "ja-mrmp-B11605"])
async def test_under_default_limits_every_line_ends_shown_once_in_its_newest_text(
    shell, service, slack, discord, synapse, name
):
    rooms = await three_rooms(shell, service, slack, discord, synapse, limited=True)
    turns = recordings.turns(name)
    session = service.start_session("Weekly")
    daemon = await shell.daemon()
    await session.subscribed()
    await play(session, turns, speed=turns[-1].end / 8)
    session.end()
    await finished(rooms, seconds=300)
    assert (await daemon.stop()).status == 0
    for room in rooms:
        assert sorted(await lines(room)) == recordings.as_shown(turns)
        assert await room.pings() == []


@pytest.mark.timeout(400)
async def test_killed_twenty_times_it_loses_nothing(shell, service, slack, discord, synapse):
    rooms = await three_rooms(shell, service, slack, discord, synapse, limited=False)
    turns, rng = recordings.turns("ja-mrmp-B11605"), random.Random(0)
    session = service.start_session("Weekly")
    share = len(turns) // KILLS + 1
    for first in range(0, share * KILLS, share):
        daemon = await shell.daemon()
        # Each run is killed in the middle of its own stretch of the meeting, which then goes on.
        stretch = turns[first : first + share]
        zero = min((turn.start for turn in stretch), default=0)
        stretch = [turn._replace(start=turn.start - zero, end=turn.end - zero) for turn in stretch]
        length = max((turn.end + turn.refined_after for turn in stretch), default=1)
        playing = asyncio.create_task(play(session, stretch, speed=length / 1.5))
        await asyncio.sleep(rng.uniform(0.2, 1.5))
        await daemon.kill()
        await playing
    session.end()
    daemon = await shell.daemon()
    await finished(rooms, seconds=120)
    assert (await daemon.stop()).status == 0

    spoken = recordings.as_shown(turns)
    counted = [each["possible_duplicates"] for each in (await shell.status())["destinations"]]
    for room, possible_duplicates in zip(rooms, counted, strict=True):
        surplus = Counter(await lines(room))
        surplus.subtract(spoken)
        assert -surplus == {}
        if room is not rooms[1] or not possible_duplicates:
            assert +surplus == {} and possible_duplicates == 0
            assert (await text(room)).count("Started") == len(await attachments(room)) == 1
        assert await room.pings() == []

"""What goes first on a budget, at the platforms' own limits and in virtual time."""

import asyncio
import dataclasses
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from bench.openings import openings
from mojiokoshi_relay.actions.changes import erase_speaker, replace
from mojiokoshi_relay.delivery import feed, turns
from mojiokoshi_relay.store import changes, slices, transcripts
from tests.simulation.meetings import everything
from tests.simulation.platform import BlindAdapter, Platform
from tests.simulation.world import World, clock, simulated

# Seconds that a request takes in the simulation at most, and that the store adds.
REQUEST, STORE = 0.6, 0.3
INTERVALS = {"slack": 1, "discord": 60 / 27, "matrix": 5}
# Slack allows a channel no burst, so a line that follows a file also waits out its interval.
ONE_REQUEST_LATE = {kind: 2 * REQUEST + STORE + (kind == "slack") for kind in INTERVALS}


def now():
    return asyncio.get_running_loop().time()


def set_limits(platform, posts=(), edits=(), **others):
    """From the next start."""
    own = Platform.channel(platform)
    channel = dataclasses.replace(own, post_limits=posts, edit_limits=edits, **others)
    platform.channel = lambda: channel


async def restart_at_real_limits(world):
    await world.stop()
    # The real adapters are opened in an event loop of their own.
    with ThreadPoolExecutor() as thread:
        real = thread.submit(openings, world.platform.kind).result()[0].channel
    set_limits(world.platform, real.post_limits, real.edit_limits)
    await world.start()


async def with_stored_meetings(kind, count):
    """In each, 田中 has spoken. The relay then starts again, at the platform's limits."""
    world = World(kind)
    set_limits(world.platform)
    await world.start({})
    sessions = [world.service.start_session(f"Old {n}") for n in range(count)]
    world.relay.sources["team"].discovery.poll_now()
    async with asyncio.timeout(120):
        while not all(session.outboxes for session in sessions):
            await asyncio.sleep(1)
    for session in sessions:
        session.say("田中", "たぬき", started_at=clock())
        world.say(session, "残る話")
    await asyncio.sleep(2)
    for session in sessions:
        session.end()
    await finished(world)
    await restart_at_real_limits(world)
    return world


async def finished(world):
    async with asyncio.timeout(3000):
        while world.query(transcripts.unfinished_sessions):
            await asyncio.sleep(5)


async def lags(world, session, pauses):
    """Says a line after each pause. Gives how long each took to reach the platform."""
    said = {}
    for pause in pauses:
        await asyncio.sleep(pause)
        world.say(session, text := f"今の話 {now()}")
        said[text] = now()
    await asyncio.sleep(15)
    shown = {}
    for at, content, _ in world.platform.ever_sent:
        for line in content.lines:
            shown.setdefault(line.text, at)
    return [shown.get(text, float("inf")) - at for text, at in said.items()]


def still_shown(world, word):
    return sum(word in row for row in world.shown())


@pytest.mark.parametrize(("kind", "count"), [("discord", 30), ("slack", 9), ("matrix", 9)])
@simulated
async def test_an_erasure_across_meetings_leaves_live_lines_their_budget(kind, count):
    world, interval = await with_stored_meetings(kind, count), INTERVALS[kind]
    session = await world.meeting()
    await lags(world, session, [1])
    world.change(erase_speaker, None, "田中", True)
    # No line has to wait for the budget, since the erasure never takes the last of it.
    assert (
        max(await lags(world, session, [3.3 * interval] * (count // 4 + 1)))
        < ONE_REQUEST_LATE[kind]
    )
    assert still_shown(world, "たぬき") < count
    assert len(world.query(transcripts.unfinished_sessions)) > 1
    session.end()
    await finished(world)
    assert "たぬき" not in everything(world)
    await world.stop()


@simulated
async def test_nor_does_it_pass_a_line_twice_on_a_budget_without_a_limit_to_speak_of():
    world = await with_stored_meetings("slack", 9)
    await world.reload({}, {"out": {"requests_per_minute": 600_000}})
    session = await world.meeting()
    await lags(world, session, [1])
    world.change(erase_speaker, None, "田中", True)
    assert max(await lags(world, session, [1] * 8)) < ONE_REQUEST_LATE["discord"] + REQUEST
    await world.stop()


@simulated
async def test_an_erasure_ends_while_speech_uses_the_whole_budget():
    world, interval = await with_stored_meetings("discord", 3), INTERVALS["discord"]
    session = await world.meeting()
    await lags(world, session, [0.5] * 10)
    speaking = asyncio.create_task(lags(world, session, [0.5] * 200))
    await asyncio.sleep(10)
    world.change(erase_speaker, None, "田中", True)
    await asyncio.sleep(85)
    assert not still_shown(world, "たぬき")
    assert max(await speaking) < 2 * interval + REQUEST + STORE
    await world.stop()


@simulated
async def test_another_destination_on_the_budget_gives_way_too():
    world = World("discord")
    destinations = {"old": {"match": {"title": "Old*"}}, "out": {"match": {"title": "Weekly"}}}
    world.move("old", "discord")
    shared = world.platform.channel().post_limits
    set_limits(world.elsewhere["old"], shared, shared, address="old")
    await world.start({}, destinations)
    old = await world.meeting("Old")
    for _ in range(25):
        old.say("田中", "たぬき" * 400, started_at=clock())
    await asyncio.sleep(30)
    old.end()
    await finished(world)
    session = await world.meeting()
    await lags(world, session, [1])
    world.change(erase_speaker, None, "田中", True)
    assert max(await lags(world, session, [3.1] * 8)) < REQUEST / 2 + STORE
    assert "たぬき" not in repr(world.elsewhere["old"].messages)
    await world.stop()


@simulated
async def test_meetings_that_ended_unseen_go_behind_a_live_one():
    world = World("discord")
    await world.start({})
    session = await world.meeting()
    await lags(world, session, [1])
    for number in range(6):
        unseen = world.service.start_session(f"Unseen {number}")
        world.say(unseen, "たぬき")
        unseen.end()
    await world.stop()
    await world.start()
    assert max(await lags(world, session, [3] * 5)) < 2 * REQUEST + STORE
    await asyncio.sleep(30)
    assert still_shown(world, "たぬき") == 6
    await world.stop()


@simulated
async def test_a_pause_is_announced_before_another_meetings_backlog():
    world = World("discord")
    await world.start({})
    paused, *others = [await world.meeting(f"M{n}") for n in range(5)]
    for session in (paused, *others):
        world.say(session, "はじめます")
    await asyncio.sleep(20)
    for session in others * 5:
        world.say(session, "長い話" * 500)
    await asyncio.sleep(4)
    world.pause_back(0, paused.id, scope="meeting")
    sent = len(world.platform.ever_sent)
    await asyncio.sleep(10)
    has_lines = [bool(content.lines) for _, content, _ in world.platform.ever_sent[sent:]]
    # One request may be on its way, and one may go before the relay reads the pause.
    assert has_lines[:4].count(False) == 2 and all(has_lines[4:]) and len(has_lines) > 8
    await world.stop()


@simulated
async def test_reopened_meetings_are_worked_on_a_few_at_a_time(monkeypatch):
    world = await with_stored_meetings("slack", 12)
    session = await world.meeting()
    await lags(world, session, [1])
    looked_at, catch_up, inspect = [], feed.Feed.catch_up, BlindAdapter.inspect

    async def counted(self):
        looked_at.append(self.is_live)
        await catch_up(self)

    async def slowly(self, refs, thread):
        await asyncio.sleep(5)
        return await inspect(self, refs, thread)

    monkeypatch.setattr(feed.Feed, "catch_up", counted)
    monkeypatch.setattr(BlindAdapter, "inspect", slowly)
    world.change(erase_speaker, None, "田中", True)
    assert max(await lags(world, session, [7] * 14)) < ONE_REQUEST_LATE["slack"]
    live_turns = [index for index, is_live in enumerate(looked_at) if is_live]
    assert max(b - a for a, b in pairwise(live_turns)) == 1 + turns._AT_ONCE
    session.end()
    await finished(world)
    assert "たぬき" not in everything(world)
    assert sum(bool(each.file) for each in world.platform.messages.values()) == 13
    await world.stop()


def test_meetings_that_are_stuck_make_room_for_the_others():
    order, seen = turns.Turns(), set()
    order.add("live", has_ended=False)
    for number in range(10):
        order.add(number, has_ended=True)
    for second in range(100):
        order.advance(second)
        assert order.current[0] == "live" and len(order.current) <= 5
        seen.update(order.current)
    assert len(seen) == 11


@pytest.fixture
def small_windows(monkeypatch):
    """So that 300 lines cross each of them several times."""
    monkeypatch.setattr(slices, "LINES", 40)
    monkeypatch.setattr(feed, "_LINES_IN_MEMORY", 20)
    monkeypatch.setattr(feed, "_CHANGES_AT_ONCE", 70)


async def long_meeting(kind, count=300):
    world = World(kind)
    set_limits(world.platform)
    await world.start({})
    session = await world.meeting()
    for number in range(count):
        session.say("田中", f"たぬき {number}", started_at=clock() + number / count)
    await asyncio.sleep(2)
    while still_shown(world, "たぬき") < count:
        await asyncio.sleep(5)
    await restart_at_real_limits(world)
    await lags(world, session, [1])
    return world, session


LARGE_CHANGES = {
    "replace": (replace, None, "たぬき", "きつね"),
    "erase": (erase_speaker, None, "田中", False),
}


@pytest.mark.parametrize("kind", ["slack", "discord"])
@pytest.mark.parametrize("change", LARGE_CHANGES)
@simulated
async def test_a_change_to_every_line_of_a_live_meeting_delays_no_new_one(
    kind, change, small_windows
):
    world, session = await long_meeting(kind)
    asked = world.change(*LARGE_CHANGES[change])
    found = await lags(world, session, [0.6, 2.5 * INTERVALS[kind], 2.5 * INTERVALS[kind]])
    assert max(found) < 2 * REQUEST + STORE
    await asyncio.sleep(60)
    assert not still_shown(world, "たぬき") and world.outcomes(asked) == ["done"]
    await world.stop()


@pytest.mark.parametrize("change", [*LARGE_CHANGES, "undo"])
@simulated
async def test_a_crash_between_slices_loses_none_of_a_change(change, small_windows):
    world, _ = await long_meeting("discord", 130)
    old = "きつね" if change == "undo" else "たぬき"
    if change == "undo":
        world.change(*LARGE_CHANGES["replace"])
        await asyncio.sleep(30)

    def left():
        key = world.query(transcripts.latest_session, None).key
        return sum(old in line.text for line in world.query(transcripts.all_lines, key))

    asked = world.change(*LARGE_CHANGES.get(change, (replace, None, "たぬき", None)))
    for _ in range(2):
        before = left()
        while left() == before:
            await asyncio.sleep(0.01)
        await world.crash()
        assert 0 < before - left() <= slices.LINES
        await world.boot()
        starting = asyncio.create_task(world.relay.start())
    await starting
    await world.relay.discover()
    await asyncio.sleep(60)
    assert not (left() or still_shown(world, old)) and world.outcomes(asked) == ["done"]
    if change == "erase":
        assert "たぬき" not in everything(world) and "田中" not in world.dump()
    else:
        assert still_shown(world, "たぬき" if change == "undo" else "きつね") == 130
    await world.stop()


@simulated
async def test_a_live_meetings_change_goes_before_those_of_stored_meetings():
    world = await with_stored_meetings("discord", 12)
    session = await world.meeting()
    world.say(session, "十時")
    await asyncio.sleep(5)
    stored = world.change(erase_speaker, None, "田中", True)
    live = world.change(replace, session.id, "十時", "十一時")
    while world.query(changes.any_waiting, live):
        await asyncio.sleep(0.01)
    assert len(world.query(changes.waiting).keys() & stored.keys()) > 9
    await world.stop()

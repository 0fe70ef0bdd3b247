"""Stopping a meeting for good, and a paused channel's header, in virtual time."""

import asyncio

import pytest

from mojiokoshi_relay.actions import changes
from mojiokoshi_relay.demo import session as stand_in
from mojiokoshi_relay.model.transcript import key_of
from mojiokoshi_relay.util.errors import FixNeeded
from tests.simulation.links import headers, linked, unlisted
from tests.simulation.world import World, simulated, until


async def heard(world, by):
    """A session of which "u1" has been heard, and its key."""
    if by == "link":
        session, meeting = await linked(world)
        return session, meeting.key
    world.say(session := await world.meeting(), "u1")
    await asyncio.sleep(5)
    return session, key_of("team", session.id)


def assert_ended_with_u1(world):
    assert world.spoken() == ["u1"] and "u1" in str(world.attachment())
    assert ["ended after" in note for note in headers(world)] == [True]
    assert "secret" not in world.dump() + repr(world.platform.ever_sent)


@pytest.mark.parametrize("by", ["key", "link"])
@pytest.mark.parametrize("running", [True, False])
@simulated
async def test_nothing_said_after_a_stop_is_ever_stored_or_posted(by, running):
    world = World()
    await world.start()
    session, key = await heard(world, by)
    if not running:
        await world.crash()
    world.stop_meeting(key)
    world.say(session, "secret, before the relay knows")
    if not running:
        await world.start()
    await until(40)
    assert_ended_with_u1(world)
    assert not session.outboxes

    world.say(session, "secret")
    await world.crash()
    await world.start()
    with pytest.raises(FixNeeded, match="stopped for good"):
        await world.relay_link(world.service.link(session))
    await world.stop()
    with pytest.raises(FixNeeded, match="stopped for good"):
        await (await world.join(session))
    await world.stop()
    session.end()
    await world.start()
    await until(70)
    assert_ended_with_u1(world)
    assert "TOKEN" not in world.dump()
    await world.stop()


@pytest.mark.parametrize("by", ["key", "link"])
@pytest.mark.parametrize("case", ["filled", "a line spans the stop", "no export"])
@simulated
async def test_a_gap_from_before_a_stop_is_filled_with_what_surely_ended_before_it(by, case):
    world = World(exports_live=case != "no export")
    await world.start()
    session, key = await heard(world, by)
    world.blip(1000)
    await until(20)
    world.say(session, "missed")
    await until(99)
    if case == "a line spans the stop":
        world.say(session, "secret, though it began before")
    await until(100)
    world.stop_meeting(key)
    await world.crash()
    await until(105)
    world.say(session, "secret")
    await until(110)
    await world.start()
    await until(200)
    assert ("missed" in repr(world.shown())) == ("missed" in world.attachment())
    assert ("missed" in world.attachment()) == (case != "no export")
    assert ("may be missing" in repr(world.shown())) == (case != "filled")
    assert "secret" not in world.dump() + repr(world.platform.ever_sent)


@simulated
async def test_so_is_one_that_a_running_relay_is_still_in():
    world = World()
    await world.start()
    session, key = await heard(world, "key")
    world.blip(1000)
    await until(20)
    world.say(session, "missed")
    await until(100)
    world.stop_meeting(key)
    world.say(session, "secret")
    await until(200)
    assert "missed" in repr(world.shown()) and "missed" in world.attachment()
    assert "secret" not in world.dump() + repr(world.platform.ever_sent)


@pytest.mark.parametrize("steps", range(1, 11, 2))
@simulated
async def test_a_stop_outlasts_a_crash_at_any_step_and_the_meeting_can_be_corrected(steps):
    world = World("matrix")
    await world.start()
    session, key = await heard(world, "key")
    left = iter(range(steps, -1000, -1))
    world.dies_now = lambda: next(left) == 0
    world.stop_meeting(key)
    for _ in range(3):
        world.say(session, "secret")
        await asyncio.sleep(0.01)
    await world.life.died.wait()
    await world.crash()
    world.dies_now = lambda: False
    await world.start()
    await until(40)
    assert_ended_with_u1(world)
    await world.stop()
    await world.start()
    world.change(changes.correct, None, "utt_000001", "corrected")
    await until(60)
    assert world.spoken() == ["corrected ✎"]
    await world.stop()


@simulated
async def test_a_stop_outlasts_the_meetings_retention():
    world = World()
    await world.start(retention_days=0)
    session, key = await heard(world, "key")
    world.stop_meeting(key)
    await until(60)
    assert "u1" not in world.dump()
    await world.stop()
    await world.start()
    world.say(session, "secret")
    await until(90)
    assert_ended_with_u1(world)
    await world.stop()


@simulated
async def test_an_interrupted_meeting_that_is_stopped_is_not_continued_by_the_key():
    world = World()
    await world.start()
    session, key = await heard(world, "link")
    world.service.send_error(session, "unauthorized")
    await until(30)
    world.stop_meeting(key)
    world.service.unlisted.clear()
    world.say(session, "secret")
    await until(70)
    assert world.spoken() == ["u1"] and "secret" not in world.dump()
    await world.stop()


@simulated
async def test_a_stop_ends_a_running_join():
    world = World()
    await world.start({"api_key": None})
    await world.stop()
    joined = await world.join(session := world.service.start_session())
    await until(2)
    world.say(session, "u1")
    await until(5)
    world.stop_meeting(key_of("team", session.id))
    world.say(session, "secret")
    await asyncio.wait_for(joined, 30)
    assert_ended_with_u1(world)
    await world.stop()


@pytest.mark.parametrize("kind", ["slack", "discord", "matrix"])
@simulated
async def test_a_paused_destinations_headers_say_so_promptly(kind):
    world = World(kind)
    world.move("other")
    await world.start(destinations={"out": {}, "other": {}})
    sessions = [(await heard(world, "key"))[0] for _ in range(2)]
    await until(60)
    for switch, word in [(world.pause, "[PAUSED]"), (world.resume, "live")]:
        switch()
        await asyncio.sleep(5)
        assert [word in note for note in headers(world)] == [True, True]
        await asyncio.sleep(30)
    world.pause()
    await asyncio.sleep(30)
    sent = len(world.platform.ever_sent)
    for session in sessions:
        session.end()
    await asyncio.sleep(60)
    assert "live" not in repr(world.platform.ever_sent[sent:])
    assert ["ended after" in note for note in headers(world)] == [True, True]
    assert "PAUSED" not in repr(world.elsewhere["other"].ever_sent)
    await world.stop()


@simulated
async def test_a_meeting_stopped_before_there_was_a_key_is_not_found_by_it():
    world = World()
    await world.start(sources={})
    session, key = await heard(world, "link")
    world.stop_meeting(key)
    await until(40)
    world.service.unlisted.clear()
    await world.reload({})
    world.say(session, "secret")
    await until(70)
    assert world.status()["sources"][0]["name"] == "team"
    assert_ended_with_u1(world)
    await world.stop()


@simulated
async def test_a_link_whose_session_has_no_id_is_known_by_its_token(monkeypatch):
    encode = stand_in.encode
    monkeypatch.setattr(stand_in, "encode", lambda frame: encode(frame | {"sessionId": None}))
    world = World()
    await world.start({"api_key": None})
    meeting = await world.relay_link(url := world.service.link(session := unlisted(world)))
    await world.crash()
    await until(5)
    world.say(session, "u1")
    await world.start()
    await until(20)
    world.stop_meeting(meeting.key)
    await until(40)
    with pytest.raises(FixNeeded, match="stopped for good"):
        await world.relay_link(url)
    assert_ended_with_u1(world)
    assert world.service.asked == [] and "TOKEN" not in world.dump() + repr(world.logs)
    await world.stop()


@simulated
async def test_a_source_that_is_added_after_a_stop_does_not_take_the_meeting():
    world = World()
    await world.start({"api_key": None})
    session, key = await heard(world, "link")
    world.stop_meeting(key)
    await until(40)
    world.say(session, "secret")
    world.service.unlisted.clear()
    await world.reload(
        destinations={"out": {"source": "keyed"}}, sources={"team": {}, "keyed": {"api_key": "key"}}
    )
    await until(70)
    assert_ended_with_u1(world)
    await world.stop()

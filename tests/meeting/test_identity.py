"""A line is its id, a speaker their id, and time is the service's."""

import pytest

from tests.simulation.world import World, clock, simulated, until


@simulated
async def test_a_refused_token_leaves_no_timer_that_gives_the_slot_away():
    world = World()
    await world.start({"max_concurrent_sessions": 1})
    world.service.refuses = lambda url: 400 if url.path.endswith("/tokens") else None
    first = await world.meeting("first")
    await until(1)
    world.service.refuses = lambda url: None
    await until(300)
    second = await world.meeting("second")
    await until(606)
    assert first.outboxes and not second.outboxes
    assert world.status()["sessions"][0]["held_seconds"] == pytest.approx(600, abs=6)


@simulated
async def test_a_later_final_with_another_start_is_the_same_line_after_a_restart():
    world = World()
    await world.start()
    session = await world.meeting()
    began = clock()
    line = world.say(session, "rough")
    await until(10)
    await world.crash()
    await world.start()
    await until(15)
    session.say("佐藤", "better", "final", line, began + 0.4)
    await until(25)
    assert world.spoken() == ["better"]


@pytest.mark.parametrize("skew", [300, -300])
@simulated
async def test_a_meeting_held_while_we_were_down_is_relayed_whatever_our_clock_says(skew):
    world = World()
    world.skew = skew
    await world.start()
    await until(20)
    await world.stop()
    await until(30)
    missed = world.service.start_session("missed")
    world.say(missed, "hello")
    await until(60)
    missed.end()
    await until(90)
    await world.start()
    await until(120)
    assert world.spoken() == ["hello"] and "relayed late" in world.shown()[1]


@simulated
async def test_a_name_given_in_mid_meeting_is_the_only_one_everywhere():
    world = World()
    await world.start()
    session = await world.meeting()
    session.say("sato_k", "one", started_at=clock())
    await until(10)
    await world.stop()
    await world.start({"speaker_names": {"sato_k": "佐藤"}})
    await until(15)
    session.say("sato_k", "two", started_at=clock())
    session.end()
    await until(60)
    assert world.spoken() == ["one", "two"] and "speakers: 佐藤 ·" in world.shown()[1]
    assert "sato_k" not in repr(world.platform.messages)


@pytest.mark.parametrize("name", ["\u2800", "\u3164", " \u200b", "\u115f\u1160"])
@simulated
async def test_a_name_that_shows_nothing_gets_the_neutral_label(name):
    world = World()
    await world.start()
    (await world.meeting()).say(name, "hello", started_at=clock())
    await until(10)
    assert world.shown()[2:] == ["(no name): hello"]

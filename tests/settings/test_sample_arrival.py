"""What the set-up says has become of its sample meeting."""

import pytest

from mojiokoshi_relay.actions import pause
from mojiokoshi_relay.page.setup.sample import arrival
from mojiokoshi_relay.store import transcripts
from tests.harness import document, eventually, unpaced


@pytest.fixture
async def watched(relay, service, discord_room):
    """A meeting, and a look at it. The sample is a meeting like any other."""
    await relay.start(document(service, unpaced(discord_room)))
    session = await relay.meeting(service)
    (stored,) = await eventually(lambda: relay.query(transcripts.live_sessions))
    return session, lambda: relay.query(arrival, relay.config, "out", stored.key, True)


async def test_it_has_arrived_only_once_its_lines_have(watched):
    session, look = watched
    assert look().state == "waiting"
    session.say("佐藤", "一")
    await eventually(lambda: look()[:2], ("arriving", 1))
    session.end()
    await eventually(lambda: look()[:3], ("arrived", 1, 1))


async def test_lines_that_the_platform_refuses_are_counted_with_the_cause(watched, discord_room):
    session, look = watched
    discord_room.block_word("二")
    session.say("佐藤", "一")
    session.say("佐藤", "二")
    session.end()
    await eventually(lambda: look()[:3], ("short", 1, 2))
    assert "AutoMod" in look().cause


async def test_a_pause_is_named(watched, relay):
    pause.switch(relay.side, relay.config, ["out"], True)
    assert watched[1]().state == "paused"

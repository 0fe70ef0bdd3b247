"""A meeting that no key listens for any more is closed, and stays so, in virtual time."""

import pytest

from mojiokoshi_relay.page import overview, posting
from mojiokoshi_relay.store import transcripts
from tests.simulation.links import KEYLESS, linked, stored
from tests.simulation.world import World, simulated, until

MOVED = {
    "sources": {"team": {"api_key": "key"}, "other": {}},
    "destinations": {"out": {"source": "other"}},
}


@pytest.mark.parametrize("change", [{"source": KEYLESS}, MOVED], ids=["key", "last destination"])
@pytest.mark.parametrize("how", ["reload", "restart"])
@simulated
async def test_the_meeting_is_closed_and_nothing_false_outlasts_a_restart(change, how):
    world = World()
    await world.start()
    world.say(session := await world.meeting(), "heard")
    await until(20)
    if how == "restart":
        await world.stop()
    await (world.reload if how == "reload" else world.start)(**change)
    for moment in 40, 60:
        world.say(session, "unheard")
        await until(moment)
        (meeting,) = world.query(transcripts.stored_sessions)
        assert meeting.closed and [x["state"] for x in world.status()["sessions"]] == ["ended"]
        cut_off = world.query(transcripts.interrupted_sessions)
        assert overview.headline(world.status(), [], cut_off, False).tone == "good"
        assert "live" not in world.shown()[1] and "heard" in world.attachment()
        await world.stop()
        await world.start()
    # A key that comes back later does not fetch what was said without it.
    session.end()
    await world.reload({})
    await until(300)
    assert world.spoken() == ["heard"]
    await world.stop()


@simulated
async def test_a_meeting_by_link_goes_on_and_a_link_continues_the_closed_one():
    world = World()
    await world.start()
    world.say(keyed := await world.meeting(), "by key")
    session, meeting = await linked(world)
    assert [each.title for each in world.query(posting.meetings_needing_api_key, "team")] == [
        "Weekly"
    ]
    await world.reload(KEYLESS)
    await until(30)
    world.say(keyed, "in between")
    await until(40)
    await world.relay_link(world.service.link(keyed), to=["out"])
    await until(45)
    world.say(keyed, "continued")
    world.say(session, "u2")
    await until(60)
    assert sorted(world.spoken()) == ["by key", "continued", "u1", "u2"]
    assert stored(world, meeting).ended_at is None
    await world.stop()

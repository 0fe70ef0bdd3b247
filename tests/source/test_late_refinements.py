"""A refinement that the service makes after a session's end reaches the channel."""

from tests.simulation.world import World, simulated, until


@simulated
async def test_the_last_line_is_fetched_again_when_its_refinement_is_due():
    world = World()
    await world.start()
    session = await world.meeting()
    first = world.say(session, "one")
    await until(4)
    session.say("佐藤", "One.", "refined", first)
    await until(20)
    last = world.say(session, "two")
    session.end()
    await until(25)
    session.say("佐藤", "Two.", "refined", last)
    await until(60)
    assert world.spoken() == ["One.", "Two."] and "Two." in world.attachment()

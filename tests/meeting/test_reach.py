"""An erasure reaches meetings that come later, and an undo gives back the words that were seen."""

import asyncio

import pytest

from mojiokoshi_relay.actions.changes import correct, erase_lines, erase_speaker, replace
from tests.simulation.speakers import NAME, NICKNAME, anywhere, meet, nicknamed
from tests.simulation.world import World, clock, simulated


@pytest.mark.parametrize("ends", [True, False])
@simulated
async def test_a_speaker_is_erased_from_a_meeting_that_is_fetched_later(ends):
    world = World()
    await world.start()
    await meet(world, NAME, "stored secret")
    await world.crash()
    missed = nicknamed(world.service.start_session())
    missed.say(NICKNAME, "missed secret", started_at=clock())
    world.say(missed, "another's")
    await asyncio.sleep(10)
    if ends:
        missed.end()
    world.change(erase_speaker, None, NAME, True)
    await asyncio.sleep(10)
    await world.start()
    await asyncio.sleep(60)
    assert "another's" in world.spoken() and "missed secret" not in anywhere(world)
    assert NAME not in world.dump() and missed.speaker_id(NAME) not in world.dump()
    await meet(world, NAME, "afterwards")
    assert f"{NAME}: afterwards" in world.shown()
    await world.stop()


async def corrected(world, then, now):
    """A line that is corrected under one glossary, in a relay that now runs with another."""
    await world.start({"glossary": then})
    line = world.say(session := await world.meeting(), "鯖と鮪です")
    await asyncio.sleep(10)
    (seen,) = world.spoken()
    for text in "一度目", "二度目":
        world.change(correct, None, line, text)
    await asyncio.sleep(10)
    await world.stop()
    await world.start({"glossary": now})
    return session, line, seen


@pytest.mark.parametrize(
    ("then", "now"), [({}, {"鯖": "サバ"}), ({"鯖": "A社"}, {}), ({"鯖": "A社"}, {"鮪": "B社"})]
)
@simulated
async def test_an_undo_gives_the_line_as_it_was_under_another_glossary(then, now):
    _, line, seen = await corrected(world := World(), then, now)
    for _ in range(2):
        world.change(correct, None, line, None)
        await asyncio.sleep(10)
        assert world.spoken() == [seen]
    await world.stop()


@simulated
async def test_a_replacement_made_meanwhile_shows_through_an_undo():
    _, line, _ = await corrected(world := World(), {}, {})
    world.change(replace, None, "鯖", "サバ")
    world.change(correct, None, line, None)
    await asyncio.sleep(10)
    assert world.spoken() == ["サバと鮪です"]
    await world.stop()


@simulated
async def test_the_way_back_goes_with_an_erased_line():
    _, line, _ = await corrected(world := World(), {"鯖": "A社"}, {})
    assert "A社" in world.dump()
    world.change(erase_lines, None, [line])
    await asyncio.sleep(10)
    assert "A社" not in world.dump()
    await world.stop()

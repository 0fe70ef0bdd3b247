"""An adapter is told when a lost post was sent by the only clock that it has: the machine's."""

import time

import pytest

from tests.simulation.platform import FindingAdapter
from tests.simulation.world import World, simulated, until


@pytest.mark.parametrize("ahead", [-3600, 3600])
@simulated
async def test_the_services_clock_does_not_move_a_search(monkeypatch, ahead):
    ages, find = [], FindingAdapter.find

    async def noting_the_age(self, post, sent_at):
        ages.append(time.time() - sent_at)
        return await find(self, post, sent_at)

    monkeypatch.setattr(FindingAdapter, "find", noting_the_age)
    world = World()
    world.service.ahead = ahead
    await world.start()
    session = await world.meeting()
    world.say(session, "before")
    await until(50)
    world.platform.faults.lost_reply = 1
    world.say(session, "unanswered")
    await until(80)
    assert world.spoken() == ["before", "unanswered"]
    (age,) = ages
    assert 3 <= age < 30

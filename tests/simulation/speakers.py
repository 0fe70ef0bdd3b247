"""A speaker who is to be excluded, and who changes their name."""

import asyncio

from tests.simulation.world import clock

NAME, NICKNAME = "小野寺", "おのでら@在宅"


def nicknamed(session, name=NAME, nickname=NICKNAME):
    """In this session, whoever speaks as `nickname` has the id of `name`."""
    usual = session.speaker_id
    session.speaker_id = lambda each: usual(name if each == nickname else each)
    return session


async def meet(world, speaker, text, source="team", ends=True):
    """A meeting in which `speaker` says `text`, and someone else a word too."""
    session = nicknamed(world.service.start_session())
    world.relay.sources[source].discovery.poll_now()
    await asyncio.sleep(1)
    session.say(speaker, text, started_at=clock())
    world.say(session, f"in {session.id}")
    if ends:
        session.end()
    await asyncio.sleep(30)
    assert f"in {session.id}" in world.spoken()
    return session


def anywhere(world):
    return repr(world.platform.ever_sent) + world.dump()

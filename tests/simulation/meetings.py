"""Shorthands for holding and changing a meeting in virtual time."""

import asyncio

from tests.simulation.platform import is_minutes
from tests.simulation.world import World, clock

KINDS = ["slack", "discord", "matrix"]
SECRET = "秘密の話"


async def begun(kind="slack", source=None, destinations=None, **service):
    world = World(kind, **service)
    await world.start(source or {}, destinations)
    return world, await world.meeting()


async def said(world, session, *texts, speaker="佐藤"):
    """In one message. Gives their ids."""
    ids = [session.say(speaker, text, started_at=clock()) for text in texts]
    await asyncio.sleep(5)
    return ids


async def ended(session):
    session.end()
    await asyncio.sleep(30)


async def changed(world, use_case, *arguments):
    asked = world.change(use_case, None, *arguments)
    await asyncio.sleep(30)
    return world.outcomes(asked)


def everything(world):
    return repr((world.platform.messages, world.platform.orphans)) + world.dump()


def minutes(world):
    found = filter(is_minutes, world.platform.messages.values())
    return [[line.text for line in each.content.lines] for each in found]

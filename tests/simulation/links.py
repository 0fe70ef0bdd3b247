"""Shorthands for meetings that come by link, in virtual time."""

import asyncio

from mojiokoshi_relay.store import transcripts

KEYLESS = {"api_key": None}


def unlisted(world):
    """A session of another Discord server."""
    session = world.service.start_session()
    world.service.unlisted.add(session.id)
    return session


def stored(world, meeting):
    return world.query(transcripts.session_by_key, meeting.key)


def said(world, meeting):
    return [line.text for line in world.query(transcripts.all_lines, meeting.key) if line.text]


def headers(world):
    return [x.content.note for x in world.platform.messages.values() if x.content.title]


async def linked(world, host="moji.kaitoranma.com", **options):
    """An unlisted session, of which "u1" has been heard by link."""
    world.say(session := unlisted(world), "before")
    await asyncio.sleep(5)
    meeting = await world.relay_link(world.service.link(session, host), "Budget", **options)
    await asyncio.sleep(2)
    world.say(session, "u1")
    await asyncio.sleep(5)
    return session, meeting

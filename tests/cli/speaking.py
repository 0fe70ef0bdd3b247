"""Speaks to a running relay, and checks that private speech stays out."""

import asyncio

from tests.harness import attachments, says

PRIVATE = "off-the-record"


async def speak(session, room, words):
    await asyncio.wait_for(session.subscribed(), 30)
    session.say("佐藤", words)
    await says(room, f"佐藤: {words}")


async def never_arrived(room):
    return PRIVATE not in repr(room.requests) + "".join(await attachments(room))

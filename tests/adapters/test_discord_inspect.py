"""Looking for what a moderator deleted."""

import pytest

from mojiokoshi_adapters.discord import adapter as discord_adapter
from mojiokoshi_relay.adapter import (
    ContentRefused,
    NeedsOperator,
    NotSent,
    OutcomeUnknown,
    RateLimited,
)
from tests.platforms.discord_use import HEADER, opened, speech


async def posted(adapter, count, thread=None):
    return [(await adapter.post(speech(thread=thread))).ref for _ in range(count)]


@pytest.mark.parametrize("forum", [False, True])
async def test_deleted_messages_are_told_from_the_rest(http, discord, forum):
    room = discord.room(forum=forum)
    adapter = await opened(http, room.url)
    thread = (await adapter.post(HEADER)).thread
    refs = await posted(adapter, 3, thread)
    await room.moderate((await room.shown())[2].id)
    if forum:
        room.lock_thread(thread)
        room.archive_thread(thread)
    assert await adapter.inspect(refs, thread) == dict(zip(refs, [True, False, True], strict=True))


async def test_a_deleted_forum_post_answers_for_all_its_messages(http, discord):
    room = discord.room(forum=True)
    adapter = await opened(http, room.url)
    thread = (await adapter.post(HEADER)).thread
    refs = await posted(adapter, 3, thread)
    room.delete_thread(thread)
    room.requests.clear()
    assert await adapter.inspect(refs, thread) == dict.fromkeys(refs, False)
    assert len(room.requests) == 1


async def test_another_webhooks_messages_are_not_said_to_stand(http, discord, discord_room):
    refs = await posted(await opened(http, discord_room.url), 2)
    adapter = await opened(http, discord.room(channel=discord_room.channel).url)
    ours = await posted(adapter, 1)
    assert await adapter.inspect([*refs, *ours], None) == {ours[0]: True}
    with pytest.raises(ContentRefused, match="earlier webhook"):
        await adapter.inspect(refs, None)


async def test_a_request_is_always_left_for_a_post(http, discord, discord_room):
    adapter = await opened(http, discord_room.url)
    refs = await posted(adapter, 8)
    discord_room.limited, discord.clock = True, lambda: 0
    assert list(await adapter.inspect(refs, None)) == refs[:4]
    with pytest.raises(RateLimited) as caught:
        await adapter.inspect(refs[4:], None)
    assert 0 < caught.value.seconds <= 2 and caught.value.limit is None
    await adapter.post(speech())
    assert 429 not in [request.status for request in discord_room.requests]


@pytest.mark.parametrize(
    ("status", "kind"), [(500, OutcomeUnknown), (200, OutcomeUnknown), (429, RateLimited)]
)
async def test_a_failure_keeps_the_answers_so_far(http, discord_room, status, kind):
    adapter = await opened(http, discord_room.url)
    refs = await posted(adapter, 2)
    discord_room.fail_next(status, after=1, times=2, method="GET")
    assert await adapter.inspect(refs, None) == {refs[0]: True}
    with pytest.raises(kind):
        await adapter.inspect(refs[1:], None)


async def test_a_deleted_webhook_is_not_a_deleted_message(http, discord_room):
    adapter = await opened(http, discord_room.url)
    refs = await posted(adapter, 1)
    discord_room.delete_webhook()
    with pytest.raises(NeedsOperator):
        await adapter.inspect(refs, None)


async def test_a_look_that_hangs_is_given_up(http, discord_room, monkeypatch):
    monkeypatch.setattr(discord_adapter, "_INSPECT_SECONDS", 0.05)
    adapter = await opened(http, discord_room.url)
    refs = await posted(adapter, 1)
    discord_room.hang = True
    with pytest.raises(NotSent):
        await adapter.inspect(refs, None)

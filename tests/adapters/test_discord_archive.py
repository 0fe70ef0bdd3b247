"""Changes in a thread that has archived itself."""

import pytest

from mojiokoshi_relay.adapter import MessageLocked, RateLimited
from tests.platforms.discord_use import HEADER, opened, said, speech


@pytest.fixture(params=["our forum post", "a given thread"])
async def archived(request, http, discord):
    """A room, its adapter, the thread and the ref of a line in it."""
    room = discord.room(forum="forum" in request.param)
    given = {} if room.channel.forum else {"thread_id": room.new_thread()}
    adapter = await opened(http, room.url, **given)
    opened_thread = (await adapter.post(HEADER)).thread
    ref = (await adapter.post(speech("秘密", opened_thread))).ref
    room.archive_thread(thread := opened_thread or given["thread_id"])
    return room, adapter, thread, ref


async def under_the_header(room):
    return [message.text for message in (await room.shown())[1:]]


async def test_an_edit_reopens_the_thread_and_leaves_no_trace(archived):
    room, adapter, _, ref = archived
    before = len(room.requests)
    receipt = await adapter.edit("0c", ref, said("訂正"))
    assert await under_the_header(room) == ["10:00:00 佐藤: 訂正"]
    assert receipt.requests == len(room.requests) - before
    assert await room.pings() == []


@pytest.mark.parametrize("as_reported", [False, True])
async def test_a_delete_reaches_the_message(archived, as_reported):
    room, adapter, _, ref = archived
    room.channel.as_reported = as_reported
    await adapter.delete("0d", ref)
    assert await under_the_header(room) == []


@pytest.mark.parametrize("as_reported", [False, True])
async def test_a_lock_is_still_a_lock(archived, as_reported):
    room, adapter, thread, ref = archived
    room.channel.as_reported = as_reported
    room.lock_thread(thread)
    for change in adapter.edit("0c", ref, said("訂正")), adapter.delete("0d", ref):
        with pytest.raises(MessageLocked):
            await change
    assert await under_the_header(room) == ["10:00:00 佐藤: 秘密"]


@pytest.mark.parametrize("step", [1, 2, 3])
async def test_a_reopening_that_is_cut_short_is_finished_by_the_next_try(archived, step):
    room, adapter, _, ref = archived
    room.fail_next(429, {"retry_after": 1}, after=step)
    with pytest.raises(RateLimited):
        await adapter.edit("0c", ref, said("訂正"))
    await adapter.edit("0c", ref, said("訂正"))
    assert await under_the_header(room) == ["10:00:00 佐藤: 訂正"]


async def test_a_refused_opener_is_not_blamed_on_the_line(archived):
    room, adapter, _, ref = archived
    room.block_word("…")
    with pytest.raises(MessageLocked):
        await adapter.edit("0c", ref, said("訂正"))

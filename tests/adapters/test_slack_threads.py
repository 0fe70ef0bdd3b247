"""Locked threads, deleted headers, and looking for what a moderator deleted."""

import asyncio
import time

import pytest

from mojiokoshi_adapters.slack import adapter as slack_adapter
from mojiokoshi_relay.adapter import (
    Content,
    MessageGone,
    MessageLocked,
    NotSent,
    OutcomeUnknown,
    Post,
    RateLimited,
    Receipt,
)
from tests.platforms.slack_use import opened, said

HEADER = Post("a0", Content(title="定例"), opens_thread=True)


@pytest.fixture
async def adapter(slack_room, http, monkeypatch):
    monkeypatch.setattr(slack_adapter, "LISTED_WITHIN_SECONDS", 0)
    return await opened(slack_room, http)


@pytest.fixture
async def thread(adapter):
    return (await adapter.post(HEADER)).thread


@pytest.fixture(params=["absent", "tombstone"])
async def headless(request, thread, slack_room):
    if request.param == "tombstone":
        slack_room.say("a reply", thread)
    await slack_room.moderate(thread)
    return thread


def line(thread, key="a1"):
    return Post(key, said("はい"), thread)


def file(thread):
    return Post("f1", Content(note="全文"), thread, filename="a.txt", titled_filename="a.txt")


async def in_channel(room):
    return [message.id for message in await room.shown() if message.thread is None]


async def inspect_all(adapter, refs, thread):
    stands = {}
    while rest := [ref for ref in refs if ref not in stands]:
        answers = await adapter.inspect(rest, thread)
        assert answers and answers.keys() <= set(rest)
        stands |= answers
    return stands


async def test_a_locked_thread_stops_only_itself(adapter, slack_room, thread):
    ref = (await adapter.post(line(thread))).ref
    slack_room.lock_thread(thread)
    with pytest.raises(MessageLocked):
        await adapter.post(line(thread))
    with pytest.raises(MessageLocked):
        await adapter.upload(file(thread), b"a")
    slack_room.fail_next(200, {"ok": False, "error": "restricted_action_thread_locked"})
    with pytest.raises(MessageLocked):
        await adapter.edit("a2", ref, said("いいえ"))
    other = (await adapter.post(HEADER)).thread
    await adapter.post(line(other))
    assert [message.thread for message in await slack_room.shown()] == [None, thread, None, other]


async def test_a_post_to_a_deleted_header_is_taken_back(adapter, slack_room, headless):
    with pytest.raises(MessageGone):
        await adapter.post(line(headless))
    assert await in_channel(slack_room) == []
    assert await adapter.find(line(headless), time.time()) is None


@pytest.mark.parametrize("code", ["ratelimited", "cant_delete_message", "service_unavailable"])
async def test_a_stray_that_cannot_be_deleted_counts_as_posted(adapter, slack_room, headless, code):
    slack_room.fail_next(200, {"ok": False, "error": code}, method="chat.delete")
    receipt = await adapter.post(line(headless))
    assert await in_channel(slack_room) == [receipt.ref]


@pytest.mark.parametrize("deleted", [False, True])
async def test_a_doubtful_delete_is_settled_by_a_search(adapter, slack_room, headless, deleted):
    slack_room.fail_next(None if deleted else 500, method="chat.delete")
    with pytest.raises(OutcomeUnknown):
        await adapter.post(line(headless))
    found = await adapter.find(line(headless), time.time())
    assert (found is None) is deleted
    assert await in_channel(slack_room) == ([] if deleted else [found.ref])


async def test_a_stray_whose_reply_was_lost_is_found(adapter, slack_room, headless):
    slack_room.drop_next_reply()
    with pytest.raises(OutcomeUnknown):
        await adapter.post(line(headless))
    (stray,) = await in_channel(slack_room)
    assert await adapter.find(line(headless), time.time()) == Receipt(stray)


async def test_a_reply_that_omits_the_message_is_no_sign_of_a_stray(adapter, slack_room, thread):
    slack_room.fail_next(200, {"ok": True, "ts": "1.000001"})
    assert await adapter.post(line(thread)) == Receipt("1.000001")


async def test_no_file_goes_to_a_deleted_header(adapter, slack_room, headless):
    with pytest.raises(MessageGone):
        await adapter.upload(file(headless), b"a")
    assert await in_channel(slack_room) == []


async def test_a_file_goes_though_its_header_cannot_be_seen(adapter, slack_room, headless):
    slack_room.break_history()
    await adapter.upload(file(headless), b"a")
    assert len(await in_channel(slack_room)) == 1
    slack_room.mend_history()
    await adapter.delete("key", (await adapter.find(file(headless), time.time())).ref)
    assert await in_channel(slack_room) == []


@pytest.mark.parametrize("threaded", [False, True])
@pytest.mark.parametrize("page_size", [1, 3, 999])
async def test_deleted_messages_are_told_from_the_rest(
    adapter, slack_room, thread, threaded, page_size
):
    under, refs = thread if threaded else None, []
    for _ in range(7):
        refs.append((await adapter.post(line(under))).ref)
        slack_room.say("between", under)
    if not threaded:
        slack_room.say("leaves a tombstone", refs[3])
    for ref in refs[::3]:
        await slack_room.moderate(ref)
    slack_room.workspace.page_size = page_size
    assert await inspect_all(adapter, refs, under) == {ref: ref not in refs[::3] for ref in refs}


async def test_a_stray_stands_though_its_thread_lacks_it(adapter, slack_room, headless):
    slack_room.fail_next(429, method="chat.delete")
    stray = (await adapter.post(line(headless))).ref
    assert await adapter.inspect([stray], headless) == {stray: True}
    await slack_room.moderate(stray)
    assert await adapter.inspect([stray], headless) == {stray: False}


@pytest.mark.parametrize(
    ("status", "body", "kind"),
    [
        (429, None, RateLimited),
        (500, None, NotSent),
        (200, {"ok": True, "messages": [{}]}, NotSent),
        (200, {"ok": True, "messages": [], "has_more": True}, NotSent),
    ],
)
async def test_nothing_is_called_deleted_on_doubt(adapter, slack_room, thread, status, body, kind):
    kept, deleted = [(await adapter.post(line(thread))).ref for _ in range(2)]
    await slack_room.moderate(deleted)
    slack_room.fail_next(status, body, times=2, method="conversations.history")
    assert await adapter.inspect([kept, deleted], thread) == {kept: True}
    with pytest.raises(kind):
        await adapter.inspect([deleted], thread)


async def test_a_new_post_is_given_time_to_be_listed(adapter, slack_room, monkeypatch):
    monkeypatch.setattr(slack_adapter, "LISTED_WITHIN_SECONDS", 1)
    ref = (await adapter.post(line(None))).ref
    slack_room.unlisted.add(ref)
    looking = asyncio.create_task(adapter.inspect([ref], None))
    while not (
        slack_room.requests[-1].method.endswith("history") and slack_room.requests[-1].status
    ):
        await asyncio.sleep(0.01)
    slack_room.unlisted.clear()
    assert await looking == {ref: True}


async def test_a_look_that_hangs_is_given_up(adapter, slack_room, thread, monkeypatch):
    monkeypatch.setattr(slack_adapter, "_INSPECT_SECONDS", 0.05)
    slack_room.hang = True
    with pytest.raises(NotSent):
        await adapter.inspect([thread], None)

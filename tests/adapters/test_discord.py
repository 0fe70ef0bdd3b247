"""What the Discord adapter sends, and where."""

import pytest

from mojiokoshi_relay.adapter import Content, Finder, MessageGone, NeedsOperator, Post, RateLimited
from tests.platforms.discord_use import HEADER, build, opened, said, speech


async def test_posts_are_silent_and_edits_turn_mentions_off_again(http, discord_room):
    adapter = await opened(http, discord_room.url)
    receipt = await adapter.post(speech())
    await adapter.edit("0c", receipt.ref, said("いいえ"))
    _, post, edit = discord_room.requests
    quiet = {"allowed_mentions": {"parse": []}}
    assert post.body == {"content": "10:00:00 **佐藤**: はい", "flags": 4100, **quiet}
    assert edit.body == {"content": "10:00:00 **佐藤**: いいえ", "flags": 4, **quiet}
    assert all(request.path.startswith("/api/v10/") for request in discord_room.requests)


async def test_it_claims_no_way_to_check_a_lost_post(http, discord_room):
    adapter = build(http, discord_room.url)
    channel = await adapter.open()
    assert not (isinstance(adapter, Finder) or channel.replay_seconds or channel.attach_transcript)


async def test_a_text_channel_gets_no_thread(http, discord_room):
    adapter = await opened(http, discord_room.url)
    assert (await adapter.post(HEADER)).thread is None


@pytest.mark.parametrize("forum", [False, True])
@pytest.mark.parametrize(
    ("query", "more"),
    [("?thread_id=42", {}), ("", {"thread_id": 42}), ("?thread_id=7", {"thread_id": "42"})],
)
async def test_every_request_carries_the_given_thread(http, discord, forum, query, more):
    room = discord.room(forum=forum)
    room.new_thread(thread_id="42")
    adapter = await opened(http, room.url + query, **more)
    header = await adapter.post(HEADER)
    receipt = await adapter.post(speech(thread=header.thread))
    await adapter.edit("0c", receipt.ref, said("いいえ"))
    await adapter.delete("0d", receipt.ref)
    await adapter.upload(
        Post("0e", Content(note="全文"), filename="a.txt", titled_filename="a.txt"), b"a"
    )
    assert [request.query["thread_id"] for request in room.requests[1:]] == ["42"] * 5


async def test_the_address_follows_the_channel_and_the_thread_but_not_the_webhook(http, discord):
    room = discord.room()
    urls = [room.url, f"{room.url}?thread_id=42", discord.room(channel=room.channel).url]
    addresses = [(await build(http, url).open()).address for url in urls]
    room.channel = discord.room().channel
    addresses.append((await build(http, room.url).open()).address)
    assert addresses[0] == addresses[2]
    assert len(set(addresses)) == 3


@pytest.mark.parametrize("opens_thread", [True, False])
async def test_a_forum_gets_a_post_per_meeting(http, discord, opens_thread):
    room = discord.room(forum=True)
    adapter = await opened(http, room.url)
    for title in "朝会", "定例":
        header = await adapter.post(Post("0a", Content(title, "live"), None, opens_thread))
        await adapter.post(speech(title, header.thread))
    first, first_line, second, second_line = await room.shown()
    assert (first_line.thread, second_line.thread) == (first.id, second.id)
    assert [thread.name for thread in room.channel.threads.values()] == ["朝会", "定例"]
    assert [request.code for request in room.requests if request.code] == [220001]


async def test_a_forum_post_is_continued_after_a_restart(http, discord):
    room = discord.room(forum=True)
    header = await (await opened(http, room.url)).post(HEADER)
    adapter = await opened(http, room.url)
    await adapter.post(speech(thread=header.thread))
    await adapter.edit("0c", header.ref, Content("定例", "ended"))
    await adapter.upload(
        Post("0d", Content(note="全文"), header.thread, filename="a.txt", titled_filename="a.txt"),
        b"a",
    )
    top, line, file = await room.shown()
    assert (top.text, line.thread, file.thread) == ("定例\nended", top.id, top.id)


async def test_a_long_title_is_cut_between_graphemes_in_the_posts_name(http, discord):
    room = discord.room(forum=True)
    await (await opened(http, room.url)).post(Post("0a", Content("あ" * 97 + "👨‍👩‍👧" * 2)))
    assert [thread.name for thread in room.channel.threads.values()] == ["あ" * 97 + "…"]


async def test_a_webhook_moved_out_of_a_forum_goes_on(http, discord):
    room = discord.room(forum=True)
    adapter = await opened(http, room.url)
    await adapter.post(HEADER)
    room.channel = discord.room().channel
    assert (await adapter.post(HEADER)).thread is None
    assert len(await room.shown()) == 1


async def test_a_forum_that_requires_tags_names_the_fix(http, discord):
    room = discord.room(forum=True)
    room.channel.requires_tag = True
    with pytest.raises(NeedsOperator, match="requires a tag") as caught:
        await (await opened(http, room.url)).post(HEADER)
    assert "thread_id" in caught.value.fix


async def test_a_deleted_forum_post_is_gone_but_a_deleted_given_thread_needs_a_person(
    http, discord
):
    room = discord.room(forum=True)
    adapter = await opened(http, room.url)
    thread = (await adapter.post(HEADER)).thread
    room.delete_thread(thread)
    with pytest.raises(MessageGone):
        await adapter.post(speech(thread=thread))
    with pytest.raises(NeedsOperator, match="thread was deleted"):
        await (await opened(http, room.url, thread_id=thread)).post(speech())


async def test_archived_and_locked_threads(http, discord_room):
    thread_id = discord_room.new_thread()
    thread = discord_room.channel.threads[thread_id]
    adapter = await opened(http, discord_room.url, thread_id=thread_id)
    receipt = await adapter.post(speech())
    thread.archived = True
    await adapter.edit("0c", receipt.ref, said("いいえ"))
    thread.archived = True
    await adapter.post(speech())
    thread.locked = True
    with pytest.raises(NeedsOperator, match="locked"):
        await adapter.post(speech())


async def test_budgets_are_shared_by_channel_and_by_ip_address(http, discord):
    room = discord.room()
    rooms = room, discord.room(channel=room.channel), discord.room()
    one, sibling, other = [await build(http, each.url).open() for each in rooms]
    assert one.post_limits == one.edit_limits == sibling.post_limits
    per_channel, per_address = one.post_limits
    assert (per_channel.per_second * 60, per_channel.burst) == (27, 3)
    assert per_address.per_second + per_address.burst == 50
    assert per_channel not in other.post_limits
    assert per_address in other.post_limits


async def test_the_declared_pace_is_never_refused(http, discord):
    room = discord.room(limited=True)
    adapter = build(http, room.url)
    limit = (await adapter.open()).post_limits[0]
    start = discord.clock()
    for count in range(1, 71):
        discord.clock = lambda n=count: start + max(0, n - limit.burst) / limit.per_second
        await adapter.post(speech())
    assert len(await room.shown()) == 70


async def test_a_spent_budget_is_reported_before_it_is_refused(http, discord):
    room = discord.room(limited=True)
    discord.clock = lambda: 0
    adapter = await opened(http, room.url)
    assert [(await adapter.post(speech())).wait for _ in range(5)] == [0, 0, 0, 0, 2]
    with pytest.raises(RateLimited) as caught:
        await adapter.post(speech())
    assert caught.value.seconds == 2


async def test_the_unannounced_limit_is_blamed_on_the_channel(http, discord):
    room = discord.room(limited=True)
    discord.clock = lambda: len(room.channel.messages)
    adapter = build(http, room.url)
    channel = await adapter.open()
    for _ in range(30):
        await adapter.post(speech())
    with pytest.raises(RateLimited) as caught:
        await adapter.post(speech())
    assert (caught.value.seconds, caught.value.limit) == (30, channel.post_limits[0].name)

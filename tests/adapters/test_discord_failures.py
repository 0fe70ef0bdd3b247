"""What the Discord adapter makes of each refusal."""

import pytest

from mojiokoshi_relay.adapter import (
    ContentRefused,
    MessageGone,
    MessageLocked,
    NeedsOperator,
    NotSent,
    OutcomeUnknown,
    Post,
    RateLimited,
)
from tests.platforms.discord_use import HEADER, build, opened, said, speech

CHANNEL, IP_ADDRESS = 0, 1


@pytest.mark.parametrize(
    ("status", "body", "expected"),
    [
        *[(400, {"code": code}, ContentRefused) for code in (50006, 50035, 50109, 50045, 30015)],
        *[(400, {"code": code}, ContentRefused) for code in (200000, 200001, 240000)],
        (413, {"code": 40005}, ContentRefused),
        (413, None, ContentRefused),
        *[(403, {"code": code}, NeedsOperator) for code in (50001, 50013, 40333, 160005)],
        *[(400, {"code": code}, RateLimited) for code in (20016, 20028, 20029)],
        (503, {"code": 130000}, RateLimited),
        (400, {"code": 50035, "errors": {"thread_id": {}}}, NeedsOperator),
        (404, {"code": 10008}, MessageGone),
        # A proxy's refusal says nothing about the content, so no line may be dropped for it.
        (400, None, NeedsOperator),
        (403, None, NeedsOperator),
        (408, None, NotSent),
        *[(400, {"code": code}, NotSent) for code in (160006, 220002, 999999)],
        (500, {"code": 0}, OutcomeUnknown),
        (502, None, OutcomeUnknown),
        (200, None, OutcomeUnknown),
        (200, ["no object"], OutcomeUnknown),
    ],
)
async def test_refusals_are_sorted(http, discord_room, status, body, expected):
    adapter = await opened(http, discord_room.url)
    discord_room.fail_next(status, body)
    with pytest.raises(expected):
        await adapter.post(speech())
    assert len(discord_room.requests) == 2


@pytest.mark.parametrize(
    ("body", "headers", "seconds", "blamed"),
    [
        ({"retry_after": 1.25}, {"Retry-After": "2", "X-RateLimit-Scope": "user"}, 1.25, CHANNEL),
        ({"retry_after": 40}, {"X-RateLimit-Reset-After": "1"}, 40, CHANNEL),
        ({"retry_after": 0.5, "global": True}, {}, 0.5, IP_ADDRESS),
        ("error code: 1015", {"Retry-After": "3600"}, 3600, IP_ADDRESS),
        ({"code": 0, "message": "You are being blocked"}, {}, None, IP_ADDRESS),
        (None, {"Retry-After": "soon"}, None, IP_ADDRESS),
    ],
)
async def test_a_429_gives_its_wait_and_limit(http, discord_room, body, headers, seconds, blamed):
    adapter = build(http, discord_room.url)
    limits = (await adapter.open()).post_limits
    discord_room.fail_next(429, body, headers)
    with pytest.raises(RateLimited) as caught:
        await adapter.post(speech())
    assert (caught.value.seconds, caught.value.limit) == (seconds, limits[blamed].name)


@pytest.mark.parametrize("status", [400, 429])
@pytest.mark.parametrize("code", [30046, 20022, 20028, 20029])
async def test_a_limit_on_edits_does_not_hold_up_posts(http, discord_room, status, code):
    adapter = await opened(http, discord_room.url)
    ref = (await adapter.post(speech())).ref
    discord_room.fail_next(status, {"code": code, "retry_after": 9}, times=2)
    for call in adapter.edit("0c", ref, said("いいえ")), adapter.delete("0d", ref):
        with pytest.raises(RateLimited) as caught:
            await call
        assert (caught.value.seconds, caught.value.limit) == (9, None)


@pytest.mark.parametrize("code", [20028, None])
async def test_an_announcements_long_wait_is_for_edits_only(http, discord_room, code):
    adapter = await opened(http, discord_room.url)
    ref = (await adapter.post(speech())).ref
    discord_room.limit_edits(code, 1163)
    with pytest.raises(RateLimited) as caught:
        await adapter.edit("0c", ref, said("いいえ"))
    assert (caught.value.seconds, caught.value.limit) == (1163, None)


async def test_a_write_limit_on_a_post_is_the_channels(http, discord_room):
    adapter = build(http, discord_room.url)
    limits = (await adapter.open()).post_limits
    discord_room.fail_next(429, {"code": 20028, "retry_after": 9})
    with pytest.raises(RateLimited) as caught:
        await adapter.post(speech())
    assert caught.value.limit == limits[CHANNEL].name


async def test_a_full_forum_holds_up_only_the_new_post(http, discord):
    room = discord.room(forum=True)
    adapter = await opened(http, room.url)
    room.cap_threads(1)
    thread = (await adapter.post(HEADER)).thread
    with pytest.raises(NotSent, match="too many active threads"):
        await adapter.post(HEADER)
    await adapter.post(speech(thread=thread))
    room.archive_thread(thread)
    assert (await adapter.post(HEADER)).thread != thread


@pytest.mark.parametrize("as_reported", [False, True])
async def test_a_locked_forum_post_of_ours_stops_only_itself(http, discord, as_reported):
    room = discord.room(forum=True)
    room.channel.as_reported = as_reported
    adapter = await opened(http, room.url)
    thread = (await adapter.post(HEADER)).thread
    ref = (await adapter.post(speech(thread=thread))).ref
    room.lock_thread(thread)
    for call in (
        adapter.post(speech(thread=thread)),
        adapter.upload(
            Post("0e", said("全文"), thread, filename="a.txt", titled_filename="a.txt"), b"a"
        ),
        adapter.edit("0c", ref, said("いいえ")),
    ):
        with pytest.raises(MessageLocked):
            await call
    await adapter.delete("0d", ref)
    other = (await adapter.post(HEADER)).thread
    assert [message.id for message in await room.shown()] == [thread, other]


async def test_automod_refuses_only_what_holds_the_word(http, discord_room):
    adapter = await opened(http, discord_room.url)
    discord_room.block_word("禁句")
    ref = (await adapter.post(speech())).ref
    for call in adapter.post(speech("禁句です")), adapter.edit("0c", ref, said("禁句です")):
        with pytest.raises(ContentRefused, match="AutoMod"):
            await call
    assert [message.text for message in await discord_room.shown()] == ["10:00:00 佐藤: はい"]


async def test_a_deleted_webhook_is_not_tried_again(http, discord_room):
    adapter = await opened(http, discord_room.url)
    ref = (await adapter.post(speech())).ref
    discord_room.delete_webhook()
    for call in (
        adapter.open,
        lambda: adapter.post(speech()),
        lambda: adapter.edit("0c", ref, said("いいえ")),
        lambda: adapter.delete("0d", ref),
    ):
        with pytest.raises(NeedsOperator, match="webhook was deleted") as caught:
            await call()
        assert not caught.value.retry
        assert "webhook_url" in caught.value.fix


async def test_a_url_that_was_cut_short_is_not_tried_again(http, discord_room):
    with pytest.raises(NeedsOperator, match="webhook_url is wrong") as caught:
        await opened(http, discord_room.url[:-5])
    assert not caught.value.retry


@pytest.mark.parametrize(("body", "retry"), [({"code": 0}, False), ("<h1>404</h1>", True)])
async def test_only_a_404_from_discord_itself_is_final(http, discord_room, body, retry):
    discord_room.fail_next(404, body, method="GET")
    with pytest.raises(NeedsOperator) as caught:
        await opened(http, discord_room.url)
    assert caught.value.retry is retry


async def test_a_page_that_is_not_discord_does_not_open(http, discord_room):
    discord_room.fail_next(200, "<h1>Sign in to the Wi-Fi</h1>", method="GET")
    with pytest.raises(NeedsOperator, match="not Discord"):
        await opened(http, discord_room.url)


async def test_a_redirect_is_not_followed(http, discord, discord_room):
    elsewhere = discord.room()
    adapter = await opened(http, discord_room.url)
    discord_room.fail_next(307, headers={"Location": elsewhere.url})
    with pytest.raises(NeedsOperator):
        await adapter.post(speech())
    assert elsewhere.requests == []

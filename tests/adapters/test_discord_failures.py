"""What the Discord adapter makes of each refusal."""

import pytest

from mojiokoshi_relay.adapter import (
    ContentRefused,
    MessageGone,
    NeedsOperator,
    NotSent,
    OutcomeUnknown,
    RateLimited,
)
from tests.adapters.test_discord import build, opened, said, speech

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


async def test_the_cap_on_old_edits_does_not_hold_up_posts(http, discord_room):
    adapter = await opened(http, discord_room.url)
    receipt = await adapter.post(speech())
    discord_room.fail_next(429, {"code": 30046, "retry_after": 9})
    with pytest.raises(RateLimited) as caught:
        await adapter.edit("0c", receipt.ref, said("いいえ"))
    assert (caught.value.seconds, caught.value.limit) == (9, None)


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

"""The fake Discord catches the mistakes that it is there to catch."""

import pytest

from tests.platforms import discord_rules
from tests.platforms.discord_text import as_read, links

AGENT = {"User-Agent": "DiscordBot (test, 1)"}
QUIET = {"allowed_mentions": {"parse": []}, "flags": 4100}


@pytest.fixture
def call(http):
    async def call(room, method, path="", **body):
        url = room.url.replace("/api/", "/api/v10/") + path
        async with http.request(method, f"{url}?wait=true", json=body, headers=AGENT) as reply:
            return reply.status, await reply.json(), reply.headers

    return call


async def test_an_edit_inherits_flags_but_not_allowed_mentions(call, discord_room):
    text = r"\<@1> <@&2> @here https://example.com"
    _, message, _ = await call(discord_room, "POST", content=text, **QUIET)
    assert await discord_room.pings() == []
    await call(discord_room, "PATCH", f"/messages/{message['id']}", content=text)
    assert await discord_room.pings() == ["@here", "<@1>", "<@&2>"]


async def test_a_careless_post_pings_previews_and_pushes(call, discord_room):
    await call(discord_room, "POST", content="<@1> https://example.com")
    expected = ["<@1>", "preview of https://example.com", "push notification"]
    assert await discord_room.pings() == expected


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ({"content": "😀" * 2000}, None),
        ({"content": "a" * 2001}, 50035),
        ({"content": " "}, 50006),
        ({"content": "a", "allowed_mention": {}}, 50035),
        ({"content": "a", "flags": 1}, 50035),
        ({"content": "a", "thread_name": "b"}, 220003),
    ],
)
async def test_bodies_are_checked(call, discord_room, body, code):
    assert (await call(discord_room, "POST", **body))[1].get("code") == code


async def test_the_specification_is_applied_where_it_is_at_hand(call, discord_room):
    status, *_ = await call(discord_room, "POST", content="a", allowed_mentions={"parse": ["x"]})
    assert status == (400 if discord_rules.SPECIFICATION.exists() else 200)


async def test_the_channel_limit_is_unannounced_and_shared_by_webhooks(call, discord):
    first = discord.room(limited=True)
    second = discord.room(limited=True, channel=first.channel)
    for elapsed in range(30):
        discord.clock = lambda now=elapsed: now
        assert (await call(first, "POST", content="a"))[0] == 200
    status, body, headers = await call(second, "POST", content="a")
    assert (status, body["retry_after"], headers["X-RateLimit-Remaining"]) == (429, 31, "5")


async def test_a_room_without_limits_takes_a_flood(call, discord):
    room = discord.room(limited=False)
    assert {(await call(room, "POST", content="a"))[0] for _ in range(60)} == {200}


@pytest.mark.parametrize(
    "text",
    ["2*3*4", "_a_", "||a||", "~~a~~", "`a`", "[a](b)", "<t:1>", ":cat:", "# a", "1. a", r"\*"],
)
def test_markup_that_is_not_escaped_does_not_read_as_typed(text):
    assert as_read(text) != text


def test_a_backslash_in_a_link_breaks_it():
    assert links(r"https://example.com/a\_b") == [r"https://example.com/a\_b"]

"""What people paste into the config and into `init`."""

import pytest
from pydantic import ValidationError

from mojiokoshi_adapters.discord import DiscordAdapter
from mojiokoshi_adapters.discord.settings import parse_webhook
from mojiokoshi_relay.adapter import Content, NeedsOperator, Post, Secret
from mojiokoshi_relay.util.translation import translated
from tests.platforms.discord_use import build

HOOK = "webhooks/123456789012345678/abc.DEF_ghi-123"


@pytest.mark.parametrize(
    "pasted",
    [
        f"https://discord.com/api/{HOOK}",
        f"https://discordapp.com/api/{HOOK}/",
        f"https://canary.discord.com/api/v9/{HOOK}?wait=false",
        f"https://ptb.discord.com/api/{HOOK}/slack",
        f"http://DISCORD.com/api/{HOOK}/github",
        f"\u3000<https://discord.com/api/{HOOK}>\n",
        f"discord.com/api/{HOOK}",
    ],
)
def test_every_spelling_gives_the_same_url(pasted):
    assert str(parse_webhook(pasted).url) == f"https://discord.com/api/v10/{HOOK}"


@pytest.mark.parametrize(
    ("pasted", "used"),
    [
        ("https://proxy.example:8443/discord/api", "https://proxy.example:8443/discord/api/v10"),
        ("https://proxy.example", "https://proxy.example"),
        ("https://discord.com.example/api", "https://discord.com.example/api/v10"),
    ],
)
def test_a_proxy_keeps_its_host_and_prefix(pasted, used):
    webhook = parse_webhook(f"{pasted}/{HOOK}?thread_id=42")
    assert (str(webhook.url), webhook.thread_id) == (f"{used}/{HOOK}", "42")


@pytest.mark.parametrize(
    "pasted",
    [
        "https://discord.com/channels/1/hunter2",
        "https://discord.com/api/webhooks/hunter2",
        "https://[hunter2/api/webhooks/1/a",
        "https://discord.com:hunter2/api/webhooks/1/a",
        "ftp://discord.com/api/webhooks/1/hunter2",
        "https://discord.com/api/webhooks/1/hunter2?thread_id=general",
        "hunter2",
    ],
)
def test_a_wrong_url_is_refused_with_a_fix_and_not_quoted(pasted):
    with pytest.raises(ValidationError, match="Copy") as caught:
        DiscordAdapter.Settings(webhook_url=pasted)
    assert "hunter2" not in str(caught.value)


async def test_a_wrong_url_in_a_file_is_found_on_opening_and_can_be_mended(
    http, discord_room, tmp_path
):
    file = tmp_path / "url"
    file.write_text("hunter2", encoding="utf-8")
    adapter = build(http, {"file": str(file)})
    with pytest.raises(NeedsOperator, match="not a Discord webhook URL"):
        await adapter.open()
    file.write_text(discord_room.url + "\n", encoding="utf-8")
    assert "Captions" in (await adapter.open()).name


@pytest.mark.parametrize(
    "given",
    [
        42,
        " 42 ",
        "https://discord.com/channels/1/42",
        "https://discord.com/channels/1/42/99",
        "https://discord.com/channels/1/7/threads/42",
    ],
)
def test_a_thread_is_a_number_or_a_link(given):
    assert DiscordAdapter.Settings(webhook_url=Secret("a"), thread_id=given).thread_id == "42"


class Person:
    def __init__(self, language, secrets, texts):
        self.language = language
        self.secrets, self.texts, self.heard = list(secrets), list(texts), []

    def say(self, text):
        self.heard.append(translated(text, self.language))

    async def secret(self, question, optional=False):
        return self.secrets.pop(0)

    async def text(self, question, default=None):
        return self.texts.pop(0)


@pytest.mark.parametrize("language", ["ja", "en"])
async def test_the_interview_asks_until_the_answers_work(http, discord, discord_room, language):
    dead = discord.room()
    dead.delete_webhook()
    urls = ["ウェブフック", "hunter2", dead.url, discord_room.url]
    discord_room.new_thread(thread_id="42")
    elsewhere = f"https://discord.com/channels/1/{dead.channel.id}"
    person = Person(language, urls, ["general", elsewhere, "https://discord.com/channels/1/42"])
    settings = await DiscordAdapter.interview(person, http)
    assert settings == {"webhook_url": Secret(discord_room.url), "thread_id": "42"}
    heard = "\n".join(person.heard)
    assert "Captions" in heard
    assert not any(secret in heard for secret in ("hunter2", dead.token, discord_room.token))
    assert await discord_room.shown() == []


@pytest.mark.parametrize(("query", "texts"), [("", [""]), ("?thread_id=42", [])])
async def test_the_interview_ends_though_discord_is_down(http, discord_room, query, texts):
    discord_room.down = True
    person = Person("en", [discord_room.url + query], texts)
    settings = await DiscordAdapter.interview(person, http)
    assert settings == {"webhook_url": Secret(discord_room.url + query)}
    assert "could not be checked" in person.heard[-1]


@pytest.mark.parametrize("end", ["", "/99"])
async def test_the_channels_own_link_is_no_thread(http, discord_room, end):
    link = f"https://discord.com/channels/1/{discord_room.channel.id}{end}"
    person = Person("en", [discord_room.url], [link])
    assert await DiscordAdapter.interview(person, http) == {"webhook_url": Secret(discord_room.url)}
    assert "no thread" in person.heard[-1]


async def test_a_saved_thread_that_is_the_channel_itself_is_none(http, discord_room):
    own, url = discord_room.channel.id, discord_room.url
    plain = await build(http, url).open()
    for given in {"webhook_url": url, "thread_id": own}, {"webhook_url": f"{url}?thread_id={own}"}:
        adapter = DiscordAdapter(DiscordAdapter.Settings(**given), http)
        assert await adapter.open() == plain
        await adapter.post(Post("a1", Content(note="hello")))
    assert [each.thread for each in await discord_room.shown()] == [None, None]

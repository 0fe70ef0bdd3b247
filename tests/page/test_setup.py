"""From an empty folder to a first post, and adding more later, in a browser."""

import stat
import tomllib
from pathlib import Path

from playwright.async_api import expect

from tests.harness import eventually, lines, says, text
from tests.page.browser import HOSTILE, looks_right, open_page
from tests.page.forms import fill, press, refused, reply


def saved(shell):
    return tomllib.loads((shell.folder / "config.toml").read_text(encoding="utf-8"))


def with_strangers(shell):
    """The environment of a process that has the adapters of `strangers.py` installed."""
    (info := shell.folder / "site/strangers-1.dist-info").mkdir(parents=True)
    names = "Pager", "Folder"
    entries = [f"{name.lower()} = tests.settings.strangers:{name}" for name in names]
    listing = "\n".join(["[mojiokoshi_relay.adapters]", *entries])
    (info / "entry_points.txt").write_text(listing, encoding="utf-8")
    (info / "METADATA").write_text("Name: strangers\nVersion: 1\n", encoding="utf-8")
    return {"PYTHONPATH": f"{info.parent}:{Path(__file__).parents[2]}"}


async def test_from_an_empty_folder_to_a_matrix_room(shell, browser, synapse, service):
    room = await synapse.room(joined=False, proxied=False)
    await room.set_state("m.room.name", {"name": f"議事録 https://example.org {HOSTILE}"})
    await room.kick()
    await room.invite()
    process, url = await open_page(shell)
    tab = await browser.tab(url)
    await press(tab, "#language-en")
    await expect(tab.locator("h1")).to_have_text("Welcome")
    await press(tab, "#language-ja")
    await looks_right(tab, "setup-welcome")

    await press(tab, "#platform-matrix")
    await reply(tab, HOSTILE)
    await expect(tab.locator("#trouble")).to_contain_text("ホームサーバー")
    await tab.fill("#answer", room.bot.url)
    await tab.reload()
    await expect(tab.locator("#answer")).to_have_value(room.bot.url)
    await press(tab, "#next")
    await reply(tab, "ユーザー名とパスワード", room.bot.id, HOSTILE)
    await expect(tab.locator("#trouble")).to_contain_text("パスワードが違います")
    await reply(tab, "ユーザー名とパスワード", room.bot.id)
    await press(tab, "#back")
    await expect(tab.locator("#answer")).to_have_value(room.bot.id)
    await reply(tab, room.bot.id, room.bot.password)
    await tab.go_back()
    await expect(tab.locator("#kept")).to_be_visible()
    await reply(tab, "")
    await looks_right(tab, "setup-rooms")
    await reply(tab, HOSTILE)
    await expect(tab.locator("#findings")).to_contain_text(HOSTILE)
    assert await tab.locator("main a").count() == 0 and not (shell.folder / "config.toml").exists()
    await looks_right(tab, "setup-checked")

    await press(tab, "#save")
    await tab.click("#send-sample")
    await expect(tab.locator("#sample .good")).to_contain_text("議事録")
    await looks_right(tab, "setup-sample")
    await eventually(lambda: lines(room))

    await press(tab, "#next")
    for summary in await tab.locator("main summary").all():
        await summary.click()
    await fill(tab, api_key="mjk_live_wrong", service_url=service.base_url, titles="朝会")
    await refused(tab, "#save", "API キーが受け付けられませんでした")
    await looks_right(tab, "setup-key")
    await fill(tab, api_key=f" {service.api_key}\u3000")
    await press(tab, "#save")
    session = service.start_session("朝会")
    await session.subscribed()
    session.say("佐藤", "おはようございます")
    await says(room, "おはようございます")

    assert saved(shell)["sources"] == {
        "team": {"api_key": {"file": "secrets/team-api_key.txt"}, "base_url": service.base_url}
    }
    assert saved(shell)["destinations"]["matrix"] == {
        "adapter": "matrix",
        "homeserver": room.bot.url,
        "access_token": {"file": "secrets/matrix-access_token.txt"},
        "room": room.id,
        "match": {"title": ["朝会"]},
    }
    secrets = list((shell.folder / "secrets").iterdir())
    assert [stat.S_IMODE(each.stat().st_mode) for each in secrets] == [0o600] * 2
    for secret in room.bot.password, *(each.read_text(encoding="utf-8") for each in secrets):
        assert secret not in process.err


async def test_slack_first_and_then_more_of_everything(shell, browser, service, slack, discord):
    channel, hook, other = slack.room(name="minutes", joined=False), discord.room(), discord.room()
    _, url = await open_page(shell, env={"SLACK_API_URL": slack.api_url} | with_strangers(shell))
    tab = await browser.tab(url)
    await press(tab, "#language-en")
    await press(tab, "#watch-sample")
    assert "/meetings/" in tab.url and not (shell.folder / "config.toml").exists()
    await press(tab, "#set-up")
    await expect(tab.locator("#platform-folder")).to_be_disabled()
    await press(tab, "#platform-discord")
    await press(tab, "#start-again")
    await press(tab, "#platform-slack")
    await reply(tab, HOSTILE)
    link = await tab.locator(".steps a").get_attribute("href")
    assert link.startswith("https://api.slack.com/apps?new_app=1&manifest_yaml=display_information")
    await looks_right(tab, "setup-slack")
    await reply(tab, "xoxb-wrong", "xoxb-wrong")
    await expect(tab.locator("#trouble")).to_contain_text("Slack refused the bot token")
    channel.drop_scope("channels:read")
    await reply(tab, channel.token)
    await looks_right(tab, "setup-failed")
    channel.grant_scope("channels:read")
    await press(tab, "#try-again")
    channel.invite_bot()
    await reply(tab, "I have sent it", "#minutes")
    channel.archived = True
    await reply(tab, "")
    await expect(tab.locator("#findings")).to_contain_text("unarchive it, or press “Back”")
    channel.archived = False
    await press(tab, "#check-again")
    await press(tab, "#save")
    await press(tab, "#next")
    await press(tab, "#no-key")
    assert saved(shell)["language"] == "en" and "sources" not in saved(shell)

    # A key for the first source, and a second source with a destination of its own.
    await tab.goto("/settings/source")
    await tab.click("main summary")
    await fill(tab, api_key="mjk_live_later", service_url="http://127.0.0.1:1")
    await tab.get_by_label("Save it without checking").check()
    await press(tab, "#key .primary")
    await press(tab, "#add-source")
    await tab.click("main summary")
    name = HOSTILE[:40]
    await fill(tab, name=name, api_key=service.api_key, service_url=service.base_url)
    await looks_right(tab, "settings-new-source")
    await press(tab, "#key .primary")
    await press(tab, "#platform-discord")
    await reply(tab, hook.url, "")
    await fill(tab, name=name, hours=HOSTILE)
    await refused(tab, "#save", "cannot be read")
    await looks_right(tab, "setup-checked-later")
    await fill(tab, hours="")
    await press(tab, "#save")
    session = service.start_session("Sales")
    await session.subscribed()
    session.say("Ann", "for sales alone")
    await says(hook, "for sales alone")
    assert await text(channel) == ""

    await press(tab, "#next")
    await press(tab, "a[href*='destination?name=%3C']")
    await press(tab, "#sign-in-again")
    await reply(tab, other.url, "")
    await press(tab, "#save")
    session.say("Ann", "in the new channel")
    await says(other, "in the new channel")
    kept = [each.read_text(encoding="utf-8") for each in (shell.folder / "secrets").iterdir()]
    assert other.url in kept and hook.url not in kept

    await tab.goto("/setup/new")
    await press(tab, "#platform-pager")
    await fill(tab, set_server=HOSTILE, set_token="hush", set_port=HOSTILE, set_to=HOSTILE)
    await refused(tab, "#next", "is not a number")
    await expect(tab.get_by_label("Ca file")).to_be_disabled()
    await looks_right(tab, "setup-form")
    await fill(tab, set_port="")
    await press(tab, "#next")
    await tab.select_option("#source", "team")
    await press(tab, "#save")
    assert saved(shell)["destinations"]["pager"] == {
        "adapter": "pager",
        "server": HOSTILE,
        "token": {"file": "secrets/pager-token.txt"},
        "to": [HOSTILE],
        "source": "team",
    }

    await tab.goto("/settings")
    await looks_right(tab, "settings-several")
    await press(tab, "a[href*='destination?name=%3C']")
    await press(tab, "#remove", confirms=True)
    await press(tab, "a[href*='/source?source=%3C']")
    await tab.click("#check")
    await expect(tab.locator("#findings")).to_contain_text("the key works")
    await looks_right(tab, "settings-source")
    await press(tab, "#remove", confirms=True)
    await press(tab, "a[href*='/source?source=team']")
    await press(tab, "#remove-key", confirms=True)
    assert saved(shell)["sources"] == {"team": {"base_url": "http://127.0.0.1:1"}}
    assert list(saved(shell)["destinations"]) == ["slack", "pager"]
    assert len(list((shell.folder / "secrets").iterdir())) == 2


def filters(shell):
    tables = saved(shell)["destinations"].items()
    return {name: (each.get("match", {}).get("title"), each.get("hours")) for name, each in tables}


async def test_the_key_steps_filter_is_saved_for_every_destination_that_it_lists(
    shell, browser, service
):
    console = {"adapter": "console"}
    shell.write({"destinations": {"全体": console | {"hours": ["Mon"]}, "営業": console}})
    _, url = await open_page(shell)
    tab = await browser.tab(url)
    await tab.goto("/setup/key?to=営業")
    await tab.get_by_text("投稿する会議を絞り込む").click()
    await fill(tab, titles="朝会")
    await press(tab, "#back")
    await press(tab, "#next")
    await expect(tab.locator("#titles")).to_have_value("朝会")
    await expect(tab.locator("#narrowed bdi")).to_have_text(["全体", "営業"])
    await looks_right(tab, "setup-key-filter")
    await press(tab, "#no-key")
    assert filters(shell) == {"全体": (["朝会"], ["Mon"]), "営業": (["朝会"], None)}

    await tab.goto("/setup/key?to=営業")
    for summary in await tab.locator("main summary").all():
        await summary.click()
    await fill(tab, api_key=service.api_key, service_url=service.base_url, titles="定例*")
    await press(tab, "#save")
    assert filters(shell) == {"全体": (["定例*"], ["Mon"]), "営業": (["定例*"], None)}


async def test_what_the_check_step_was_given_stays_until_it_is_saved(shell, browser, slack):
    room, first = slack.room(name="sales"), {"adapter": "console", "source": "a"}
    shell.write({"sources": {"a": {}, "b": {}}, "destinations": {"first": first}})
    _, url = await open_page(shell, env={"SLACK_API_URL": slack.api_url})
    tab = await browser.tab(url)
    given = {"name": "営業", "titles": "営業*", "hours": "月-金"}

    async def is_all_there():
        for field, value in (given | {"source": "b"}).items():
            await expect(tab.locator(f"#{field}")).to_have_value(value)

    await tab.goto("/setup/new")
    await press(tab, "#platform-console")
    await fill(tab, **given)
    await tab.select_option("#source", "b")
    await expect(tab.locator("#source + .hint")).to_contain_text("取得元は")
    await press(tab, "#back")
    await press(tab, "#platform-slack")
    await reply(tab, room.token, "#sales")
    room.archived = True
    await reply(tab, "")
    await is_all_there()
    await fill(tab, titles=(given := given | {"titles": "営業*\n商談"})["titles"])
    await press(tab, "#check-again")
    await is_all_there()
    await looks_right(tab, "setup-checked-kept")
    await fill(tab, **(given := given | {"hours": "月-木"}))
    room.archived = False
    await press(tab, "#back")
    await reply(tab, "")
    await is_all_there()
    await press(tab, "#save")
    assert filters(shell) == {"first": (None, None), "営業": (["営業*", "商談"], ["月-木"])}
    assert saved(shell)["destinations"]["営業"]["source"] == "b"

    await tab.goto("/setup/new")
    await press(tab, "#platform-console")
    await expect(tab.locator("#titles")).to_have_value("")


async def test_no_step_is_a_dead_end_or_claims_what_it_does_not_know(shell, browser, discord):
    hook = discord.room()
    _, url = await open_page(shell)
    tab = await browser.tab(url)
    await press(tab, "#platform-discord")
    await reply(tab, hook.url)
    hook.delete_webhook()
    await reply(tab, "")
    await tab.go_back()
    await expect(tab.locator("label[for=answer]")).to_contain_text("スレッド")
    await tab.go_back()
    await looks_right(tab, "setup-kept")
    await tab.go_back()
    await press(tab, "#language-en")
    await press(tab, "#go-on")
    await press(tab, "#save")
    await expect(tab.locator("#notice")).to_have_text("Saved, though its check failed.")
    assert saved(shell)["language"] == "en"

    await press(tab, "#send-sample")
    await expect(tab.locator("#sample .problem")).to_contain_text("webhook was deleted")
    assert await tab.locator("#sample .good").count() == 0
    await looks_right(tab, "setup-sample-failing")

    await press(tab, "#next")
    await expect(tab.locator("main")).to_contain_text("The overlay link is")
    await tab.get_by_text("Advanced").click()
    await fill(tab, api_key="mjk_live_wrong", service_url="http://127.0.0.1:1")
    await tab.get_by_label("Save it without checking").check()
    await press(tab, "#save")
    await expect(tab.locator("#notice")).to_have_text("The key is saved, but has not been checked.")

    hook.deleted = False
    await tab.goto("/setup/new")
    await press(tab, "#platform-discord")
    await reply(tab, hook.url, "")
    await expect(tab.locator("#twins a")).to_have_text("discord")
    await looks_right(tab, "setup-twin")
    async with tab.expect_navigation():
        await tab.press("#name", "Enter")
    assert list(saved(shell)["destinations"]) == ["discord"]

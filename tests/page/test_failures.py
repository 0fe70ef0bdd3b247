"""Real failures, in Chromium: what shows, and what waits behind 「詳細」."""

from importlib.metadata import EntryPoint
from unittest import mock

from playwright.async_api import expect

from mojiokoshi_relay.config.adapters import installed_adapters
from tests.harness import Shell, document, eventually, free_port
from tests.page.browser import looks_right
from tests.page.visitor import visiting
from tests.terminal_words import found_in


async def is_plain(place, says, hides):
    """`hides` shows only once the details are opened."""
    await expect(place).to_contain_text(says, use_inner_text=True)
    assert found_in(await place.inner_text(), "ja") == []
    for summary in await place.locator(".technical summary").all():
        await summary.click()
    shown = await place.inner_text()
    assert [each for each in hides if each not in shown] == []


async def test_every_screen_keeps_keys_and_codes_behind_details(
    relay, browser, service, slack, discord
):
    revoked, left, deleted = slack.room(), slack.room(), discord.room()
    revoked.revoke_token()
    left.remove_bot()
    deleted.delete_webhook()
    nowhere = {"homeserver": f"http://127.0.0.1:{free_port()}", "room": "#a:b", "access_token": "x"}
    settings = document(service, language="ja")
    settings["destinations"] = {
        "営業": revoked.settings(),
        "総務": left.settings(),
        "開発": deleted.settings(),
        "広報": {"adapter": "matrix"} | nowhere,
        "ポケベル": {"adapter": "asks"},
        "手元": {"adapter": "console"},
    }
    service.revoke_key()
    entry = EntryPoint("asks", "tests.cli.third_party:Asks", "")
    with mock.patch.dict(installed_adapters(), asks=entry):
        Shell(relay.folder).write(settings)
        await relay.start(settings)
        await eventually(lambda: "starting" not in relay.states("workers"))
        await relay.relay.store.flush()
        async with visiting(relay) as visitor:
            tab = await browser.tab(visitor.page.sign_in.url)
            hidden = "api_key", "<guildId>", "bot_token", "webhook_url", "there is no licence"
            assert "licence" not in await tab.locator("main").inner_text()
            await is_plain(tab.locator("main"), "「ウェブフックの URL」欄に貼り付けて", hidden)
            await looks_right(tab, "home-failures")

            await tab.goto("/settings/destination?name=営業")
            await tab.click("#check")
            await is_plain(tab.locator("#findings"), "「Bot User OAuth Token」欄", ["bot_token"])
            problem = tab.locator("#connection .problem")
            await tab.get_by_label("Bot User OAuth Token").fill("xoxb-wrong")
            await tab.click("#connection .primary")
            await is_plain(problem, "「Bot User OAuth Token」欄", ["invalid_auth"])
            await tab.get_by_label("Slack API のアドレス").fill("ftp://x")
            await tab.click("#connection .primary")
            await is_plain(problem, "「Slack API のアドレス", [])

            # A lone button's refusal is a notice.
            with (relay.folder / "config.toml").open("a", encoding="utf-8") as file:
                file.write("\nattach_transcrip = true\n")
            await tab.click("#reload")
            await is_plain(tab.locator("#notice"), "設定ファイルに誤り", ["attach_transcrip"])
            await tab.goto("/settings")
            await is_plain(tab.locator("main .problem"), "これまでの設定", ["attach_transcrip"])

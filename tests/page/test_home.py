"""Home, in Chromium, against the real process."""

import signal

from playwright.async_api import expect

from tests.harness import document, eventually, lines, says, shows, text, unpaced
from tests.page.browser import HOSTILE, address, looks_right, open_page


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


async def test_home_relays_links_pauses_and_says_what_is_wrong(
    shell, browser, service, slack, discord
):
    one, other = slack.room(), discord.room()
    destinations = {"議事録": unpaced(one), HOSTILE: unpaced(other)}
    shell.write({"timezone": "Asia/Tokyo", "destinations": destinations})
    process, url = await open_page(shell)
    tab = await browser.tab(url)
    headline = tab.locator("#headline h1")
    assert tab.url == f"{address(url)}/"
    await expect(headline).to_contain_text("リンクを貼り付けてください")
    await looks_right(tab, "home-ready")

    async def relay(session, title):
        await tab.get_by_label("オーバーレイのリンク").fill(f" {session.overlay_url()} ")
        await tab.get_by_label("会議名").fill(title)
        await button(tab, "記録を始める").click()
        await expect(tab.locator("#heading h1")).to_have_text(title)
        await tab.get_by_role("link", name="ホーム").click()

    await tab.get_by_label("オーバーレイのリンク").fill(HOSTILE)
    await button(tab, "記録を始める").click()
    await expect(tab.locator("form .problem")).to_contain_text("/link")
    await expect(tab.get_by_label("オーバーレイのリンク")).to_have_value(HOSTILE)
    weekly, second = service.start_session(None), service.start_session(None)
    weekly.say("佐藤", "リンクの前の発言")
    await relay(weekly, "週次の定例")
    await relay(second, HOSTILE)
    await expect(headline).to_have_text("順調です。2件の会議を記録しています。")
    weekly.say("佐藤", "一つ目")
    await shows(one, "佐藤: 一つ目")
    await looks_right(tab, "home")

    await button(tab.locator("#destinations li").first, "一時停止").click()
    await expect(tab.locator(".banner.paused")).to_contain_text("議事録 に投稿されません")
    await says(one, "一時停止中")
    weekly.say("佐藤", "片方だけ")
    await shows(other, "佐藤: 一つ目", "佐藤: 片方だけ")
    await button(tab, "すべて一時停止").click()
    await expect(tab.locator(".banner.paused").first).to_contain_text("どこにも投稿されません")
    await looks_right(tab, "home-paused")
    weekly.say("佐藤", "内緒")
    await tab.get_by_role("link", name="週次の定例").click()
    await expect(tab.locator(".line > p")).to_have_text(["一つ目", "片方だけ非公開", "内緒非公開"])
    await tab.locator("#resume-all").click()
    await expect(tab.locator(".banner.paused")).to_have_count(1)
    await button(tab.locator(".banner.paused"), "再開").click()
    await expect(tab.locator(".banner.paused")).to_be_hidden()
    await says(one, "再開しました")

    await button(tab, "記録を終了").click()
    await looks_right(tab, "stop")
    await button(tab.locator("#confirm"), "記録を終了").click()
    await expect(tab.locator("#heading .badge")).to_have_text("終了")
    weekly.say("佐藤", "終了のあと")
    second.say("鈴木", "こちらは続きます")
    await shows(one, "佐藤: 一つ目", "鈴木: こちらは続きます")

    await tab.get_by_role("link", name="ホーム").click()
    await tab.get_by_text("さかのぼって一時停止する").click()
    await tab.get_by_label("さかのぼって取り下げる時間").fill("５")
    await button(tab, "この内容ですべて一時停止").click()
    await expect(tab.locator("#progress .done")).to_contain_text("5分前からの発言の取り下げ")
    assert await lines(one) == await lines(other) == []
    await button(tab.locator(".banner.paused"), "再開").click()
    await expect(tab.locator(".banner.paused")).to_be_hidden()

    other.delete_webhook()

    async def spoken_until_it_fails():
        second.say("鈴木", "届きません")
        return await tab.locator(".headline.bad").count()

    await eventually(spoken_until_it_fails)
    await expect(headline).to_contain_text(HOSTILE)
    await expect(tab.locator("#headline")).to_contain_text("対処:")
    await looks_right(tab, "home-trouble")
    assert "内緒" not in await text(one)

    # As in a laptop's sleep: the connection stays, and nothing comes through it.
    await tab.get_by_label("会議名").fill("書きかけ")
    process.child.send_signal(signal.SIGSTOP)
    await expect(tab.locator("#gone")).to_be_visible()
    process.child.send_signal(signal.SIGCONT)
    await expect(tab.locator("#gone")).to_be_hidden()
    await expect(tab.get_by_label("会議名")).to_have_value("書きかけ")


async def test_signing_in_and_a_new_url_in_english(shell, browser, service, slack):
    shell.write(document(service, slack.room()))
    process, url = await open_page(shell)
    tab, guest = await browser.tab(url), await browser.tab(f"{address(url)}/")
    await expect(tab.locator("#headline h1")).to_contain_text("as soon as it begins")
    await looks_right(tab, "home-english")
    await guest.get_by_label("Sign-in URL").fill(HOSTILE)
    await guest.keyboard.press("Enter")
    await expect(guest.locator(".problem")).to_contain_text("not valid")
    await looks_right(guest, "sign-in")
    # The form that it has behind a proxy.
    await guest.goto(url.replace("?", "#"))
    await expect(guest).to_have_url(f"{address(url)}/")

    await tab.get_by_role("link", name="Settings").click()
    await button(tab, "Make a new sign-in URL").click()
    await tab.locator("#confirm-yes").click()
    new = await tab.locator("#new-url").input_value()
    await expect(guest.locator("#signed-out")).to_be_visible()
    await guest.goto(url)
    await expect(guest.locator(".problem")).to_contain_text("not valid")
    await guest.get_by_label("Sign-in URL").fill(new)
    await guest.keyboard.press("Enter")
    await button(guest, "Watch the sample meeting here").click()
    await expect(guest.locator(".line > p").first).to_contain_text("おはようございます")
    await guest.goto("/meetings/page/1")
    await expect(guest.locator(".rows a")).to_contain_text(["Sample meeting"])
    await looks_right(guest, "meetings")
    await guest.goto("/meetings/1")
    await looks_right(guest, "problem")
    await expect(tab.locator("#signed-out")).to_be_hidden()
    assert not any(each.partition("token=")[2] in process.err for each in (url, new))

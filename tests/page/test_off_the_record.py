"""Pauses of each scope, held speech and a restore, in Chromium against the real process."""

import asyncio
import shutil
import signal

from playwright.async_api import expect

from tests.harness import document, eventually, lines, says, shows, text, unpaced
from tests.page.browser import HOSTILE, looks_right, open_page


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


async def meeting(service, title):
    await asyncio.wait_for((session := service.start_session(title)).subscribed(), 30)
    return session


async def test_a_meetings_pause_touches_no_other_meeting_and_no_other_pause(
    shell, browser, service, slack, discord
):
    one, other = slack.room(), discord.room()
    shell.write(document(service, unpaced(one), unpaced(other), language="ja"))
    _, url = await open_page(shell)
    first, second = await meeting(service, "朝会"), await meeting(service, "定例")
    tab = await browser.tab(url)
    await button(tab.locator("#destinations li").last, "一時停止").click()
    await expect(tab.locator(".banner.paused")).to_contain_text("out2")
    await tab.get_by_role("link", name="朝会").click()
    await button(tab.locator("#heading"), "一時停止").click()
    await expect(tab.locator(".banner.paused").first).to_contain_text("「朝会」")
    first.say("佐藤", "内緒")
    second.say("鈴木", "続きます")
    await shows(one, "鈴木: 続きます")
    await expect(tab.locator(".line > p")).to_have_text(["内緒非公開"])
    await looks_right(tab, "meeting-paused")

    await button(tab.locator("#heading"), "再開").click()
    await expect(tab.locator(".banner.paused")).to_have_count(1)
    first.say("佐藤", "再開後")
    await says(one, "佐藤: 再開後")
    assert await lines(other) == []

    await tab.locator("#open-erase").click()
    await tab.get_by_label("この会議").last.check()
    await expect(tab.locator("#erasure")).to_contain_text("記録も止まり")
    await looks_right(tab, "erase-live")
    await button(tab, "完全に消去する").click()
    await expect(tab.locator("#heading")).to_contain_text("もう記録されません")
    await button(tab.locator(".banner.paused"), "再開").click()
    await expect(tab.locator(".banner.paused")).to_have_count(0)
    await tab.get_by_role("link", name="ホーム").click()
    await expect(tab.locator("#headline h1")).to_contain_text("記録は止まっています")


async def test_home_shows_held_speech_to_post_or_discard(shell, browser, service, slack_room):
    shell.write(document(service, unpaced(slack_room), language="ja"))
    process, _ = await open_page(shell)
    session = await meeting(service, "定例")
    session.say("佐藤", "前")
    await shows(slack_room, "佐藤: 前")
    await process.stop(signal.SIGINT)
    shutil.copyfile(shell.folder / "relay.db", shell.folder / "backup.db")
    session.say("佐藤", HOSTILE)
    process, url = await open_page(shell)
    tab = await browser.tab(url)
    await expect(tab.locator("#headline h1")).to_contain_text("保留中の発言があります")
    await expect(tab.locator("#held li")).to_contain_text([HOSTILE])
    await expect(tab.locator("#held")).to_contain_text("会議の終了から 7 日後に")
    await looks_right(tab, "home-held")
    assert await lines(slack_room) == ["佐藤: 前"]
    await button(tab, "投稿する").click()
    await expect(tab.locator("#progress .done")).to_contain_text("保留中の発言の投稿（1 件）")
    await expect(tab.locator("#held .card")).to_have_count(0)
    assert len(await lines(slack_room)) == 2

    await process.stop()
    shutil.copyfile(shell.folder / "backup.db", shell.folder / "relay.db")
    _, new_url = await open_page(shell)
    assert new_url.partition("token=")[2] != url.partition("token=")[2]
    tab = await browser.tab(new_url)
    await expect(tab.locator("#held")).to_contain_text("消去と、続けたい一時停止は、もう一度")
    session.say("佐藤", "内緒")
    await expect(tab.locator("#held li")).to_contain_text([HOSTILE, "内緒"])
    await looks_right(tab, "home-restored")
    await button(tab, "破棄する").click()
    await button(tab.locator("#confirm"), "破棄する").click()
    await button(tab, "確認しました").click()
    await expect(tab.locator("#held .card")).to_have_count(0)
    await says(slack_room, "保留していた発言は、投稿しません")
    session.say("佐藤", "後")
    await says(slack_room, "佐藤: 後")
    assert len(await lines(slack_room)) == 3 and "内緒" not in await text(slack_room)


async def test_home_lifts_the_pause_of_a_removed_destination(shell, browser, service, slack):
    kept, removed = unpaced(slack.room()), unpaced(slack.room())
    shell.write(document(service, kept, removed, language="ja"))
    _, url = await open_page(shell)
    session = await meeting(service, "定例")
    await shell.run("pause", "out2")
    shell.write(document(service, kept, language="ja"))
    await shell.run("reload")
    await asyncio.wait_for(session.subscribed(), 30)
    session.say("佐藤", "内緒")
    tab = await browser.tab(url)
    await expect(tab.locator("#held h2")).to_contain_text("一時停止のままです: out2")
    await looks_right(tab, "home-removed-pause")
    await button(tab, "一時停止を解除").click()
    await expect(tab.locator("#held .card")).to_have_count(0)
    session.say("佐藤", "解除の後")

    async def exported():
        found = (await shell.run("export")).out
        return "解除の後" in found and found

    assert "内緒" not in await eventually(exported)

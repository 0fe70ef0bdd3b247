"""No screen goes on showing what has stopped being true."""

from playwright.async_api import expect

from tests.harness import document, eventually, free_port, lines, shows, unpaced
from tests.page.browser import HOSTILE, looks_right, open_page
from tests.page.meeting_screen import button, said


async def test_screens_follow_what_happens_behind_them(shell, browser, service, slack):
    room, port = slack.room(), free_port()
    glossary = {"glossary": {"こうかい": "後悔"}}
    shell.write(settings := document(service, unpaced(room), source=glossary))
    session = service.start_session("Weekly")
    process, url = await open_page(shell, port=port)
    await session.subscribed()
    rough = session.say("佐藤", "あした")
    session.say(HOSTILE, "こうかい")
    tab = await browser.tab(url)
    await tab.get_by_role("link", name="Weekly").click()

    # To open a line and leave it as it was holds back no revision.
    await said(tab).first.click()
    await tab.keyboard.press("Enter")
    await expect(tab.locator(".editor textarea")).to_have_value("あした")
    await tab.keyboard.press("Enter")
    await expect(tab.locator(".editor")).to_have_count(0)
    session.say("佐藤", "明日", "refined", rough)
    await expect(said(tab).first).to_have_text("明日")
    await tab.fill("#search", "後悔")
    await expect(button(tab, "Decision")).to_be_disabled()
    await tab.fill("#search", "")
    await button(tab, "Replace a word").click()
    await tab.fill("#old", "後悔")
    await tab.fill("#new", "公開")
    await tab.keyboard.press("Enter")
    await expect(tab.locator("#replacing")).to_contain_text("gave them that word: 1.")
    await button(tab, "Replace everywhere").click()
    await shows(room, "佐藤: 明日", f"{HOSTILE}: 後悔")
    session.end()
    await expect(tab.locator("#heading .badge")).to_have_text("Ended")

    async def is_finished():
        return any(each.files for each in await room.shown())

    await eventually(is_finished)
    (shell.folder / "config.toml").write_text("language =", encoding="utf-8")
    await expect(tab.locator(".banner.warn")).to_contain_text("has a mistake")
    settings["sources"]["team"]["exclude_speakers"] = [HOSTILE]
    shell.write(settings)
    await expect(tab.locator(".banner.warn")).to_contain_text("not in force yet")
    await tab.click("#reload")
    await expect(tab.locator(".banner.warn")).to_have_count(0)
    await expect(said(tab)).to_have_text(["明日"])

    # Their lines have left the screen, but not the channel, which cannot be reached just now.
    room.revoke_token()
    other = await tab.context.new_page()
    await other.goto("/settings/speakers?source=team")
    await button(other, "Erase what they said…").click()
    await expect(other.locator("#erasure li")).to_contain_text(["後悔"])
    await looks_right(other, "settings-erase")
    await button(other, "Erase for good").click()
    await expect(other.locator("#progress .stuck")).to_contain_text("Erasure (lines: 1)")
    await other.close()
    await process.stop()
    await open_page(shell, port=port)
    await expect(tab.locator("#progress .stuck")).to_contain_text("Earlier changes")
    room.restore_token()
    await expect(tab.locator("#progress .done")).to_contain_text("Earlier changes")
    assert await lines(room) == ["佐藤: 明日"]

    await said(tab).first.click()
    await tab.keyboard.press("Enter")
    shell.write(settings | {"retention_days": 0})
    await tab.click("#reload")
    await expect(tab.locator("h1")).to_contain_text("has been erased")
    await expect(tab.locator(".line")).to_have_count(0)
    assert "Weekly" not in await tab.title()

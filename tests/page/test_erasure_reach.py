"""What an exclusion leaves behind is said and can be erased, with the glossary's quotes of it."""

from playwright.async_api import expect

from tests.harness import eventually, lines, shows
from tests.page.browser import looks_right
from tests.page.forms import fill, press, refused
from tests.page.meeting_screen import button, config, glossary, preview, watched


async def ended_with_entries(shell, browser, service, room):
    """Only たぬき said the first entry's word, and both said the second's."""
    session, tab, _ = await watched(shell, browser, service, room)
    for speaker, text in ("たぬき", "あくめと鯖"), ("たぬき", "以上"), ("佐藤", "鯖です"):
        session.say(speaker, text)
    line = session.say("佐藤", "鮪です")
    await expect(tab.get_by_text("鮪です")).to_be_visible()
    for old, new in ("あくめ", "アクメ社"), ("鯖", "サバ"), ("鮪", "マグロ"):
        await preview(tab, old, new, in_glossary=True)
        await button(tab, "すべて置換").click()
        await expect(tab.locator("#replace")).to_be_hidden()
    session.end()
    await eventually(lambda: has_file(room))
    return tab, line


async def has_file(room):
    return any(message.files for message in await room.shown())


async def test_excluding_someone_offers_to_erase_what_stays(shell, browser, service, slack):
    tab, line = await ended_with_entries(shell, browser, service, room := slack.room())
    download, written = f"{tab.url}/export/text", config(shell)
    assert "以上" in await (await tab.request.get(download)).text()
    by_hand = written["sources"]["team"] | {"exclude_speakers": ["たぬき"]}
    shell.write(written | {"sources": {"team": by_hand}})
    without = await (await tab.request.get(download)).text()
    assert "サバです" in without and "以上" not in without
    shell.write(written)

    await tab.goto("/settings/speakers")
    await fill(tab, excluded="たぬき")
    await press(tab, "#exclude .primary", confirms=True)
    for said in "#notice", "#exclusions .warn":
        await expect(tab.locator(said)).to_contain_text("会議1件、発言2件")
    await looks_right(tab, "settings-speakers-kept")
    await button(tab, "これまでの発言を消去…").click()
    await expect(tab.locator("#erasure .tick")).to_contain_text(["あくめ → アクメ社"])
    await looks_right(tab, "erasure-glossary")
    await press(tab, "#erasure .danger")
    await shows(room, "佐藤: サバです", "佐藤: マグロです")
    assert glossary(shell).keys() == {"鯖", "鮪"}
    await tab.goto("/settings/speakers")
    await expect(tab.locator("#exclusions .warn")).to_have_count(0)

    # The command does the same, and names an entry that it cannot remove.
    (file := shell.folder / "config.toml").chmod(0o444)
    locked = await shell.run("erase", "--line", line, "--yes")
    assert locked.status == 1 and "鮪 → マグロ" in locked.err
    file.chmod(0o644)
    declined = await shell.run("erase", "--meeting", typed="n\n")
    assert "鯖 → サバ" in declined.out and "鯖" in glossary(shell)
    erased = await shell.run("erase", "--meeting", "--yes")
    assert erased.status == 0 and "鯖 → サバ" in erased.out
    assert glossary(shell) == {"鮪": "マグロ"} and await lines(room) == []


async def test_a_heading_that_is_not_two_cells_is_left_out(shell, browser, service, slack):
    _, tab, _ = await watched(shell, browser, service, slack.room())
    await tab.goto("/settings/glossary")
    await fill(tab, rows="誤\t正\t備考\n鯖\tサバ\t")
    await tab.click("#paste .primary")
    await expect(tab.locator("#pasted .tick")).to_contain_text("誤 | 正 | 備考")
    await expect(tab.locator("#pasted .entries li")).to_contain_text(["備考", "サバ"])
    await looks_right(tab, "settings-glossary-heading")
    await tab.uncheck("[name=without_first]")
    await refused(tab, "#pasted .primary", "誤 | 正 | 備考")
    await tab.check("[name=without_first]")
    await press(tab, "#pasted .primary")
    assert glossary(shell) == {"鯖": "サバ"}
